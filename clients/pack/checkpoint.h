// A .safetensors file or a model folder, as one set of tensors.
#pragma once

#include <list>
#include <nlohmann/json.hpp>

#include "common/safetensors.h"

namespace weftlt::pack {

using client::StoredTensor;

class Checkpoint {
 public:
  explicit Checkpoint(const std::filesystem::path& path);

  const std::map<std::string, const StoredTensor*>& tensors() const { return tensors_; }
  /// Of all the shards. Where they differ, the first counts.
  const std::map<std::string, std::string>& metadata() const { return metadata_; }
  const std::list<client::Safetensors>& files() const { return files_; }

  /// Null if there is none.
  const StoredTensor* find(const std::string& name) const;

  /// From the config.json beside the tensors, or from its text_config. Null if it is not there.
  const nlohmann::json& setting(const std::string& key) const;
  /// The same from its quantization_config, or from a quantiser's own file.
  const nlohmann::json& quantisation(const std::string& key) const;

  /// Refuses an output that is one of the files that were read.
  void requireUnharmedBy(const std::filesystem::path& output) const;
  void release() const;

 private:
  void openFolder(const std::filesystem::path& folder);
  void openIndex(const std::filesystem::path& index);
  void open(const std::filesystem::path& file);
  nlohmann::json readJson(const std::filesystem::path& path);

  std::list<client::Safetensors> files_;
  std::vector<std::filesystem::path> paths_;
  std::map<std::string, const StoredTensor*> tensors_;
  std::map<std::string, std::string> metadata_;
  nlohmann::json config_;
  nlohmann::json quantiser_;
};

}  // namespace weftlt::pack
