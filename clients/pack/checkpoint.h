// A .safetensors or .gguf file, or a model folder, as one set of tensors. It is whole, or it is
// refused.
#pragma once

#include <list>

#include "pack/config.h"

namespace weftlt::pack {

using Metadata = std::map<std::string, std::string>;

class Checkpoint {
 public:
  explicit Checkpoint(const std::filesystem::path& path);

  const std::filesystem::path& folder() const { return folder_; }
  const Config& config() const { return config_; }
  const std::map<std::string, const StoredTensor*>& tensors() const { return tensors_; }
  /// Of all the shards. Where they differ, the first counts.
  const Metadata& metadata() const { return metadata_; }
  /// Every file that was read.
  const std::vector<std::filesystem::path>& paths() const { return paths_; }

  /// Null if there is none.
  const StoredTensor* find(const std::string& name) const;
  std::vector<const StoredTensor*> startingWith(const std::string& prefix) const;
  const TensorFile& fileOf(const std::string& tensor) const { return *homes_.at(tensor); }

  bool isGguf() const { return isGguf_; }
  /// Of a GGUF file's tensors that are in blocks.
  const std::map<std::string, weftLtDataType_t>& blockTypes() const { return blockTypes_; }

  bool isPacked() const;
  /// Throws unless it is one file.
  const TensorFile& onlyFile() const;

 private:
  void openGguf(const std::filesystem::path& file);
  void openFolder();
  void openAlone(const std::filesystem::path& file);
  void openIndex(const std::filesystem::path& index);
  void openWhole(const std::filesystem::path& file);
  const TensorFile& open(const std::filesystem::path& file);
  void add(const StoredTensor& tensor, const TensorFile& home);

  std::filesystem::path folder_;
  bool isGguf_;
  std::map<std::string, weftLtDataType_t> blockTypes_;
  Config config_;
  std::vector<std::filesystem::path> paths_;
  std::list<TensorFile> files_;
  std::map<std::string, const StoredTensor*> tensors_;
  std::map<std::string, const TensorFile*> homes_;
  Metadata metadata_;
};

}  // namespace weftlt::pack
