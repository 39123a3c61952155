// What the two forms of kernel have in common.
#pragma once

#include <cstddef>

#include "cpu/kernels/simd.h"

namespace weftlt::cpu::WEFTLT_ISA {

/// One strip of the weight times one group of tokens, over one block of K.
template <class Real>
struct Tile {
  const std::byte* weights;  // as the form's stage() left them
  const std::byte* tokens;
  Index chunks;
  bool firstBlock;
  bool lastBlock;
  Real* sums;  // [token][row]; complete after the last block
  Index sumStride;
  std::byte* partialSums;  // the decode form's, between blocks
};

/// The lanes that share a row of the weight.
template <class Real>
inline constexpr Index kLanesPerPiece = kPieceBytes / sizeof(Real);

/// Turns vectors of whole pieces, [row][lane of the piece], into [lane of the piece][row].
template <class V, Index kCount>
WEFTLT_INLINE void transposePieces(V (&vectors)[kCount]) {
  WEFTLT_UNROLL
  for (Index round = 1; round < kCount; round *= 2) {
    V next[kCount];
    WEFTLT_UNROLL
    for (Index i = 0; i < kCount / 2; ++i) {
      next[i] = evenLanes(vectors[2 * i], vectors[2 * i + 1]);
      next[i + kCount / 2] = oddLanes(vectors[2 * i], vectors[2 * i + 1]);
    }
    WEFTLT_UNROLL
    for (Index i = 0; i < kCount; ++i) vectors[i] = next[i];
  }
}

}  // namespace weftlt::cpu::WEFTLT_ISA
