// A plain weight is swizzled into the cache a strip at a time, so the kernels know one order only.
#pragma once

#include "core/machine.h"
#include "cpu/simd/prefetcher.h"
#include "cpu/tensor/copy_window.h"
#include "cpu/unpack/lossless.h"

namespace weftlt::cpu::WEFTLT_ISA {

/// Swizzles whole cache lines of whole panels with full-width vectors, and returns how many
/// elements of each row that was.
inline Index swizzleCacheLines(const Matrix& strip, const Matrix& target, Prefetcher& prefetcher) {
  Prefetcher ahead = prefetcher;  // a copy can stay in registers
  constexpr Index kPieces = kVectorBytes / kPieceBytes;
  const Index bytes = elementBytes(strip.type);
  const Index rowBytes = roundDown(strip.inner * bytes, kCacheLineBytes);
  const Index stride = strip.outerStride * bytes;
  for (Index row = 0; row < strip.outer; row += kPieces) {
    const std::byte* from = strip.at(row, 0);
    std::byte* to = target.at(row, 0);
    for (Index offset = 0; offset < rowBytes; offset += kVectorBytes) {
      ahead.step();
      Words vectors[kPieces];
      WEFTLT_UNROLL
      for (Index i = 0; i < kPieces; ++i) vectors[i] = load<Words>(from + i * stride + offset);
      deinterleave<kPieceBytes / sizeof(std::uint32_t)>(vectors);
      WEFTLT_UNROLL
      for (Index i = 0; i < kPieces; ++i)
        store(to + offset * kPanelRows + i * kChunkBytes, vectors[i]);
    }
  }
  prefetcher = ahead;
  return rowBytes / bytes;
}

WEFTLT_INLINE bool swizzlesWithVectors(const Matrix& strip) {
  return strip.hasContiguousLines() && strip.outer % kPanelRows == 0;
}

/// How often asSwizzled steps its prefetcher.
WEFTLT_INLINE Index swizzlingSteps(const Matrix& strip) {
  if (isLossless(strip.type)) return expandingSteps(strip);
  if (!swizzlesWithVectors(strip)) return 0;
  const Index rowBytes = roundDown(strip.inner * elementBytes(strip.type), kCacheLineBytes);
  return strip.outer * kPieceBytes / kVectorBytes * rowBytes / kVectorBytes;
}

WEFTLT_INLINE Matrix asSwizzled(const Matrix& strip, std::byte* scratch, Prefetcher& ahead) {
  if (isLossless(strip.type)) return expandStrip(strip, scratch, ahead);
  const Matrix copy = Matrix::packed(scratch, strip.type, strip.outer, strip.inner);
  const Matrix padded = copy.withPadding();
  const Index done = swizzlesWithVectors(strip) ? swizzleCacheLines(strip, copy, ahead) : 0;
  copyWindow(strip.window({0, strip.outer}, {done, strip.inner}),
             padded.window({0, padded.outer}, {done, padded.inner}));
  return copy;
}

}  // namespace weftlt::cpu::WEFTLT_ISA
