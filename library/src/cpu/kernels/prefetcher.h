#pragma once

#include <cstdint>

#include "cpu/kernels/simd.h"
#include "cpu/machine.h"
#include "layout/matrix.h"

namespace weftlt::cpu::WEFTLT_ISA {

// Prefetching into L1 was 10% slower on Zen 4.
inline constexpr int kIntoL2 = 2;

WEFTLT_INLINE void prefetch(std::uintptr_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not go past the weight's end.
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, kIntoL2);
}

/// Keeps the hardware's prefetcher ahead of a loop that reads chunks in order, by touching every
/// other cache line. On Zen 4 that gains 5%, where touching all of them, or several streams, loses.
WEFTLT_INLINE void nudgeHardwarePrefetcher(const std::byte* chunk) {
  const std::uintptr_t ahead = reinterpret_cast<std::uintptr_t>(chunk) + 8 * kChunkBytes;
  prefetch(ahead);
  prefetch(ahead + 2 * kCacheLineBytes);
}

/// The hardware falls behind a loop that spends longer on each byte, as one that unpacks does.
/// Fetching every line far ahead gains such a loop 20% to 80% on Zen 4.
WEFTLT_INLINE void fetchFarAhead(const std::byte* chunk) {
  const std::uintptr_t ahead = reinterpret_cast<std::uintptr_t>(chunk) + 40 * kChunkBytes;
  WEFTLT_UNROLL
  for (Index line = 0; line < kChunkBytes; line += kCacheLineBytes) prefetch(ahead + line);
}

/// Fetches the next strip of the weight, a few cache lines in each step of the multiply-add loop,
/// so that memory and arithmetic overlap. It takes turns between the strip's contiguous streams.
class Prefetcher {
 public:
  /// Fetches nothing.
  WEFTLT_INLINE Prefetcher() = default;

  /// Spreads `strip` over `steps` calls of step().
  WEFTLT_INLINE Prefetcher(const Matrix& strip, Index steps)
      : address_(reinterpret_cast<std::uintptr_t>(strip.data)) {
    const Index bytes = elementBytes(strip.type);
    Index streamBytes = 0;
    if (strip.swizzled) {
      streams_ = ceilDiv(strip.outer, kPanelRows);
      streamBytes = strip.inner * bytes * kPanelRows;
      stride_ = strip.outerStride * bytes * kPanelRows;
    } else {
      const Matrix lines = strip.innerStride == 1 ? strip : strip.transposed();
      streams_ = lines.outer;
      streamBytes = lines.inner * bytes;
      stride_ = lines.outerStride * bytes;
    }
    streamsLeft_ = streams_;
    lines_ = strip.empty() ? 0 : streams_ * ceilDiv(streamBytes, kCacheLineBytes);
    steps_ = steps;
  }

  /// An even pace matters: a burst fills the core's queue of misses, and stalls the arithmetic.
  WEFTLT_INLINE void step() {
    for (owed_ += lines_; owed_ > 0; owed_ -= steps_) {
      prefetch(address_);
      address_ += stride_;
      if (--streamsLeft_ == 0) {
        streamsLeft_ = streams_;
        address_ += kCacheLineBytes - streams_ * stride_;
      }
    }
  }

 private:
  std::uintptr_t address_ = 0;
  std::uintptr_t stride_ = 0;
  Index streams_ = 0;
  Index streamsLeft_ = 0;
  Index lines_ = 0;
  Index steps_ = 0;
  Index owed_ = 0;  // in 1 / steps_ of a line
};

}  // namespace weftlt::cpu::WEFTLT_ISA
