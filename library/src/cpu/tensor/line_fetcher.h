// Prefetching for the tiles of tensors.
#pragma once

#include <array>
#include <cstdint>

#include "core/machine.h"
#include "cpu/tensor/box_copy.h"

namespace weftlt::cpu {

/// A list of cache lines to prefetch a few at a time. Those that do not fit are left to the
/// hardware.
class LineFetcher {
 public:
  void addInput(const Strided& view, Box box) {
    for (int dim = 0; dim < box.rank; ++dim) {
      if (view.strides[dim] == 0) box.extents[dim] = 1;
    }
    forEachRun(view, box, [&](const std::byte* start, Index bytes) {
      for (Index at = -misalignment(start); at < bytes; at += kCacheLineBytes)
        add(start + greater(at, 0));
    });
  }

  /// The lines that a streamed output shares with other tiles, which are written through the cache.
  void addRaggedEnds(const Strided& view, const Box& box) {
    forEachRun(view, box, [&](const std::byte* start, Index bytes) {
      if (misalignment(start) != 0) add(start);
      if (misalignment(start + bytes) != 0) add(start + bytes - 1);
    });
  }

  Index lines() const { return count_; }

  void fetch(Index lines) {
    for (const Index end = lesser(done_ + lines, count_); done_ < end; ++done_)
      __builtin_prefetch(lines_[done_], 0, 2);
  }

  static Index misalignment(const std::byte* address) {
    return static_cast<Index>(reinterpret_cast<std::uintptr_t>(address) % kCacheLineBytes);
  }

 private:
  template <class Function>
  static void forEachRun(const Strided& view, Box box, const Function& function) {
    const Index bytes = elementBytes(view.type);
    const Index runBytes = takeRun(box, view.strides, false) * bytes;
    if (runBytes < kCacheLineBytes / 2) return;
    forEachPosition(box, view.strides, view.strides, [&](Index offset, Index /*same*/) {
      function(view.data + offset * bytes, runBytes);
    });
  }

  void add(const std::byte* address) {
    if (count_ < std::ssize(lines_)) lines_[count_++] = address;
  }

  std::array<const std::byte*, 3072> lines_;
  Index count_ = 0;
  Index done_ = 0;
};

}  // namespace weftlt::cpu
