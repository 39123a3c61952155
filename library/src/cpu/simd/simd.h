// The thin layer between the kernels and one instruction set.
//
// The build sets WEFTLT_ISA, which names the namespace, and WEFTLT_VECTOR_BYTES. Each operation
// uses the instruction if the compiler may emit it, and portable code of the same width if not.
// That is how a machine tests the kernels that it cannot execute.
#pragma once

#include <cstdint>

#ifdef __AVX2__
// GCC 12 warns of the undefined operands inside its own intrinsics.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#endif

#ifdef WEFTLT_NEON
#include <arm_neon.h>
#endif

#include "cpu/simd/vector.h"
#include "layout/swizzle.h"
#include "numeric/activation.h"
#include "numeric/convert.h"

#if defined(__AVX512F__) && WEFTLT_VECTOR_BYTES == 64
#define WEFTLT_X86(name) _mm512_##name
#elif defined(__AVX2__) && defined(__FMA__) && defined(__F16C__) && WEFTLT_VECTOR_BYTES == 32
#define WEFTLT_X86(name) _mm256_##name
#endif

namespace weftlt::cpu::WEFTLT_ISA {

inline constexpr Index kVectorBytes = WEFTLT_VECTOR_BYTES;
/// Three quarters of the registers hold sums, and the rest the operands.
#if WEFTLT_VECTOR_BYTES == 64 || defined(WEFTLT_NEON)
inline constexpr Index kAccumulators = 24;
#else
inline constexpr Index kAccumulators = 12;
#endif

template <class T>
inline constexpr Index kLanes = kVectorBytes / sizeof(T);
template <class T>
using Vector = VectorOf<T, kLanes<T>>;

using Floats = Vector<float>;
using Doubles = Vector<double>;
using Words = Vector<std::uint32_t>;
using Ints = Vector<std::int32_t>;
using Bytes = Vector<std::uint8_t>;
/// As many 16-bit values as Floats has lanes.
using Shorts = VectorOf<std::uint16_t, kLanes<float>>;

template <class T>
WEFTLT_INLINE Vector<T> broadcast(T value) {
  return value - Vector<T>{};  // unlike adding zero, this keeps -0 and so costs nothing
}

/// Adds to `sums` in its own register, and in the order written. Given the intrinsic, GCC reorders
/// a tile's multiply-adds, and then moves and spills the sums.
#define WEFTLT_ACCUMULATE(instruction, sums, a, b) \
  asm volatile(instruction " %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b))

/// Keeps offsets from `pointer` in their loop. Otherwise GCC works them out first, and spills them.
template <class T>
WEFTLT_INLINE void forgetValue(T*& pointer) {
  asm volatile("" : "+r"(pointer));
}

/// Otherwise GCC puts an unrolled loop's multiply-adds last, and spills their operands.
WEFTLT_INLINE void finishHere([[maybe_unused]] Floats& sums) {
#ifdef WEFTLT_X86
  asm volatile("" : "+v"(sums));
#endif
}

constexpr std::size_t withinPiece(std::size_t word) { return word % 4; }

/// The 16 bytes at `piece`, repeated.
WEFTLT_INLINE Words broadcastPiece(const std::byte* piece) {
#if defined(WEFTLT_X86) && WEFTLT_VECTOR_BYTES == 64
  return bitCast<Words>(_mm512_maskz_broadcast_i32x4(0xFFFF, load<__m128i>(piece)));
#elif defined(WEFTLT_X86)
  return bitCast<Words>(_mm256_broadcastsi128_si256(load<__m128i>(piece)));
#else
  const auto words = load<VectorOf<std::uint32_t, 4>>(piece);
  return shuffle<kLanes<float>, withinPiece>(words, words);
#endif
}

/// An aligned store that goes past the cache, where there is such an instruction.
template <class V>
WEFTLT_INLINE void stream(void* target, V value) {
#ifdef WEFTLT_X86
  if constexpr (sizeof(V) == kVectorBytes) {
    WEFTLT_X86(stream_ps)(static_cast<float*>(target), bitCast<Floats>(value));
  } else if constexpr (sizeof(V) == 32) {
    _mm256_stream_ps(static_cast<float*>(target), bitCast<__m256>(value));
  } else {
    _mm_stream_ps(static_cast<float*>(target), bitCast<__m128>(value));
  }
#else
  store(target, value);
#endif
}

#ifdef WEFTLT_X86

WEFTLT_INLINE Floats multiplyAdd(Floats a, Floats b, Floats c) {
  return WEFTLT_X86(fmadd_ps)(a, b, c);
}
WEFTLT_INLINE Doubles multiplyAdd(Doubles a, Doubles b, Doubles c) {
  return WEFTLT_X86(fmadd_pd)(a, b, c);
}

/// multiplyAdd, for the sums of a register tile.
WEFTLT_INLINE Floats addProducts(Words a, Words b, Floats sums) {
  WEFTLT_ACCUMULATE("vfmadd231ps", sums, a, b);
  return sums;
}
WEFTLT_INLINE Doubles addProducts(Words a, Words b, Doubles sums) {
  WEFTLT_ACCUMULATE("vfmadd231pd", sums, a, b);
  return sums;
}

WEFTLT_INLINE Floats squareRoot(Floats x) { return WEFTLT_X86(sqrt_ps)(x); }
WEFTLT_INLINE Doubles squareRoot(Doubles x) { return WEFTLT_X86(sqrt_pd)(x); }

/// x within [-limit, limit]. NaN stays NaN.
WEFTLT_INLINE Floats limited(Floats x, Floats limit) {
  return WEFTLT_X86(max_ps)(-limit, WEFTLT_X86(min_ps)(limit, x));
}
WEFTLT_INLINE Doubles limited(Doubles x, Doubles limit) {
  return WEFTLT_X86(max_pd)(-limit, WEFTLT_X86(min_pd)(limit, x));
}

using IntegerShorts = VectorOf<long long, kVectorBytes / 16>;

WEFTLT_INLINE Words extend(Shorts shorts) {
  return bitCast<Words>(WEFTLT_X86(cvtepu16_epi32)(bitCast<IntegerShorts>(shorts)));
}
WEFTLT_INLINE Words extendBytes(VectorOf<std::uint8_t, kLanes<float>> bytes) {
  __m128i low{};
  store(&low, bytes);
  return bitCast<Words>(WEFTLT_X86(cvtepu8_epi32)(low));
}
WEFTLT_INLINE Floats widenHalves(Shorts halves) {
  return WEFTLT_X86(cvtph_ps)(bitCast<IntegerShorts>(halves));
}
WEFTLT_INLINE Shorts narrowToHalves(Floats values) {
  return bitCast<Shorts>(WEFTLT_X86(cvtps_ph)(values, _MM_FROUND_TO_NEAREST_INT));
}

#elif defined(WEFTLT_NEON)

WEFTLT_INLINE Floats multiplyAdd(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
WEFTLT_INLINE Doubles multiplyAdd(Doubles a, Doubles b, Doubles c) { return vfmaq_f64(c, a, b); }

WEFTLT_INLINE Floats squareRoot(Floats x) { return vsqrtq_f32(x); }
WEFTLT_INLINE Doubles squareRoot(Doubles x) { return vsqrtq_f64(x); }

WEFTLT_INLINE Floats limited(Floats x, Floats limit) {
  return vmaxq_f32(-limit, vminq_f32(limit, x));
}
WEFTLT_INLINE Doubles limited(Doubles x, Doubles limit) {
  return vmaxq_f64(-limit, vminq_f64(limit, x));
}

WEFTLT_INLINE Words extend(Shorts shorts) { return vmovl_u16(shorts); }
WEFTLT_INLINE Words extendBytes(VectorOf<std::uint8_t, kLanes<float>> bytes) {
  return extend(vget_low_u16(vmovl_u8(vcreate_u8(bitCast<std::uint32_t>(bytes)))));
}
WEFTLT_INLINE Floats widenHalves(Shorts halves) {
  return vcvt_f32_f16(bitCast<float16x4_t>(halves));
}
WEFTLT_INLINE Shorts narrowToHalves(Floats values) { return bitCast<Shorts>(vcvt_f16_f32(values)); }

#else

template <class V>
WEFTLT_INLINE V multiplyAdd(V a, V b, V c) {
  return a * b + c;
}

template <class V>
WEFTLT_INLINE V limited(V x, V limit) {
  return clamp(x, -limit, limit);
}

template <class V>
V squareRoot(V x) {
  for (std::size_t lane = 0; lane < kLanesOf<V>; ++lane) x[lane] = __builtin_sqrt(x[lane]);
  return x;
}

WEFTLT_INLINE Words extend(Shorts shorts) { return __builtin_convertvector(shorts, Words); }
inline Words extendBytes(VectorOf<std::uint8_t, kLanes<float>> bytes) {
  return __builtin_convertvector(bytes, Words);
}
inline Floats widenHalves(Shorts halves) { return widenHalf<Floats>(extend(halves)); }
inline Shorts narrowToHalves(Floats values) {
  return __builtin_convertvector(narrowToHalf<Words>(values), Shorts);
}

#endif

#ifndef WEFTLT_X86
template <class V>
WEFTLT_INLINE V addProducts(Words a, Words b, V sums) {
  return multiplyAdd(bitCast<V>(a), bitCast<V>(b), sums);
}
#endif

/// These bits as floats, with zeros for the subnormals.
template <class V>
WEFTLT_INLINE Floats flushed(V value) {
  const auto bits = bitCast<Words>(value);
  return bitCast<Floats>((bits & 0x7F800000U) == 0 ? bits & 0x80000000U : bits);
}

/// Adds to each lane the two products of its pairs of bf16. Subnormals count as zero.
#if defined(__AVX512BF16__) && WEFTLT_VECTOR_BYTES == 64
WEFTLT_INLINE Floats dotPairs(Words a, Words b, Floats sums) {
  WEFTLT_ACCUMULATE("vdpbf16ps", sums, a, b);
  return sums;
}
#elif defined(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC) && defined(WEFTLT_NEON)
WEFTLT_INLINE Floats dotPairs(Words a, Words b, Floats sums) {
  return vbfdotq_f32(sums, bitCast<bfloat16x8_t>(a), bitCast<bfloat16x8_t>(b));
}
#else
[[gnu::noinline]] inline Floats dotPairs(Words a, Words b, Floats sums) {
  sums = flushed(flushed(a & 0xFFFF0000U) * flushed(b & 0xFFFF0000U) + flushed(sums));
  return flushed(flushed(a << 16) * flushed(b << 16) + sums);
}
#endif

}  // namespace weftlt::cpu::WEFTLT_ISA
