// Runs the unpackers of format/blocks.h on vectors, in which each lane has one row.
#pragma once

#include "cpu/simd/simd_integer.h"
#include "cpu/simd/squares.h"
#include "layout/block_order.h"

namespace weftlt::cpu::WEFTLT_ISA {

/// For a block format, a chunk is this much of K. It is also the run that shares a token's scale.
inline constexpr int kChunkDepth = 32;
inline constexpr int kChunkWords = kChunkDepth / 4;

/// As RowBlock, for the swizzled blocks of a vector of rows.
struct VectorBlock {
  const std::byte* data;  // of the whole panel's
  Index row;

  template <class T>
  WEFTLT_INLINE auto get(int offset) const {
    return load<VectorOf<T, kLanes<float>>>(data + swizzledFieldOffset(row, offset, sizeof(T)));
  }

  WEFTLT_INLINE Words word(int offset) const { return get<std::uint32_t>(offset); }
  WEFTLT_INLINE Words twoBytes(int offset) const { return extend(get<std::uint16_t>(offset)); }
  WEFTLT_INLINE Words byte(int offset) const { return extendBytes(get<std::uint8_t>(offset)); }
  WEFTLT_INLINE Floats half(int offset) const { return widenHalves(get<std::uint16_t>(offset)); }
  WEFTLT_INLINE Words dealtBits(int offset) const { return word(offset); }
  WEFTLT_INLINE static Floats real(Words whole) {
    return __builtin_convertvector(bitCast<Ints>(whole), Floats);
  }
  WEFTLT_INLINE static Floats withBits(Words bits) { return bitCast<Floats>(bits); }
  WEFTLT_INLINE static Words lookUp(Words indices, blocks::Table table) {
    const Vector<std::uint64_t> pieces = zip<0>(broadcast(table.low), broadcast(table.high));
    return bitCast<Words>(lookUpInPiece(bitCast<Bytes>(pieces), bitCast<Bytes>(indices)));
  }
};

/// One chunk of a vector of rows, in the same form for every format. It has one group or two.
struct UnpackedChunk {
  Words codes[kChunkWords];
  Floats scales[2];
  Floats bases[2];
};

/// Writes only what the format has.
template <class Format>
WEFTLT_INLINE void unpackChunk(const VectorBlock& block, int chunk, UnpackedChunk& unpacked) {
  constexpr int kGroups = kChunkDepth / Format::kGroupLength;
  WEFTLT_UNROLL
  for (int word = 0; word < kChunkWords; ++word)
    unpacked.codes[word] = Format::codes(block, chunk * kChunkDepth + 4 * word);
  if constexpr (kHasSquares) {
    WEFTLT_UNROLL
    for (int word = 0; word < kChunkWords; word += 2)
      pairWords(unpacked.codes[word], unpacked.codes[word + 1]);
  }
  WEFTLT_UNROLL
  for (int group = 0; group < kGroups; ++group) {
    unpacked.scales[group] = Format::scale(block, chunk * kGroups + group);
    if constexpr (Format::kHasBase)
      unpacked.bases[group] = Format::base(block, chunk * kGroups + group);
  }
}

template <class Format>
inline constexpr int kBlockChunks = Format::kRow.length / kChunkDepth;

template <class Format>
inline constexpr Index kPanelBlockBytes = Format::kRow.bytes * kPanelRows;

/// Unpacks `chunks` of a vector of rows, in whole blocks, to every `stride`th place of `target`.
template <class Format>
void unpackChunks(VectorBlock block, Index chunks, UnpackedChunk* target, Index stride) {
  for (; chunks > 0; chunks -= kBlockChunks<Format>, block.data += kPanelBlockBytes<Format>) {
    WEFTLT_UNROLL
    for (int chunk = 0; chunk < kBlockChunks<Format>; ++chunk, target += stride)
      unpackChunk<Format>(block, chunk, *target);
  }
}

}  // namespace weftlt::cpu::WEFTLT_ISA
