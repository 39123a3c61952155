// As simd.h, for what the 8-bit and 4-bit types need: tables, and dot products of small integers.
#pragma once

#include <cstdint>

#include "cpu/simd/simd.h"

namespace weftlt::cpu::WEFTLT_ISA {

using HalfWords = Vector<std::uint16_t>;
using SignedHalfWords = Vector<std::int16_t>;

#ifdef WEFTLT_BYTE_DOTS
inline constexpr bool kHasByteDots = true;
#else
inline constexpr bool kHasByteDots = false;
#endif

/// 0, 1, 2, 3 in every piece.
inline constexpr std::uint32_t kWordsOfPiece[4] = {0, 1, 2, 3};

#ifdef WEFTLT_X86

using X86Integers = Vector<long long>;

template <class V>
WEFTLT_INLINE X86Integers x86(V vector) {
  return bitCast<X86Integers>(vector);
}

/// Each piece of `indices` looks into the same piece of `table`. An index is under 16, or else
/// from 128 up, which gives 0.
WEFTLT_INLINE Bytes lookUpInPiece(Bytes table, Bytes indices) {
  return bitCast<Bytes>(WEFTLT_X86(shuffle_epi8)(x86(table), x86(indices)));
}

/// Of signed bytes.
WEFTLT_INLINE Bytes magnitudes(Bytes bytes) {
  return bitCast<Bytes>(WEFTLT_X86(abs_epi8)(x86(bytes)));
}

/// Adds to each lane the two products of its pairs of int16.
WEFTLT_INLINE Words dotShorts(Words a, Words b, Words sums) {
  WEFTLT_ACCUMULATE("vpaddd", sums, sums, WEFTLT_X86(madd_epi16)(x86(a), x86(b)));
  return sums;
}

/// Adds to each lane the four products of a's unsigned bytes and b's signed ones. Without VNNI, a's
/// must be under 128, or a pair would saturate.
WEFTLT_INLINE Words dotBytes(Words a, Words b, Words sums) {
#ifdef __AVX512VNNI__
  WEFTLT_ACCUMULATE("vpdpbusd", sums, a, b);
  return sums;
#elif defined(__AVXVNNI__)
  WEFTLT_ACCUMULATE("%{vex%} vpdpbusd", sums, a, b);  // or it would get AVX-512's encoding
  return sums;
#else
  return dotShorts(bitCast<Words>(WEFTLT_X86(maddubs_epi16)(x86(a), x86(b))), Words{} + 0x10001U,
                   sums);
#endif
}

#elif defined(WEFTLT_NEON)

WEFTLT_INLINE Bytes lookUpInPiece(Bytes table, Bytes indices) { return vqtbl1q_u8(table, indices); }

WEFTLT_INLINE Bytes magnitudes(Bytes bytes) {
  return bitCast<Bytes>(vabsq_s8(bitCast<int8x16_t>(bytes)));
}

WEFTLT_INLINE Words dotShorts(Words a, Words b, Words sums) {
  const auto x = bitCast<int16x8_t>(a), y = bitCast<int16x8_t>(b);
  return sums + bitCast<Words>(
                    vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y)));
}

/// Here a's bytes are signed too. Without the instruction, b's must be above -128 if a's are
/// negative.
WEFTLT_INLINE Words dotBytes(Words a, Words b, Words sums) {
  const auto x = bitCast<int8x16_t>(a), y = bitCast<int8x16_t>(b);
#ifdef __ARM_FEATURE_DOTPROD
  return bitCast<Words>(vdotq_s32(bitCast<int32x4_t>(sums), x, y));
#else
  const int16x8_t pairs = vpaddq_s16(vmull_s8(vget_low_s8(x), vget_low_s8(y)), vmull_high_s8(x, y));
  return bitCast<Words>(vpadalq_s16(bitCast<int32x4_t>(sums), pairs));
#endif
}

#else

[[gnu::noinline]] inline Bytes lookUpInPiece(Bytes table, Bytes indices) {
  Bytes result;
  for (Index i = 0; i < kVectorBytes; ++i)
    result[i] =
        indices[i] < 128 ? table[i / kPieceBytes * kPieceBytes + indices[i] % kPieceBytes] : 0;
  return result;
}

[[gnu::noinline]] inline Bytes magnitudes(Bytes bytes) { return bytes >= 128 ? -bytes : bytes; }

