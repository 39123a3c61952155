// Reads a .gguf file as tensors. One in blocks appears as U8 [..., M, the bytes of a row].
#pragma once

#include "pack/options.h"

namespace weftlt::pack {

class Gguf : public TensorFile {
 public:
  /// By its first bytes.
  static bool isAt(const std::filesystem::path& path);

  /// Its metadata has one entry, "gguf": a JSON object of the file's own, but for their arrays.
  explicit Gguf(const std::filesystem::path& path);

  /// Of the tensors that are in blocks, by name.
  const std::map<std::string, weftLtDataType_t>& blockTypes() const { return blockTypes_; }

 private:
  void parse();

  std::map<std::string, weftLtDataType_t> blockTypes_;
};

}  // namespace weftlt::pack
