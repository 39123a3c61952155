#include "pack/plan.h"

#include <algorithm>

#include "pack/recognise.h"

namespace weftlt::pack {
namespace {

using Recipes = std::map<std::string, Recipe>;  // by module

Recipe recipeOf(const Source& source) {
  Recipe recipe;
  recipe.shape = {source.format(), source.m, source.k, static_cast<std::int32_t>(source.experts)};
  recipe.parts = {{source, {0, source.m}}};
  recipe.columns = {0, source.k};
  return recipe;
}

bool areAlike(const Recipe& a, const Recipe& b) {
  const auto biasType = [](const Recipe& recipe) {
    return recipe.biasTensor().value_or(TensorInfo{}).dtype;
  };
  return a.shape.format == b.shape.format && a.shape.m == b.shape.m && a.shape.k == b.shape.k &&
         a.shape.experts == b.shape.experts && a.gate == b.gate && biasType(a) == biasType(b);
}

/// Modules that hold the gate and the up projection already.
std::string gateOf(const std::string& module, const Source& source, const Checkpoint& checkpoint) {
  const std::string leaf = leafOf(module);
  if (source.m % 2 != 0 || (leaf != "gate_up_proj" && leaf != "mlp1_weight")) return "";
  const bool gptOss = leaf == "mlp1_weight" || checkpoint.setting("model_type") == "gpt_oss" ||
                      checkpoint.find(module + "_bias") != nullptr ||
                      checkpoint.find(module + "_blocks") != nullptr;
  return gptOss ? "interleaved" : "gate_up";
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

/// "experts.0.down_proj", "experts.1.down_proj" and so on become one "experts.down_proj".
void stackExperts(Recipes& recipes) {
  constexpr std::string_view kFirst = "experts.0.";
  std::vector<std::string> firsts;
  for (const auto& [module, recipe] : recipes) {
    if (module.rfind(kFirst) != std::string::npos && recipe.shape.experts == 1)
      firsts.push_back(module);
  }
  for (const std::string& first : firsts) {
    const std::size_t digit = first.rfind(kFirst) + kFirst.size() - 2;
    const auto moduleOf = [&](int expert) {
      return first.substr(0, digit) + std::to_string(expert) + first.substr(digit + 1);
    };
    const std::string stacked = first.substr(0, digit) + first.substr(digit + 2);
    if (!recipes.contains(first) || recipes.contains(stacked)) continue;
    int count = 1;
    bool alike = true;
    for (; recipes.contains(moduleOf(count)); ++count)
      alike &= areAlike(recipes[first], recipes[moduleOf(count)]);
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

}  // namespace

std::vector<Recipe> planRecipes(const Checkpoint& checkpoint, const Options& options) {
  Recipes recipes;
  for (const auto& [module, source] : recogniseWeights(checkpoint, options))
    (recipes[module] = recipeOf(source)).gate = gateOf(module, source, checkpoint);
  if (const auto head = recogniseTiedHead(checkpoint, options))
    (recipes["lm_head"] = recipeOf(*head)).isCopy = true;
  for (const Join& join : options.joins) joinGates(recipes, join);
  stackExperts(recipes);

  std::vector<Recipe> planned;
  for (auto& [module, recipe] : recipes) {
    const std::string stem = module.empty() ? "" : module + ".";
    recipe.name = stem + "weight";
    if (recipe.first().bias) recipe.bias = stem + "bias";
    const bool kept =
        options.keep.match(recipe.name) || std::ranges::any_of(recipe.parts, [&](const Part& part) {
          return options.keep.match(part.source.weight.name);
        });
    const std::optional<Format>& format =
        leafOf(module) == "lm_head" ? options.headFormat : options.format;
    if (format && !kept && !recipe.shape.format.quantised()) recipe.shape.format = *format;
    planned.push_back(std::move(recipe));
  }
  return planned;
}

}  // namespace weftlt::pack
