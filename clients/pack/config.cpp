#include "pack/config.h"

#include <set>

namespace weftlt::pack {
namespace {

void collectTypes(const json& config, std::set<std::string>& types) {
  if (const json& type = member(config, "model_type"); type.is_string())
    types.insert(type.get<std::string>());
  for (const json& inner : config) {
    if (inner.is_object()) collectTypes(inner, types);
  }
}

}  // namespace

Config::Config(const std::filesystem::path& folder) {
  config_ = read(folder / "config.json");
  for (const json& stated :
       {setting("quantization_config"), setting("compression_config"),
        read(folder / "quantize_config.json"), read(folder / "quant_config.json"),
        read(folder / "quantization_config.json")}) {
    require(stated.is_null() || stated.is_object(),
            "the config's quantization_config is not an object");
    if (!stated.empty()) quantisations_.push_back(stated);
  }
}

json Config::read(const std::filesystem::path& path) {
  return isListed(path) ? readJson(paths_.emplace_back(path)) : json();
}

const json& Config::setting(const std::string& key) const {
  const json& top = member(config_, key);
  return top.is_null() ? member(member(config_, "text_config"), key) : top;
}

std::optional<Index> Config::count(std::initializer_list<const char*> keys) const {
  for (const char* key : keys) {
    const std::optional<Index> value = wholeNumber(setting(key), key);
    if (!value) continue;
    require(*value > 0, "the config's ", key, " is ", *value, "; it must be above 0");
    return value;
  }
  return std::nullopt;
}

model::Architecture architectureOf(const json& config) {
  const json& type = member(config, "model_type");
  require(type.is_null() || type.is_string(), "the config's model_type is not a name");
  std::set<std::string> types;
  collectTypes(config, types);
  return {type.is_null() ? "" : type.get<std::string>(), {types.begin(), types.end()}};
}

}  // namespace weftlt::pack
