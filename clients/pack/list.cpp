#include <cstdio>
#include <iomanip>

#include "file/description.h"
#include "pack/commands.h"
#include "pack/plan.h"

namespace weftlt::pack {
namespace {

void printRecipes(const std::vector<Recipe>& recipes) {
  std::size_t width = 4;
  for (const Recipe& recipe : recipes)
    width = std::max(width, std::min<std::size_t>(recipe.name.size(), 100));
  const auto row = [&](const std::string& name, const auto&... cells) {
    std::printf("%-*s  %7s %7s %7s  %-14s %-12s %-11s %12s %8s\n", static_cast<int>(width),
                name.c_str(), text(cells).c_str()...);
  };
  row("name", "M", "K", "experts", "type", "order", "gate", "bytes", "padding");
  for (const Recipe& recipe : recipes) {
    const auto& [format, m, k, experts] = recipe.shape;
    const auto [codes, scales, zeros] =
        aboutTensor(recipe.name, [&] { return recipe.shape.bytes(); });
    const double unpadded =
        static_cast<double>(m * k) * experts * format.row().blockBytes / format.row().blockLength;
    row(printable(recipe.name), m, k, experts,
        text(Format::nameOf(format.type), format.groupSize > 0 ? text("/", format.groupSize) : ""),
        recipe.orderName(), recipe.gate.empty() ? "-" : recipe.gate, codes + scales + zeros,
        text(std::fixed, std::setprecision(1), 100 * (static_cast<double>(codes) / unpadded - 1),
             "%"));
  }
}

}  // namespace

void list(weftLtHandle_t handle, const Options& options) {
  const Checkpoint checkpoint(options.input);
  const bool packed = checkpoint.isPacked();
  const std::vector<Recipe> recipes = packed ? Description::of(checkpoint.onlyFile()).recipes
                                             : planFiles(handle, checkpoint, options).front();
  printRecipes(recipes);
  std::printf("%zu weights %s%s\n", recipes.size(), packed ? "are packed" : "would be packed",
              !packed && options.ranks > 1 ? " for rank 0" : "");
}

}  // namespace weftlt::pack
