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

inline constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;

struct TensorInfo {
  std::string name;
  std::string dtype;  // as the file spells it, such as "BF16"
  std::vector<std::uint64_t> shape;

  /// Of one element.
  std::uint64_t bits() const;
  /// In bytes.
  std::uint64_t size() const;
  /// Throws for a dtype that weftLt has no name for.
  weftLtDataType_t type() const;
};

/// For a type of 8 bits or more.
std::string dtypeOf(weftLtDataType_t type);

struct StoredTensor : TensorInfo {
  /// Row-major, in the mapped file, and at any alignment.
  std::span<const std::byte> bytes;
};

/// A file mapped into memory. Opening it checks the whole header, and errors name the tensor.
class Safetensors {
 public:
  explicit Safetensors(const std::filesystem::path& path);

  const std::map<std::string, StoredTensor>& tensors() const { return tensors_; }
  const std::map<std::string, std::string>& metadata() const { return metadata_; }

  const std::filesystem::path& path() const { return path_; }

  /// Gives back the pages that have been read. They come again if they are touched.
  void release() const;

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
