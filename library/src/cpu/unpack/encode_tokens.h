// Tokens as the integer kernels want them.
#pragma once

#include "cpu/dispatch/microkernel.h"
#include "cpu/simd/simd_integer.h"

namespace weftlt::cpu::WEFTLT_ISA {

/// Magnitudes order as their bits do, with NaN above all.
WEFTLT_INLINE float largestMagnitude(const float* values, Index count) {
  const auto larger = [](Ints a, Ints b) WEFTLT_INLINE_LAMBDA { return a > b ? a : b; };
  Ints largest{};
  for (Index i = 0; i < count; i += kLanes<float>)
    largest = larger(largest, load<Ints>(values + i) & 0x7FFFFFFF);
  return bitCast<float>(foldLanes(largest, larger));
}

/// Rounds values to the nearest multiples of a scale.
struct TokenRounding {
  /// Infinity becomes NaN, under which the codes do not matter. A subnormal has no inverse.
  WEFTLT_INLINE explicit TokenRounding(float step)
      : scale(step + 0 * step), inverse(step >= 0x1p-126F ? 1 / step : 0) {}

  WEFTLT_INLINE Words operator()(Floats values) const {
    constexpr float kRounder = 0x1.8p23;  // leaves the nearest whole number in the low bits
    return bitCast<Words>(values * inverse + kRounder) - bitCast<std::uint32_t>(kRounder);
  }

  float scale;
  float inverse;
};

WEFTLT_INLINE Words sumsOfFours(Words values) {
  values += shuffle<kLanes<float>, partnerAt<1>>(values, values);
  return values + shuffle<kLanes<float>, partnerAt<2>>(values, values);
}

inline TokenRun encodeTokens(const float* values, Index count, bool rounds, TokenCoding coding,
                             std::byte* codes) {
  constexpr Index kCount = kLanes<float>;
  const TokenRounding rounding(rounds ? largestMagnitude(values, count) / 127 : 1);

  Words sums[kPieceBytes / kCount] = {};  // by place in a piece
  for (Index at = 0; at < count; at += kCount) {
    const Words whole = rounding(load<Floats>(values + at));
    sums[at % kPieceBytes / kCount] += whole;
    if (coding == TokenCoding::shorts) {
      store(codes + 2 * at, __builtin_convertvector(whole, Shorts));
    } else {
      store(codes + at, lowBytes(whole));
    }
  }
  TokenRun run{rounding.scale, 0, {}};
  WEFTLT_UNROLL
  for (Index word = 0; word < 4; ++word) {
    run.wordSums[word] = sumsOfFours(sums[4 * word / kCount])[4 * word % kCount];
    run.sum += run.wordSums[word];
  }
  return run;
}

}  // namespace weftlt::cpu::WEFTLT_ISA
