#include "common/require.h"
#include "pack/plan.h"

namespace weftlt::pack {

using client::require;
using nlohmann::json;

std::optional<TensorInfo> Recipe::biasTensor() const {
  const std::optional<TensorInfo>& given = first().bias;
  if (!given) return std::nullopt;
  TensorInfo joined{bias, given->dtype, {static_cast<std::uint64_t>(shape.m)}};
  if (shape.experts > 1) joined.shape.insert(joined.shape.begin(), shape.experts);
  return joined;
}

json Recipe::describeWithSources() const {
  json description = describe();
  description["columns"] = {columns.begin, columns.end};
  if (isCopy) description["copy"] = true;
  for (const Part& part : parts) {
    description["parts"].push_back({{"source", pack::describe(part.source)},
                                    {"rows", {part.rows.begin, part.rows.end}},
                                    {"row", part.row},
                                    {"expert", part.expert}});
  }
  return description;
}

Recipe Recipe::read(const client::PackedEntry& entry, const json& description) {
  const auto range = [](const json& pair, Index limit) {
    const Range given{pair.at(0), pair.at(1)};
    require(0 <= given.begin && given.begin < given.end && given.end <= limit,
            "the range [{}, {}) is not within its source", given.begin, given.end);
    return given;
  };
  Recipe recipe{entry, {}, {}, description.value("copy", false)};
  for (const json& given : description.at("parts")) {
    Part part{readSource(given.at("source")), {}, given.at("row"), given.at("expert")};
    part.rows = range(given.at("rows"), part.source.m);
    recipe.columns = range(description.at("columns"), part.source.k);
    recipe.parts.push_back(part);
    const Format own = part.source.format();
    const Format& packed = entry.shape.format;
    require(part.row >= 0 && part.row <= entry.shape.m - part.rows.size() && part.expert >= 0 &&
                part.expert <= entry.shape.experts - part.source.experts &&
                recipe.columns.size() == entry.shape.k,
            "a part does not fit it");
    require(
        own == recipe.first().format() &&
            (!own.quantised() || (own.type == packed.type && own.scaleType == packed.scaleType)),
        "a part has another type");
    const std::optional<TensorInfo> bias = recipe.biasTensor();
    require(part.source.bias ? bias && !entry.bias.empty() && bias->dtype == part.source.bias->dtype
                             : entry.bias.empty(),
            "a part has another bias");
  }
  require(!recipe.parts.empty(), "it has no parts");
  return recipe;
}

}  // namespace weftlt::pack
