// Reads .safetensors files.
#pragma once

#include <weftlt/weftlt.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "common/buffer.h"

namespace weftlt::client {

struct StoredTensor {
  std::string name;
  std::string dtype;  // as the file spells it, such as "BF16"
  std::vector<std::uint64_t> shape;
  /// Row-major, in the mapped file, and at any alignment.
  std::span<const std::byte> bytes;

  /// Throws for a dtype that weftLt has no name for.
  weftLtDataType_t type() const;
};

/// A file mapped into memory. Opening it checks the whole header, and errors name the tensor.
class Safetensors {
 public:
  explicit Safetensors(const std::filesystem::path& path);

  const std::map<std::string, StoredTensor>& tensors() const { return tensors_; }
  const std::map<std::string, std::string>& metadata() const { return metadata_; }

  /// Throws if there is no such tensor.
  const StoredTensor& at(const std::string& name) const;

 private:
  void parse();

  std::filesystem::path path_;
  Buffer file_;
  std::map<std::string, StoredTensor> tensors_;
  std::map<std::string, std::string> metadata_;
};

}  // namespace weftlt::client
