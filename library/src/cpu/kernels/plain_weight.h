// A plain weight is swizzled into the cache a strip at a time, so the kernels know one order only.
#pragma once

#include "cpu/copy_block.h"
#include "cpu/kernels/simd.h"
#include "cpu/machine.h"

namespace weftlt::cpu::WEFTLT_ISA {

/// Swizzles whole cache lines of whole panels with full-width vectors, and returns how many
/// elements of each row that was.
inline Index swizzleCacheLines(const Matrix& strip, const Matrix& target) {
  constexpr Index kPieces = kVectorBytes / kPieceBytes;
  const Index bytes = elementBytes(strip.type);
  const Index rowBytes = roundDown(strip.inner * bytes, kCacheLineBytes);
  const Index stride = strip.outerStride * bytes;
  for (Index row = 0; row < strip.outer; row += kPieces) {
    const std::byte* from = strip.at(row, 0);
    std::byte* to = target.at(row, 0);
    for (Index offset = 0; offset < rowBytes; offset += kVectorBytes) {
      Words vectors[kPieces];
      WEFTLT_UNROLL
      for (Index i = 0; i < kPieces; ++i) vectors[i] = load<Words>(from + i * stride + offset);
      deinterleave<kPieceBytes / sizeof(std::uint32_t)>(vectors);
      WEFTLT_UNROLL
      for (Index i = 0; i < kPieces; ++i)
        store(to + offset * kPanelRows + i * kChunkBytes, vectors[i]);
    }
  }
  return rowBytes / bytes;
}

WEFTLT_INLINE Matrix asSwizzled(const Matrix& strip, std::byte* scratch) {
  if (strip.swizzled) return strip;
  const Matrix copy = Matrix::packed(scratch, strip.type, strip.outer, strip.inner);
  const Matrix padded = copy.withPadding();
  const bool wide = strip.innerStride == 1 && strip.outer == padded.outer;
  const Index done = wide ? swizzleCacheLines(strip, copy) : 0;
  copyBlock(strip.window({0, strip.outer}, {done, strip.inner}),
            padded.window({0, padded.outer}, {done, padded.inner}));
  return copy;
}

}  // namespace weftlt::cpu::WEFTLT_ISA
