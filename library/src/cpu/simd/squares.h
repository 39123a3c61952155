// Arm's matrix instructions, SMMLA and BFMMLA. Each multiplies two words of two tokens by two words
// of two rows, which is twice what a dot product does, and adds to a *square* of four sums.
#pragma once

#include "cpu/simd/simd_integer.h"

namespace weftlt::cpu::WEFTLT_ISA {

#ifdef WEFTLT_SQUARES
inline constexpr bool kHasSquares = true;
#else
inline constexpr bool kHasSquares = false;
#endif
/// Decode has no use for squares, so a set that adds nothing else leaves it to the one below.
inline constexpr bool kHasDecode = !(kHasSquares && kHasByteDots);

template <class Sums>
WEFTLT_INLINE Sums addSquare([[maybe_unused]] Words tokens, [[maybe_unused]] Words rows,
                             Sums sums) {
#if defined(WEFTLT_SQUARES) && defined(WEFTLT_BYTE_DOTS)
  return bitCast<Sums>(
      vmmlaq_s32(bitCast<int32x4_t>(sums), bitCast<int8x16_t>(tokens), bitCast<int8x16_t>(rows)));
#elif defined(WEFTLT_SQUARES)
  return vbfmmlaq_f32(sums, bitCast<bfloat16x8_t>(tokens), bitCast<bfloat16x8_t>(rows));
#else
  static_assert(sizeof sums == 0, "this instruction set has no squares");
#endif
}

/// Two successive words of four rows become both words of the first two rows, and of the last two.
template <class V>
WEFTLT_INLINE void pairWords(V& first, V& second) {
  const V low = zip<0>(first, second);
  second = zip<1>(first, second);
  first = low;
}

/// A register tile's sums, held as squares while it lives. A last odd token is its own partner.
template <class Sums, Index kTokens, Index kVectors>
class Squares {
 public:
  /// Of sums[token * kVectors + vector].
  WEFTLT_INLINE explicit Squares(Sums* sums) : sums_(sums) {
    WEFTLT_UNROLL
    for (Index i = 0; i < kPairs * kVectors; ++i) {
      const Index pair = i / kVectors, vector = i % kVectors;
      const Sums first = sums[2 * pair * kVectors + vector];
      const Sums second = sums[partnerOf(pair) * kVectors + vector];
      squares_[pair][2 * vector] = halves<0>(first, second);
      squares_[pair][2 * vector + 1] = halves<1>(first, second);
    }
  }

  WEFTLT_INLINE ~Squares() {
    WEFTLT_UNROLL
    for (Index i = 0; i < kTokens * kVectors; ++i) {
      const Sums* both = &squares_[i / kVectors / 2][i % kVectors * 2];
      sums_[i] = i / kVectors % 2 == 0 ? halves<0>(both[0], both[1]) : halves<1>(both[0], both[1]);
    }
  }

  Squares(const Squares&) = delete;
  Squares& operator=(const Squares&) = delete;

  /// `rowsOf(vector, half)` is as pairWords left it, and `wordsOf(token)` points to two words.
  template <class RowsOf, class WordsOf>
  WEFTLT_INLINE void add(const RowsOf& rowsOf, const WordsOf& wordsOf) {
    Words tokens[kPairs];
    WEFTLT_UNROLL
    for (Index pair = 0; pair < kPairs; ++pair) {
      tokens[pair] = bitCast<Words>(Quads{load<std::uint64_t>(wordsOf(2 * pair)),
                                          load<std::uint64_t>(wordsOf(partnerOf(pair)))});
    }
    WEFTLT_UNROLL
    for (Index i = 0; i < 2 * kVectors * kPairs; ++i) {
      const Index rows = i / kPairs;
      Sums& square = squares_[i % kPairs][rows];
      square = addSquare(tokens[i % kPairs], rowsOf(rows / 2, rows % 2), square);
    }
  }

 private:
  using Quads = VectorOf<std::uint64_t, sizeof(Sums) / sizeof(std::uint64_t)>;
  static constexpr Index kPairs = ceilDiv(kTokens, 2);

  WEFTLT_INLINE static Index partnerOf(Index pair) { return lesser(2 * pair + 1, kTokens - 1); }

  template <std::size_t kHalf>
  WEFTLT_INLINE static Sums halves(Sums a, Sums b) {
    return bitCast<Sums>(zip<kHalf>(bitCast<Quads>(a), bitCast<Quads>(b)));
  }

  Sums* sums_;
  Sums squares_[kPairs][2 * kVectors];
};

}  // namespace weftlt::cpu::WEFTLT_ISA
