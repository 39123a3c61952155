// What the files beside a checkpoint's tensors say about the model.
#pragma once

#include "model/architecture.h"
#include "pack/json_file.h"

namespace weftlt::pack {

inline constexpr std::string_view kQuantisersFiles =
    "quantize_config.json quant_config.json quantization_config.json hf_quant_config.json";

class Config {
 public:
  Config() = default;
  /// Empty if the folder has no config.json.
  explicit Config(const std::filesystem::path& folder);

  const json& whole() const { return config_; }
  /// The files that were read.
  const std::vector<std::filesystem::path>& paths() const { return paths_; }

  /// From the top, or else from the text_config. Null if it is not there.
  const json& setting(const std::string& key) const;
  /// The first of these settings that is there, which must be a whole number above 0.
  std::optional<Index> count(std::initializer_list<const char*> keys) const;

  /// The objects about quantisation, at any depth of the config and in quantisers' own files.
  const std::vector<json>& quantisations() const { return quantisations_; }

 private:
  json read(const std::filesystem::path& path);

  std::vector<std::filesystem::path> paths_;
  json config_;
  std::vector<json> quantisations_;
};

/// Of a config, or of one inside it.
model::Architecture architectureOf(const json& config);

}  // namespace weftlt::pack
