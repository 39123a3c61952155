// A transposition in registers.
#pragma once

#include <array>
#include <cstddef>

#include "cpu/simd/vector.h"
#include "layout/swizzle.h"

namespace weftlt::cpu {

/// Transposes a square of words whose side is one piece. The strides count bytes.
template <class Word>
WEFTLT_INLINE void transposeSquare(const std::byte* from, Index fromStride, std::byte* to,
                                   Index toStride) {
  constexpr Index kSide = kPieceBytes / sizeof(Word);
  using Piece = VectorOf<Word, kSide>;
  std::array<Piece, kSide> pieces;
  WEFTLT_UNROLL
  for (Index i = 0; i < kSide; ++i) pieces[i] = load<Piece>(from + i * fromStride);
  WEFTLT_UNROLL
  for (Index round = 1; round < kSide; round *= 2) {
    const auto before = pieces;
    WEFTLT_UNROLL
    for (Index i = 0; i < kSide / 2; ++i) {
      pieces[2 * i] = zip<0>(before[i], before[i + kSide / 2]);
      pieces[2 * i + 1] = zip<1>(before[i], before[i + kSide / 2]);
    }
  }
  WEFTLT_UNROLL
  for (Index i = 0; i < kSide; ++i) store(to + i * toStride, pieces[i]);
}

}  // namespace weftlt::cpu
