#include "file/description.h"

#include <algorithm>
#include <set>

#include "file/json_limits.h"
#include "file/message.h"

namespace weftlt::file {
namespace {

using nlohmann::json;

constexpr int kVersion = 1;
constexpr std::array<std::string_view, 8> kEncodings{
    "dense", "gptq", "gptq_v2", "awq", "compressed-tensors", "mxfp4", "nvfp4", "gguf"};

/// An object whose every field must be read. One that is not might change what the others mean.
class Fields {
 public:
  explicit Fields(const json& object) : object_(object) {
    require(object.is_object(), "an object is needed, not this ", object.type_name());
  }

  bool has(const char* key) const { return object_.contains(key); }

  const json& take(const char* key, json::value_t type) {
    require(has(key), "its ", key, " is missing");
    const json& value = object_[key];
    require(value.type() == type, "its ", key, " cannot be this ", value.type_name());
    taken_.insert(key);
    return value;
  }

  std::string word(const char* key) { return take(key, json::value_t::string); }
  bool flag(const char* key) { return has(key) && take(key, json::value_t::boolean) == true; }

  std::int32_t number(const char* key, Index least, Index most = INT32_MAX) {
    const json& value = take(key, json::value_t::number_unsigned);
    require(value >= least && value <= most, "its ", key, " is not from ", least, " to ", most);
    return value;
  }

  template <std::size_t kCount>
  std::array<Index, kCount> numbers(const char* key) {
    const std::vector<std::uint64_t> list = shape(key);
    require(list.size() == kCount && std::ranges::max(list) <= INT32_MAX, "its ", key, " is not ",
            kCount, " numbers under 2^31");
    return object_[key];
  }

  std::vector<std::uint64_t> shape(const char* key) {
    take(key, json::value_t::array);
    return wholeNumbers(object_, key);
  }

  Range range(const char* key, Index limit) {
    const auto [begin, end] = numbers<2>(key);
    require(begin < end && end <= limit, "the range of ", key, ", [", begin, ", ", end,
            "), is not within its source");
    return {begin, end};
  }

  void finish() const {
    for (const auto& item : object_.items())
      require(taken_.contains(item.key()), "its field ", Quoted{item.key()}, " is unknown here");
  }

