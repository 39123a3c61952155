// Reads the weights of a file that weftlt-pack wrote. docs/packer.md has the format.
#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <weftlt/weftlt.hpp>

#include "common/safetensors.h"

namespace weftlt::client {

inline constexpr const char* kPackedKey = "weftlt";
inline constexpr int kPackedVersion = 1;

/// What a packed tensor's description says to those who multiply by it.
struct PackedEntry {
  std::string name;
  WeightShape shape;
  std::string gate = {};  // empty, "gate_up" or "interleaved"
  std::string bias = {};  // a tensor's name, if there is one

  /// The tensors of its codes, scales and zero points, as far as it has them.
  std::vector<TensorInfo> tensors() const;
  std::string orderName() const;
  nlohmann::json describe() const;
};

class PackedFile {
 public:
  explicit PackedFile(const std::filesystem::path& path);

  const Safetensors& file() const { return file_; }
  const nlohmann::json& description() const { return description_; }
  const std::map<std::string, PackedEntry>& entries() const { return entries_; }

  /// A view of the mapped file, which lasts as long as this does.
  PackedWeight weight(const std::string& name) const;
  std::optional<MatrixView> bias(const std::string& name) const;

 private:
  void add(const std::string& name, const nlohmann::json& description);
  const PackedEntry& at(const std::string& name) const;

  Safetensors file_;
  nlohmann::json description_;
  std::map<std::string, PackedEntry> entries_;
};

}  // namespace weftlt::client
