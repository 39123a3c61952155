// bf16 in about 12 bits, with every bit kept. docs/layout.md draws it.
//
// A value keeps its low byte. Its high byte, which has the sign and most of the exponent, becomes a
// 4-bit code into a table of the commonest. The few that miss the table are listed as exceptions.
#pragma once

#include <cstddef>
#include <cstdint>

#include "layout/matrix.h"

namespace weftlt::lossless {

inline constexpr Index kDepth = 64;
inline constexpr Index kValues = kPanelRows * kDepth;
inline constexpr int kTableEntries = 16;
inline constexpr int kMostExceptions = 16;

/// Where a block has the value (row, k): as in the swizzled order of bytes.
WEFTLT_INLINE constexpr Index placeOf(Index row, Index k) {
  return swizzledOffset(row, k, kDepth, kPieceBytes);
}

/// A panel's rows in kDepth of K. It may lie at any address.
struct Block {
  std::uint8_t table[kTableEntries];
  /// Each has a value's place, the upper half of its high byte, and kListed. The value's code is
  /// then the lower half. The first without kListed ends them.
  std::uint8_t exceptions[kMostExceptions][2];
  /// A chunk of these serves two of `lowBytes`, the first by its low halves.
  std::uint8_t codes[kValues / 2];
  std::uint8_t lowBytes[kValues];

  static constexpr unsigned kListed = 0x8000;

  WEFTLT_INLINE static Index codeByte(Index place) {
    return place / (2 * kChunkBytes) * kChunkBytes + place % kChunkBytes;
  }
  WEFTLT_INLINE static Index codeShift(Index place) { return place / kChunkBytes % 2 * 4; }
  WEFTLT_INLINE unsigned code(Index place) const {
    return codes[codeByte(place)] >> codeShift(place) & 15;
  }

  WEFTLT_INLINE bool hasExceptions() const { return (exceptions[0][1] << 8 & kListed) != 0; }

  /// Calls `visit(place, high byte)`.
  WEFTLT_INLINE void forEachException(const auto& visit) const {
    for (const auto& bytes : exceptions) {
      const unsigned exception = bytes[0] | bytes[1] << 8;
      if ((exception & kListed) == 0) break;
      const Index place = exception % kValues;
      visit(place, exception / kValues % 16 << 4 | code(place));
    }
  }

  WEFTLT_INLINE BFloat16 value(Index place) const {
    unsigned high = table[code(place)];
    forEachException([&](Index listed, unsigned own) { high = listed == place ? own : high; });
    return {static_cast<std::uint16_t>(high << 8 | lowBytes[place])};
  }
};

/// A row's share of a block.
inline constexpr Index kRowBytes = sizeof(Block) / kPanelRows;
static_assert(kRowBytes * kPanelRows == sizeof(Block));

/// The one that has (line, k).
WEFTLT_INLINE Block& blockOf(const Matrix& matrix, Index batch, Index line, Index k) {
  return *reinterpret_cast<Block*>(matrix.batch(batch).at(line & -kPanelRows, k & -kDepth));
}

WEFTLT_INLINE BFloat16 valueOf(const Matrix& matrix, Index batch, Index line, Index k) {
  return blockOf(matrix, batch, line, k).value(placeOf(line % kPanelRows, k % kDepth));
}

}  // namespace weftlt::lossless
