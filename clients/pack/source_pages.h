// Reads a checkpoint's tensors without keeping them in memory.
#pragma once

#include <set>
#include <utility>

#include "pack/checkpoint.h"
#include "pack/slab.h"

namespace weftlt::pack {

class SourcePages {
 public:
  explicit SourcePages(const Checkpoint& checkpoint) : checkpoint_(checkpoint) {}
  ~SourcePages() { release(); }
  SourcePages(const SourcePages&) = delete;
  SourcePages& operator=(const SourcePages&) = delete;

  /// For one slab, or one bias.
  Locator next() {
    if (++slabs_ % kSlabsInMemory == 0) release();
    return [this](const std::string& name) {
      touched_.insert(&checkpoint_.fileOf(name));
      return const_cast<std::byte*>(checkpoint_.find(name)->bytes.data());
    };
  }

 private:
  void release() {
    for (const TensorFile* file : std::exchange(touched_, {})) file->release();
  }

  const Checkpoint& checkpoint_;
  std::set<const TensorFile*> touched_;
  int slabs_ = 0;
};

}  // namespace weftlt::pack
