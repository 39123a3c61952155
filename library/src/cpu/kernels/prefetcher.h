#pragma once

#include <cstdint>

#include "cpu/kernels/simd.h"
#include "cpu/machine.h"
#include "layout/matrix.h"

#ifndef PFH
#define PFH 2
#endif
#ifndef PFS
#define PFS 4
#endif
namespace weftlt::cpu::WEFTLT_ISA {

/// Fetches the next strip of the weight, a few cache lines in each step of the multiply-add loop,
/// so that memory and arithmetic overlap. It goes round several streams, because one alone does
/// not reach a core's bandwidth.
class Prefetcher {
 public:
  /// Spreads `strip` over `steps` calls of step().
  WEFTLT_INLINE Prefetcher(const Matrix& strip, Index steps)
      : address_(reinterpret_cast<std::uintptr_t>(strip.data)) {
    const Index bytes = elementBytes(strip.type);
    Index streamBytes = 0;
    if (strip.swizzled && strip.outer <= kPanelRows) {
      streams_ = PFS;
      streamBytes = roundUp(strip.inner * bytes, kPieceBytes) * kPanelRows / streams_;
      stride_ = streamBytes;
    } else if (strip.swizzled) {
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
    linesLeft_ = strip.empty() ? 0 : streams_ * ceilDiv(streamBytes, kCacheLineBytes);
    linesPerStep_ = ceilDiv(linesLeft_, greater(steps, 1));
  }

  WEFTLT_INLINE void step() {
    if (linesLeft_ <= 0) return;
    linesLeft_ -= linesPerStep_;
    for (Index line = 0; line < linesPerStep_; ++line) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not go past the weight's end.
      __builtin_prefetch(reinterpret_cast<const void*>(address_), 0, PFH);
      address_ += stride_;
      if (--streamsLeft_ == 0) {
        streamsLeft_ = streams_;
        address_ += kCacheLineBytes - streams_ * stride_;
      }
    }
  }

 private:
  std::uintptr_t address_;
  std::uintptr_t stride_ = 0;
  Index streams_ = 0;
  Index streamsLeft_ = 0;
  Index linesLeft_ = 0;
  Index linesPerStep_ = 0;
};

}  // namespace weftlt::cpu::WEFTLT_ISA
