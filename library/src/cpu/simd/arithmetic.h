// The multiply-adds that the kernels are built on. Each takes a vector of weights and one of
// tokens, in which the same `Word` meets each lane of the sums.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cpu/dispatch/microkernel.h"
#include "cpu/simd/simd_integer.h"

namespace weftlt::cpu::WEFTLT_ISA {

template <class SumType, DataType kType, TokenCoding kCodingOfTokens = TokenCoding::floats>
struct ArithmeticBase {
  using Sum = SumType;
  using Word = std::conditional_t<sizeof(Sum) == 4, std::uint32_t, std::uint64_t>;
  static constexpr DataType kTokenType = kType;
  static constexpr TokenCoding kCoding = kCodingOfTokens;
  /// Added to each weight to make it unsigned. Times a token's sum, it is taken off again.
  static constexpr std::uint32_t kOffset = 0;
  /// What one takes, where a floating multiply-add takes 1.
  static constexpr Index kOps = std::is_integral_v<Sum> && !kHasByteDots ? 2 : 1;
};

template <class Real, DataType kType>
struct Products : ArithmeticBase<Real, kType> {
  WEFTLT_INLINE static Vector<Real> accumulate(Words weights, Words tokens, Vector<Real> sums) {
    return addProducts(weights, tokens, sums);
  }
};

using FloatProducts = Products<float, WEFTLT_R_32F>;
using DoubleProducts = Products<double, WEFTLT_R_64F>;

struct BFloat16Dots : ArithmeticBase<float, WEFTLT_R_16BF> {
  WEFTLT_INLINE static Floats accumulate(Words weights, Words tokens, Floats sums) {
    return dotPairs(weights, tokens, sums);
  }
};

/// Integer sums are unsigned, so that they may wrap on the way to a total that fits.
template <TokenCoding kCoding>
using IntegerBase = ArithmeticBase<std::uint32_t, WEFTLT_R_32F, kCoding>;

struct ShortDots : IntegerBase<TokenCoding::shorts> {
  WEFTLT_INLINE static Words accumulate(Words weights, Words tokens, Words sums) {
    return dotShorts(weights, tokens, sums);
  }
};

template <std::uint32_t kWeightOffset>
struct ByteDots : IntegerBase<TokenCoding::bytes> {
  static constexpr std::uint32_t kOffset = kWeightOffset;
  WEFTLT_INLINE static Words accumulate(Words weights, Words tokens, Words sums) {
    return dotBytes(weights, tokens, sums);
  }
};

struct UnsignedTokenDots : IntegerBase<TokenCoding::bytes> {
  WEFTLT_INLINE static Words accumulate(Words weights, Words tokens, Words sums) {
    return dotBytes(tokens, weights, sums);
  }
};

}  // namespace weftlt::cpu::WEFTLT_ISA
