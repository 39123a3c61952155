// Writes one safetensors file.
#pragma once

#include <functional>
#include <set>

#include "pack/checkpoint.h"
#include "pack/progress.h"
#include "pack/staging.h"

namespace weftlt::pack {

class Output {
 public:
  using Stage = std::function<const StagedFile*(std::uint64_t size)>;

  /// The data begins at a page, and the tensors whose sizes allow the widest alignment come first,
  /// so that each can be used where it is mapped. `copied` go through unchanged.
  Output(const Stage& stage, const std::vector<TensorInfo>& made,
         std::vector<const StoredTensor*> copied, const Metadata& metadata);

  std::uint64_t dataBytes() const { return dataBytes_; }

  void write(const std::string& name, std::uint64_t offset, std::span<const std::byte> bytes) const;
  void writeCopied(const Checkpoint& checkpoint, Progress& progress) const;

 private:
  std::string layOut(std::vector<TensorInfo> tensors, const Metadata& metadata);

  std::vector<const StoredTensor*> copied_;
  std::map<std::string, std::uint64_t> offsets_;
  std::uint64_t headerBytes_ = 0;
  std::uint64_t dataBytes_ = 0;
  const StagedFile* file_ = nullptr;
};

/// The checkpoint's tensors, but for these.
std::vector<const StoredTensor*> tensorsBut(const Checkpoint& checkpoint,
                                            const std::set<std::string>& names);

}  // namespace weftlt::pack
