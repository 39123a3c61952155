#include "pack/plan.h"

#include <set>

#include "pack/names.h"
#include "pack/recognise.h"
#include "pack/shard.h"
#include "pack/source_pages.h"

namespace weftlt::pack {
namespace {

using Recipes = std::map<std::string, Recipe>;  // by module

Recipe recipeOf(const FoundWeight& weight) {
  const Source& source = weight.source;
  Recipe recipe;
  recipe.shape = {source.format(), source.m, source.k, static_cast<std::int32_t>(source.experts)};
  recipe.gate = weight.gate;
  recipe.bias = weight.borrowedBias;
  recipe.parts = {{source, {0, source.m}}};
  recipe.columns = {0, source.k};
  return recipe;
}

bool areAlike(const Recipe& a, const Recipe& b) {
  return a.shape.format == b.shape.format && a.shape.m == b.shape.m && a.shape.k == b.shape.k &&
         a.shape.experts == b.shape.experts && a.gate == b.gate &&
         a.first().biasDtype() == b.first().biasDtype() && !a.isCopy && !b.isCopy;
}

void joinGates(Recipes& recipes, const Join& join) {
  for (auto gate = recipes.begin(); gate != recipes.end();) {
    const std::string& module = gate->first;
    const bool named = module == join.gate || module.ends_with("." + join.gate);
    const std::string parent = module.substr(0, named ? module.size() - join.gate.size() : 0);
    const auto up = named ? recipes.find(parent + join.up) : recipes.end();
    if (up == recipes.end() || up == gate || !gate->second.gate.empty() ||
        !areAlike(gate->second, up->second) || recipes.contains(parent + join.joined)) {
      ++gate;
      continue;
    }
    Recipe& joined = recipes[parent + join.joined] = gate->second;
    joined.gate = "gate_up";
    joined.parts.push_back(up->second.parts.front());
    joined.parts.back().row = joined.shape.m;
    joined.shape.m *= 2;
    recipes.erase(up);
    gate = recipes.erase(gate);
  }
}

/// "experts.0.down_proj", "experts.1.down_proj" and so on become one "experts.down_proj", if none
/// is left out.
void stackExperts(Recipes& recipes, const Checkpoint& checkpoint) {
  constexpr std::string_view kFirst = "experts.0.";
  std::vector<std::string> firsts;
  for (const auto& [module, recipe] : recipes) {
    if (module.rfind(kFirst) != std::string::npos && recipe.shape.experts == 1)
      firsts.push_back(module);
  }
  for (const std::string& first : firsts) {
    const std::size_t digit = first.rfind(kFirst) + kFirst.size() - 2;
    const std::string prefix = first.substr(0, digit);
    const auto moduleOf = [&](int expert) {
      return prefix + std::to_string(expert) + first.substr(digit + 1);
    };
    const std::string stacked = prefix + first.substr(digit + 2);
    if (!recipes.contains(first) || recipes.contains(stacked)) continue;

    std::set<std::string> numbers;
    for (const StoredTensor* tensor : checkpoint.startingWith(prefix)) {
      const std::string number = tensor->name.substr(digit, tensor->name.find('.', digit) - digit);
      if (model::matches("[0-9]*", number)) numbers.insert(number);
    }
    const auto count = static_cast<int>(numbers.size());
    bool alike = count > 0;
    for (int expert = 0; alike && expert < count; ++expert)
      alike =
          recipes.contains(moduleOf(expert)) && areAlike(recipes[first], recipes[moduleOf(expert)]);
    if (!alike) continue;

    Recipe stack = recipes[first];
    stack.shape.experts = count;
    stack.parts.clear();
    for (int expert = 0; expert < count; ++expert) {
      for (Part part : recipes[moduleOf(expert)].parts) {
        part.expert = expert;
        stack.parts.push_back(std::move(part));
      }
      recipes.erase(moduleOf(expert));
    }
    recipes[stacked] = std::move(stack);
  }
}

std::vector<Recipe> planRecipes(const Checkpoint& checkpoint, const Options& options) {
  Recipes recipes;
  std::set<std::string> heads;
  for (const auto& [module, weight] : recogniseWeights(checkpoint, options)) {
    Recipe& recipe = recipes[module] = recipeOf(weight);
    // A folder has a tied embedding once, as the head.
    recipe.isCopy = weight.isTied &&
                    (!options.writesFolder() || options.exclude.match(weight.source.weight.name));
    if (weight.isHead) heads.insert(module);
  }
  for (const Join& join : options.joins) joinGates(recipes, join);
  for (const auto& [gate, up, joined] : model::kPairs) {
    if (options.joinsKnownModules)
      joinGates(recipes, {std::string(gate), std::string(up), std::string(joined)});
  }
  stackExperts(recipes, checkpoint);

  std::vector<Recipe> planned;
  for (auto& [module, recipe] : recipes) {
    recipe.name = childOf(module, "weight");
    if (recipe.first().bias) recipe.bias = childOf(module, "bias");
    const bool kept =
        options.keep.match(recipe.name) || std::ranges::any_of(recipe.parts, [&](const Part& part) {
          return options.keep.match(part.source.weight.name);
        });
    const std::optional<Format>& format =
        heads.contains(module) ? options.headFormat : options.format;
    if (format && !kept && !recipe.shape.format.quantised()) recipe.shape.format = *format;
    planned.push_back(std::move(recipe));
  }
  return planned;
}

/// Whether one matmul can give both, and each still be multiplied by itself.
bool canFollow(const Recipe& upper, const Recipe& lower) {
  return upper.shape.m % kPanelRows == 0 && upper.shape.format == lower.shape.format &&
         upper.first().format() == lower.first().format() && upper.shape.experts == 1 &&
         lower.shape.experts == 1 && upper.first().biasDtype() == lower.first().biasDtype() &&
         upper.columns.begin == lower.columns.begin && upper.columns.end == lower.columns.end;
}

std::vector<Recipe> withAttentionJoined(const std::vector<Recipe>& given) {
  Recipes recipes;
  for (const Recipe& recipe : given) recipes[parentOf(recipe.name)] = recipe;
  for (const Recipe& query : given) {
    const std::string module = parentOf(query.name);
    const auto* names = std::ranges::find(model::kTriples, leafOf(module), &model::Triple::query);
    if (names == std::end(model::kTriples)) continue;
    const auto beside = [&](std::string_view leaf) { return text(prefixOf(module), leaf); };
    const auto key = recipes.find(beside(names->key));
    const auto value = recipes.find(beside(names->value));
    if (key == recipes.end() || value == recipes.end() || recipes.contains(beside(names->joined)) ||
        !canFollow(query, key->second) || !canFollow(key->second, value->second))
      continue;
    Recipe& joined = recipes[beside(names->joined)] = query;
    joined.name = beside(names->joined) + ".weight";
    if (query.first().bias) joined.bias = beside(names->joined) + ".bias";
    for (const auto& lower : {key, value}) {
      for (const Part& part : lower->second.parts)
        joined.parts.emplace_back(part).row += joined.shape.m;
      joined.shape.m += lower->second.shape.m;
      recipes.erase(lower);
    }
    recipes.erase(module);
  }
  std::vector<Recipe> all;
  for (auto& [module, recipe] : recipes) all.push_back(std::move(recipe));
  return all;
}

/// A file's header comes first and has each size, so the values are read once just for this.
void keepInBf16UnlessItFits(weftLtHandle_t handle, const Checkpoint& checkpoint, Recipe& recipe) {
  SourcePages pages(checkpoint);
  Slab slab(recipe);
  bool fits = true;
  slab.forEach([&] { fits = fits && slab.fits(handle, pages.next()); });
  if (!fits) recipe.shape.format = {WEFTLT_R_16BF};
}

}  // namespace

std::vector<std::vector<Recipe>> planFiles(weftLtHandle_t handle, const Checkpoint& checkpoint,
                                           const Options& options) {
  require(
      !checkpoint.isGguf() || (options.ranks <= 1 && !options.writesFolder()),
      "a GGUF file has no config.json, which --tp and a packed folder need; name a file as OUT");
  const std::vector<Recipe> recipes = planRecipes(checkpoint, options);
  auto files = options.ranks > 1 ? shardRecipes(recipes, checkpoint, options.ranks)
                                 : std::vector<std::vector<Recipe>>{recipes};
  if (options.writesFolder() && options.joinsKnownModules)
    std::ranges::transform(files, files.begin(), withAttentionJoined);
  for (std::vector<Recipe>& file : files) {
    for (Recipe& recipe : file) {
      if (recipe.shape.format.lossless())
        aboutTensor(recipe.name, [&] { keepInBf16UnlessItFits(handle, checkpoint, recipe); });
    }
  }
  return files;
}

}  // namespace weftlt::pack
