// Tokens as the integer kernels want them.
#pragma once

#include "cpu/kernels/simd.h"
#include "cpu/routines.h"

namespace weftlt::cpu::WEFTLT_ISA {

/// Magnitudes order as their bits do, with NaN above all.
inline float largestMagnitude(const float* values, Index count) {
  const auto larger = [](Ints a, Ints b) { return a > b ? a : b; };
  Ints largest{};
  for (Index i = 0; i < count; i += kLanes<float>)
    largest = larger(largest, load<Ints>(values + i) & 0x7FFFFFFF);
  return bitCast<float>(foldLanes(largest, larger));
}

WEFTLT_INLINE Words sumsOfFours(Words values) {
  values += shuffle<kLanes<float>, partnerAt<1>>(values, values);
  return values + shuffle<kLanes<float>, partnerAt<2>>(values, values);
}

inline TokenRun encodeTokens(const float* values, Index count, bool rounds, TokenCoding coding,
                             std::byte* codes) {
  constexpr Index kCount = kLanes<float>;
  constexpr float kRounder = 0x1.8p23;  // leaves the nearest whole number in the low bits
  const float scale = rounds ? largestMagnitude(values, count) / 127 : 1;
  // A subnormal scale has no inverse.
  const float inverse = scale >= 0x1p-126F ? 1 / scale : 0;

  Words sums[kPieceBytes / kCount] = {};  // by place in a piece
  for (Index at = 0; at < count; at += kCount) {
    const Words whole = bitCast<Words>(load<Floats>(values + at) * inverse + kRounder) -
                        bitCast<std::uint32_t>(kRounder);
    sums[at % kPieceBytes / kCount] += whole;
    if (coding == TokenCoding::shorts) {
      store(codes + 2 * at, __builtin_convertvector(whole, Shorts));
    } else {
      store(codes + at, __builtin_convertvector(whole, VectorOf<std::uint8_t, kCount>));
    }
  }
  // Infinity becomes NaN, under which the codes do not matter.
  TokenRun run{scale + 0 * scale, 0, {}};
  WEFTLT_UNROLL
  for (Index word = 0; word < 4; ++word) {
    run.wordSums[word] = sumsOfFours(sums[4 * word / kCount])[4 * word % kCount];
    run.sum += run.wordSums[word];
  }
  return run;
}

}  // namespace weftlt::cpu::WEFTLT_ISA
