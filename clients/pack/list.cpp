#include <fmt/format.h>

#include "file/description.h"
#include "pack/commands.h"
#include "pack/plan.h"

namespace weftlt::pack {
namespace {

void printRecipes(const std::vector<Recipe>& recipes) {
  std::size_t width = 4;
  for (const Recipe& recipe : recipes)
    width = std::max(width, std::min<std::size_t>(recipe.name.size(), 100));
  const auto row = [&](const auto&... cells) {
    fmt::print("{1:{0}}  {2:>7} {3:>7} {4:>7}  {5:14} {6:10} {7:11} {8:>12} {9:>8}\n", width,
               cells...);
  };
  row("name", "M", "K", "experts", "type", "order", "gate", "bytes", "padding");
  for (const Recipe& recipe : recipes) {
    const auto& [format, m, k, experts] = recipe.shape;
    const auto [codes, scales, zeros] =
        aboutTensor(recipe.name, [&] { return recipe.shape.bytes(); });
    const double unpadded = static_cast<double>(m * k) * experts * bitsOf(format.type) / 8;
    row(printable(recipe.name), m, k, experts,
        fmt::format("{}{}", Format::nameOf(format.type),
                    format.groupSize > 0 ? fmt::format("/{}", format.groupSize) : ""),
        recipe.orderName(), recipe.gate.empty() ? "-" : recipe.gate, codes + scales + zeros,
        fmt::format("{:.1f}%", 100 * (static_cast<double>(codes) / unpadded - 1)));
  }
}

}  // namespace

void list(const Options& options) {
  const Checkpoint checkpoint(options.input);
  const bool packed = checkpoint.isPacked();
  const std::vector<Recipe> recipes = packed ? Description::of(checkpoint.onlyFile()).recipes
                                             : planFiles(checkpoint, options).front();
  printRecipes(recipes);
  fmt::print("{} weights {}{}\n", recipes.size(), packed ? "are packed" : "would be packed",
             !packed && options.ranks > 1 ? " for rank 0" : "");
}

}  // namespace weftlt::pack