[[gnu::noinline]] inline Words dotShorts(Words a, Words b, Words sums) {
  const auto high = [](Words words) { return bitCast<Words>(bitCast<Ints>(words) >> 16); };
  return sums + high(a) * high(b) + high(a << 16) * high(b << 16);
}

[[gnu::noinline]] inline Words dotBytes(Words a, Words b, Words sums) {
  for (int shift = 0; shift < 32; shift += 8)
    sums += (a << shift >> 24) * bitCast<Words>(bitCast<Ints>(b << shift) >> 24);
  return sums;
}

#endif

/// Each 16-bit lane gets the two products of a's unsigned bytes and b's signed ones, which must
/// fit.
#ifdef WEFTLT_X86
WEFTLT_INLINE Words dotPairsOfBytes(Words a, Words b) {
  return bitCast<Words>(WEFTLT_X86(maddubs_epi16)(x86(a), x86(b)));
}
WEFTLT_INLINE Words addToHalfWords(Words added, Words sums) {
  WEFTLT_ACCUMULATE("vpaddw", sums, sums, added);
  return sums;
}
/// The sum of each lane's two signed halves.
WEFTLT_INLINE Words addHalfWords(Words pairs) {
  return bitCast<Words>(WEFTLT_X86(madd_epi16)(x86(pairs), x86(Words{} + 0x10001U)));
}
#else
[[gnu::noinline]] inline Words dotPairsOfBytes(Words a, Words b) {
  return (dotBytes(a & 0xFFFFU, b, Words{}) & 0xFFFFU) | dotBytes(a & 0xFFFF0000U, b, Words{})
                                                             << 16;
}
[[gnu::noinline]] inline Words addToHalfWords(Words added, Words sums) {
  return bitCast<Words>(bitCast<HalfWords>(added) + bitCast<HalfWords>(sums));
}
WEFTLT_INLINE Words addHalfWords(Words pairs) {
  return dotShorts(pairs, Words{} + 0x10001U, Words{});
}
#endif

/// The lowest byte of each lane.
WEFTLT_INLINE auto lowBytes(Words words) {
  using Narrow = VectorOf<std::uint8_t, kLanes<float>>;
#if defined(WEFTLT_X86) && WEFTLT_VECTOR_BYTES == 32  // where GCC would move each byte alone
  const X86Integers fours = _mm256_shuffle_epi8(x86(words), x86(Words{} + 0x0C080400U));
  const __m128i eight =
      _mm_unpacklo_epi32(_mm256_castsi256_si128(fours), _mm256_extracti128_si256(fours, 1));
  return load<Narrow>(&eight);
#else
  return __builtin_convertvector(words, Narrow);
#endif
}

/// Lane i of each piece gets the piece's byte `first` + i * `stride` as its lowest, and the other
/// three of `base`, whose own lowest byte is 0.
WEFTLT_INLINE Words placeBytes(Bytes bytes, unsigned first, unsigned stride, std::uint32_t base) {
  const Words indices =
      broadcastPiece(reinterpret_cast<const std::byte*>(kWordsOfPiece)) * stride + first;
#if defined(WEFTLT_X86) && WEFTLT_VECTOR_BYTES == 64
  return bitCast<Words>(
      _mm512_mask_shuffle_epi8(x86(Words{} + base), 0x1111111111111111, x86(bytes), x86(indices)));
#else
  return bitCast<Words>(lookUpInPiece(bytes, bitCast<Bytes>(indices | 0x80808000U))) | base;
#endif
}

// These look the low bits of each lane up in a table of one vector or of two.
#if defined(__AVX512VBMI__) && WEFTLT_VECTOR_BYTES == 64
WEFTLT_INLINE Bytes lookUp(Bytes low, Bytes high, Bytes indices) {
  return bitCast<Bytes>(_mm512_permutex2var_epi8(x86(low), x86(indices), x86(high)));
}
WEFTLT_INLINE HalfWords lookUp(HalfWords table, HalfWords indices) {
  return bitCast<HalfWords>(_mm512_permutexvar_epi16(x86(indices), x86(table)));
}
#else
template <class V>
[[gnu::noinline]] V lookUp(V table, V indices) {
  for (std::size_t i = 0; i < kLanesOf<V>; ++i) indices[i] = table[indices[i] % kLanesOf<V>];
  return indices;
}
[[gnu::noinline]] inline Bytes lookUp(Bytes low, Bytes high, Bytes indices) {
  return (indices & kVectorBytes) != 0 ? lookUp(high, indices) : lookUp(low, indices);
}
#endif

}  // namespace weftlt::cpu::WEFTLT_ISA