 private:
  const json& object_;
  std::set<std::string> taken_;
};

json describe(const Source& source) {
  json description{{"encoding", kEncodings[static_cast<int>(source.encoding)]},
                   {"size", {source.experts, source.m, source.k}}};
  if (source.transposed) description["transposed"] = true;
  if (source.scales) description["group"] = {source.groupRows, source.groupSize};
  const auto add = [&](const char* key, const std::optional<TensorInfo>& tensor) {
    if (tensor)
      description[key] = {
          {"name", tensor->name}, {"dtype", tensor->dtype}, {"shape", tensor->shape}};
  };
  add("weight", source.weight);
  add("scales", source.scales);
  add("zeros", source.zeros);
  add("bias", source.bias);
  add(source.dividesByFactor ? "divisor" : "factor", source.factor);
  if (source.encoding == Encoding::gguf) description["blocks"] = Format::nameOf(source.blockType);
  return description;
}

Source readSource(const json& description) {
  Fields fields(description);
  const auto tensor = [&](const char* key) {
    Fields entry(fields.take(key, json::value_t::object));
    TensorInfo info{entry.word("name"), entry.word("dtype"), entry.shape("shape")};
    entry.finish();
    return info;
  };
  const auto optional = [&](const char* key) {
    return fields.has(key) ? std::optional(tensor(key)) : std::nullopt;
  };
  const std::string name = fields.word("encoding");
  const auto* encoding = std::ranges::find(kEncodings, name);
  require(encoding != kEncodings.end(), "the encoding ", Quoted{name}, " is unknown");
  const auto [experts, m, k] = fields.numbers<3>("size");
  const auto [groupRows, groupSize] =
      fields.has("scales") ? fields.numbers<2>("group") : std::array<Index, 2>{1, 0};
  Source source{static_cast<Encoding>(encoding - kEncodings.begin()),
                fields.flag("transposed"),
                experts,
                m,
                k,
                groupSize,
                groupRows,
                tensor("weight"),
                optional("scales"),
                optional("zeros"),
                optional("bias")};
  source.dividesByFactor = fields.has("divisor");
  source.factor = optional(source.dividesByFactor ? "divisor" : "factor");
  if (source.encoding == Encoding::gguf) {
    const std::string blocks = fields.word("blocks");
    source.blockType = about("its blocks", [&] { return Format::named(blocks).type; });
  }
  fields.finish();
  source.validate();
  return source;
}

json describe(const Recipe& recipe) {
  const auto& [format, m, k, experts] = recipe.shape;
  json description{{"type", Format::nameOf(format.type)},
                   {"order", recipe.orderName()},
                   {"m", m},
                   {"k", k},
                   {"experts", experts},
                   {"columns", {recipe.columns.begin, recipe.columns.end}}};
  if (format.hasScales()) {
    description["scale_dtype"] = dtypeOf(format.scaleType);
    description["group_size"] = format.groupSize;
  }
  if (!recipe.gate.empty()) description["gate"] = recipe.gate;
  if (!recipe.bias.empty()) description["bias"] = recipe.bias;
  if (recipe.isCopy) description["copy"] = true;
  for (const Part& part : recipe.parts) {
    description["parts"].push_back({{"source", describe(part.source)},
                                    {"rows", {part.rows.begin, part.rows.end}},
                                    {"row", part.row},
                                    {"expert", part.expert}});
  }
  return description;
}

PackedEntry readEntry(const std::string& name, Fields& fields) {
  const std::string type = fields.word("type");
  PackedEntry entry{name,
                    {about("its type", [&] { return Format::named(type); }), fields.number("m", 1),
                     fields.number("k", 1), fields.number("experts", 1)}};
  entry.shape.format.scaledRows = entry.shape.format.inBlocks() && fields.has("scale_dtype");
  if (entry.shape.format.hasScales()) {
    const TensorInfo scales{name + ".scales", fields.word("scale_dtype"), {}};
    entry.shape.format.scaleType = about("its scale_dtype", [&] { return scales.type(); });
    entry.shape.format.groupSize = fields.number("group_size", 0);
    about("its scale_dtype and group_size", [&] { return entry.shape.bytes(); });
  }
  const std::string order = fields.word("order");
  require(order == entry.orderName(), "its order is ", Quoted{order}, ", and not ",
          entry.orderName());
  if (fields.has("bias")) entry.bias = fields.word("bias");
  if (fields.has("gate")) {
    entry.gate = fields.word("gate");
    require(entry.gate == "gate_up" || entry.gate == "interleaved", "its gate, ",
            Quoted{entry.gate}, ", is neither gate_up nor interleaved");
    require(entry.shape.m % 2 == 0, "it has a gate, but an odd m");
  }
  return entry;
}

/// They lie in order, and fill each expert's rows once.
void requirePartsToFit(const Recipe& recipe) {
  const Format& packed = recipe.shape.format;

  Index row = 0;
  Index expert = 0;
  for (const Part& part : recipe.parts) {
    const Format own = part.source.format();
    require(own == recipe.first().format() && part.source.biasDtype() == recipe.first().biasDtype(),
            "its parts differ in type");
    require(!own.quantised() || (own.type == packed.type && own.scaleType == packed.scaleType &&
                                 own.scaledRows == packed.scaledRows),
            "its type or scale_dtype is not that of its parts");
    require(
        part.row == row && part.expert == expert && part.source.experts == recipe.first().experts,
        "its parts overlap or leave a gap");
    require(recipe.gate != "interleaved" || part.row == 0,
            "its gate is interleaved, but it is joined of two");
    row += part.rows.size();
    if (row != recipe.shape.m) continue;
    row = 0;
    expert += part.source.experts;
  }
  require(row == 0 && expert == recipe.shape.experts, "its parts do not make up its m and experts");
  require(recipe.columns.size() == recipe.shape.k, "its columns do not make up its k");
  require(!recipe.first().inBlocks() ||
              (recipe.columns.begin | recipe.columns.end) %
                      (recipe.first().scales ? kNvfp4Group : packed.row().blockLength) ==
                  0,
          "its columns cut a block");
  require(!recipe.first().format().quantised() ||
              packed.groupSize == recipe.first().groupSizeFrom(recipe.columns.begin),
          "its group_size is not that of its parts");
}

Recipe readRecipe(const std::string& name, const json& description) {
  Fields fields(description);
  Recipe recipe{readEntry(name, fields), {}, {}, fields.flag("copy")};
  for (const json& given : fields.take("parts", json::value_t::array)) {
    Fields part(given);
    const Source source = readSource(part.take("source", json::value_t::object));
    recipe.parts.push_back(
        {source, part.range("rows", source.m), part.number("row", 0), part.number("expert", 0)});
    part.finish();
    recipe.columns = fields.range("columns", source.k);
  }
  requirePartsToFit(recipe);
  fields.finish();

  const Source& first = recipe.first();
  require(!first.bias || !recipe.bias.empty(), "its bias is missing");
  recipe.sourceDtype = first.weight.dtype;
  recipe.stacked = recipe.shape.experts > 1 || first.isStack() ||
                   first.weight.name.find("experts.0.") != std::string::npos;
  return recipe;
}

void requireTensors(const Recipe& recipe, const TensorFile& file, std::set<std::string>& claimed) {
  for (const TensorInfo& needed : recipe.made()) {
    const StoredTensor& stored = file.at(needed.name);
    require(stored.dtype == needed.dtype && stored.shape == needed.shape, Quoted{needed.name},
            " is ", stored.dtype, " ", stored.shape,
            ", but its type, sizes, scale_dtype and group_size need ", needed.dtype, " ",
            needed.shape);
    require(claimed.insert(needed.name).second, Quoted{needed.name}, " has two uses");
  }
  for (const char* suffix : {".scales", ".zeros"}) {
    const std::string name = recipe.name + suffix;
    require(claimed.contains(name) || !file.tensors().contains(name), "its type has no use for ",
            Quoted{name});
  }
  const TensorInfo& source = recipe.first().weight;
  require(!recipe.isCopy || file.at(source.name).shape == source.shape,
          "it is a copy, but its source is not in the file");
  if (recipe.bias.empty()) return;
  const StoredTensor& bias = file.at(recipe.bias);
  require(isBiasOf(bias, recipe.shape.m * recipe.shape.experts) && bias.name.ends_with("bias") &&
              recipe.name.starts_with(bias.name.substr(0, bias.name.size() - 4)),
          "its bias, ", Quoted{bias.name},
          ", is not its module's or a parent's, with a floating value for each row");
}

Description read(const TensorFile& file) {
  require(file.metadata().contains(kPackedKey), "it was not written by weftlt-pack");
  const json parsed = about("its description", [&] {
    return parseObject(file.metadata().at(kPackedKey), {.depth = 16, .listLength = 1 << 20});
  });
  Fields fields(parsed);
  const int version = fields.number("version", 0);
  require(version == kVersion, "its format version is ", version, ", and this weftLt reads ",
          kVersion);

  Description description;
  if (fields.has("ranks") || fields.has("rank")) {
    description.ranks = fields.number("ranks", 1, kMostRanks);
    description.rank = fields.number("rank", 0, description.ranks - 1);
  }
  if (fields.has("beside"))
    about("its beside",
          [&] { fields.take("beside", json::value_t::object).get_to(description.beside); });
  std::set<std::string> claimed;
  for (const auto& item : fields.take("tensors", json::value_t::object).items()) {
    aboutTensor(item.key(), [&] {
      description.recipes.push_back(readRecipe(item.key(), item.value()));
      requireTensors(description.recipes.back(), file, claimed);
    });
  }
  fields.finish();
  return description;
}

}  // namespace

Description Description::of(const TensorFile& file) {
  return about(file.path().string(), [&] { return read(file); });
}

std::string Description::dump() const {
  json description{{"version", kVersion}, {"tensors", json::object()}};
  if (ranks > 0) description.update({{"rank", rank}, {"ranks", ranks}});
  if (!beside.empty()) description["beside"] = beside;
  for (const Recipe& recipe : recipes) description["tensors"][recipe.name] = describe(recipe);
  return description.dump();
}

}  // namespace weftlt::file
