// Expanding bf16_lossless. Few tokens do so in registers, and more into the cache.
#pragma once

#include "cpu/simd/prefetcher.h"
#include "cpu/simd/simd_integer.h"
#include "format/lossless.h"

namespace weftlt::cpu::WEFTLT_ISA {

/// A quarter of a block is one chunk of its low bytes, and two of bf16.
inline constexpr Index kQuarters = lossless::kValues / kChunkBytes;

/// Gives a vector of high bytes, which is wrong where the block has an exception.
class TabledHighBytes {
 public:
  WEFTLT_INLINE explicit TabledHighBytes(const lossless::Block& block)
      : codes_(block.codes),
        table_(bitCast<Bytes>(broadcastPiece(reinterpret_cast<const std::byte*>(block.table)))) {}

  WEFTLT_INLINE Bytes operator()(Index quarter, Index at) const {
    const Index place = quarter * kChunkBytes;
    const auto codes = load<Words>(codes_ + lossless::Block::codeByte(place) + at);
    return lookUpInPiece(table_,
                         bitCast<Bytes>(codes >> lossless::Block::codeShift(place) & 0x0F0F0F0FU));
  }

 private:
  const std::uint8_t* codes_;
  Bytes table_;
};

/// All of them, by place.
WEFTLT_INLINE void writeHighBytes(const lossless::Block& block, std::uint8_t* target) {
  const TabledHighBytes highBytes(block);
  for (Index at = 0; at < kChunkBytes; at += kVectorBytes) {
    WEFTLT_UNROLL
    for (Index quarter = 0; quarter < kQuarters; ++quarter)
      store(target + quarter * kChunkBytes + at, highBytes(quarter, at));
  }
  block.forEachException([&](Index place, unsigned high)
                             WEFTLT_INLINE_LAMBDA { target[place] = high; });
}

/// Writes it as swizzled bf16, and steps the prefetcher for each quarter.
WEFTLT_INLINE void expandBlock(const lossless::Block& block, std::byte* target, Prefetcher& ahead) {
  const TabledHighBytes highBytes(block);
  WEFTLT_UNROLL
  for (Index quarter = 0; quarter < kQuarters; ++quarter) {
    ahead.step();
    WEFTLT_UNROLL
    for (Index at = 0; at < kChunkBytes; at += kVectorBytes) {
      const auto low = load<Bytes>(block.lowBytes + quarter * kChunkBytes + at);
      const Bytes high = highBytes(quarter, at);
      store(target + 2 * quarter * kChunkBytes + at, zip<0>(low, high));
      store(target + (2 * quarter + 1) * kChunkBytes + at, zip<1>(low, high));
    }
  }
  block.forEachException([&](Index place, unsigned high) WEFTLT_INLINE_LAMBDA {
    const Index row = place / kPieceBytes % kPanelRows;
    const Index k = place / kChunkBytes * kPieceBytes + place % kPieceBytes;
    target[2 * swizzledOffset(row, k, 0, kPieceBytes / 2) + 1] = static_cast<std::byte>(high);
  });
}

WEFTLT_INLINE Index expandingSteps(const Matrix& strip) {
  return ceilDiv(strip.outer, kPanelRows) * ceilDiv(strip.inner, lossless::kDepth) * kQuarters;
}

inline Matrix expandStrip(const Matrix& strip, std::byte* scratch, Prefetcher& prefetcher) {
  Prefetcher ahead = prefetcher;  // a copy can stay in registers
  const Index blocks = ceilDiv(strip.inner, lossless::kDepth);
  std::byte* target = scratch;
  for (Index row = 0; row < strip.outer; row += kPanelRows) {
    const lossless::Block* panel = &lossless::blockOf(strip, 0, row, 0);
    for (Index i = 0; i < blocks; ++i, target += lossless::kValues * sizeof(BFloat16))
      expandBlock(panel[i], target, ahead);
  }
  prefetcher = ahead;
  return Matrix::packed(scratch, WEFTLT_R_16BF, strip.outer, blocks * lossless::kDepth);
}

}  // namespace weftlt::cpu::WEFTLT_ISA
