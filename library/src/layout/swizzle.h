// The swizzled order. docs/layout.md draws it.
//
// A *piece* is 16 bytes of one row. A *chunk* is the same piece of 16 successive rows. A *panel* is
// all the chunks of those 16 rows, in order of k. A matrix is its panels, one after another.
#pragma once

#include "numeric/integer.h"

namespace weftlt {

inline constexpr Index kPieceBytes = 16;
inline constexpr Index kPanelRows = 16;
inline constexpr Index kChunkBytes = kPanelRows * kPieceBytes;
/// A panel is padded to a multiple of this many chunks.
inline constexpr Index kChunksPerTile = 4;

/// K with its padding, where a piece holds `pieceLength` elements. That is a power of two, and
/// masks spare a division where it is not a constant.
WEFTLT_INLINE constexpr Index paddedDepth(Index depth, Index pieceLength) {
  const Index tile = kChunksPerTile * pieceLength;
  return (depth + tile - 1) & -tile;
}

/// The offset of (row, k), in elements. `depth` is the padded one.
WEFTLT_INLINE constexpr Index swizzledOffset(Index row, Index k, Index depth, Index pieceLength) {
  return row / kPanelRows * kPanelRows * depth + (k & -pieceLength) * kPanelRows +
         row % kPanelRows * pieceLength + (k & (pieceLength - 1));
}

/// 4-bit elements have the same panels and chunks, but a row's turn is a word of 8 and not a piece,
/// so that each lane of a vector has one row. The low halves of its bytes are the first four.
inline constexpr Index kNibblesPerWord = 8;

WEFTLT_INLINE constexpr Index swizzledNibbleOffset(Index row, Index k, Index depth) {
  return swizzledOffset(row, k - k % kNibblesPerWord, depth, kNibblesPerWord) + k % 4 * 2 +
         k / 4 % 2;
}

}  // namespace weftlt
