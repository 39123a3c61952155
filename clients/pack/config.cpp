#include "pack/config.h"

#include <set>

namespace weftlt::pack {
namespace {

/// The values under `key`, in a config and in those inside it.
void collect(const json& config, const char* key, std::vector<json>& values) {
  if (!config.is_object()) return;
  for (const auto& item : config.items()) {
    if (item.key() != key) {
      collect(item.value(), key, values);
    } else if (!item.value().empty()) {
      values.push_back(item.value());
    }
  }
}

}  // namespace

Config::Config(const std::filesystem::path& folder) {
  config_ = read(folder / "config.json");
  for (const char* key : {"quantization_config", "compression_config"})
    collect(config_, key, quantisations_);
  for (const std::string& name : model::wordsOf(kQuantisersFiles)) {
    const json stated = read(folder / name);
    if (!stated.empty())
      quantisations_.push_back(stated.value("quantization", stated));  // ModelOpt nests it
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
  std::vector<json> all;
  collect(config, "model_type", all);
  std::set<std::string> types;
  for (const json& one : all) {
    if (one.is_string()) types.insert(one.get<std::string>());
  }
  return {type.is_null() ? "" : type.get<std::string>(), {types.begin(), types.end()}};
}

}  // namespace weftlt::pack
