// Writes a safetensors file that appears whole or not at all.
#pragma once

#include "common/safetensors.h"

namespace weftlt::pack {

using client::TensorInfo;
using Metadata = std::map<std::string, std::string>;

class Output {
 public:
  /// Reserves the whole file, under no name. The data begins at a page, and the tensors whose sizes
  /// allow the widest alignment come first, so that each can be used where it is mapped.
  Output(std::filesystem::path path, const std::vector<TensorInfo>& tensors,
         const Metadata& metadata);
  ~Output();
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;

  std::uint64_t dataBytes() const { return size_ - headerBytes_; }

  void write(const std::string& name, std::uint64_t offset, std::span<const std::byte> bytes) const;

  /// A tensor's memory, which starts as zeros. release() lets go of the pages written so far.
  std::byte* map(const std::string& name);
  void release() const;

  /// Gives the file its name.
  void commit();

 private:
  std::string layOut(const std::vector<TensorInfo>& tensors, const Metadata& metadata);
  void open();
  void discard();
  void writeAt(std::uint64_t offset, std::span<const std::byte> bytes) const;
  void requireSuccess(bool succeeded, const char* doing) const;

  std::filesystem::path path_;
  std::filesystem::path temporary_;
  bool named_ = false;  // whether `temporary_` exists
  int descriptor_ = -1;
  std::map<std::string, std::uint64_t> offsets_;
  std::uint64_t headerBytes_ = 0;
  std::uint64_t size_ = 0;
  client::Buffer mapping_;
};

}  // namespace weftlt::pack
