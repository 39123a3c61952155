// SIMD vectors of any width, as GCC and Clang provide them, and the shuffles that we need.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "numeric/integer.h"

// Loops over arrays of vectors must be unrolled for the arrays to become registers.
#ifdef WEFTLT_KEEP_LOOPS
#define WEFTLT_UNROLL
#else
#define WEFTLT_UNROLL _Pragma("GCC unroll 64")
#endif

#define WEFTLT_INLINE_LAMBDA __attribute__((always_inline))

namespace weftlt::cpu {

template <class T, std::size_t kCount>
struct VectorType {
  using Type [[gnu::vector_size(sizeof(T) * kCount)]] = T;
};

template <class T, std::size_t kCount>
using VectorOf = typename VectorType<T, kCount>::Type;

template <class V>
inline constexpr std::size_t kLanesOf = sizeof(V) / sizeof(V{}[0]);

template <class V>
WEFTLT_INLINE V load(const void* source) {
  V value;
  __builtin_memcpy(&value, source, sizeof value);
  return value;
}

template <class V>
WEFTLT_INLINE void store(void* target, V value) {
  __builtin_memcpy(target, &value, sizeof value);
}

template <auto kPick, class V, std::size_t... kLane>
WEFTLT_INLINE auto shuffleLanes(V a, V b, std::index_sequence<kLane...> /*lanes*/) {
  return __builtin_shufflevector(a, b, kPick(kLane)...);
}

/// A vector of kCount lanes, whose lane i is lane kPick(i) of a followed by b.
template <std::size_t kCount, auto kPick, class V>
WEFTLT_INLINE auto shuffle(V a, V b) {
  return shuffleLanes<kPick>(a, b, std::make_index_sequence<kCount>{});
}

template <class V, auto kValue, std::size_t... kLane>
WEFTLT_INLINE V tabulateLanes(std::index_sequence<kLane...> /*lanes*/) {
  constexpr V kTable{kValue(kLane)...};
  return kTable;
}

/// The vector whose lane i is kValue(i).
template <class V, auto kValue>
WEFTLT_INLINE V tabulate() {
  return tabulateLanes<V, kValue>(std::make_index_sequence<kLanesOf<V>>{});
}

template <std::size_t kFirst>
constexpr std::size_t from(std::size_t lane) {
  return kFirst + lane;
}

/// The low (0) or the high (1) half.
template <std::size_t kHalf, class V>
WEFTLT_INLINE auto halfOf(V vector) {
  return shuffle<kLanesOf<V> / 2, from<kHalf * kLanesOf<V> / 2>>(vector, vector);
}

template <class V>
WEFTLT_INLINE auto join(V low, V high) {
  return shuffle<2 * kLanesOf<V>, from<0>>(low, high);
}

template <std::size_t kDistance>
constexpr std::size_t partnerAt(std::size_t lane) {
  return lane ^ kDistance;
}

/// All the lanes combined, in pairs.
template <std::size_t kDistance = 1, class V, class Combine>
WEFTLT_INLINE auto foldLanes(V vector, const Combine& combine) {
  if constexpr (kDistance == kLanesOf<V>) {
    return vector[0];
  } else {
    return foldLanes<2 * kDistance>(
        combine(vector, shuffle<kLanesOf<V>, partnerAt<kDistance>>(vector, vector)), combine);
  }
}

/// Picks the even (0) or the odd (1) runs of kRun lanes.
template <std::size_t kFirst, std::size_t kRun = 1>
constexpr std::size_t everyOther(std::size_t lane) {
  return (lane / kRun * 2 + kFirst) * kRun + lane % kRun;
}

template <std::size_t kRun = 1, class V>
WEFTLT_INLINE V evenLanes(V a, V b) {
  return shuffle<kLanesOf<V>, everyOther<0, kRun>>(a, b);
}

template <std::size_t kRun = 1, class V>
WEFTLT_INLINE V oddLanes(V a, V b) {
  return shuffle<kLanesOf<V>, everyOther<1, kRun>>(a, b);
}

template <std::size_t kLanes, std::size_t kPerPiece, std::size_t kHalf>
constexpr std::size_t zipped(std::size_t lane) {
  const std::size_t inPiece = lane % kPerPiece;
  return lane - inPiece + kHalf * kPerPiece / 2 + inPiece / 2 + lane % 2 * kLanes;
}

/// Alternates a's and b's lanes from the low (0) or the high (1) half of every 16 bytes.
template <std::size_t kHalf, class V>
WEFTLT_INLINE V zip(V a, V b) {
  return shuffle<kLanesOf<V>, zipped<kLanesOf<V>, 16 / sizeof(a[0]), kHalf>>(a, b);
}

template <std::size_t kLanes, std::size_t kPerPiece, std::size_t kFirst>
constexpr std::size_t unzipped(std::size_t lane) {
  const std::size_t twice = lane % kPerPiece * 2;
  return lane - lane % kPerPiece + twice % kPerPiece + kFirst + twice / kPerPiece * kLanes;
}

/// Every 16 bytes get the even (0) or the odd (1) lanes of a's, and then of b's.
template <std::size_t kFirst, class V>
WEFTLT_INLINE V unzip(V a, V b) {
  // For words GCC takes three instructions, and for floats one.
  using Same = std::conditional_t<sizeof(a[0]) == sizeof(float), VectorOf<float, kLanesOf<V>>, V>;
  return bitCast<V>(shuffle<kLanesOf<V>, unzipped<kLanesOf<V>, 16 / sizeof(a[0]), kFirst>>(
      bitCast<Same>(a), bitCast<Same>(b)));
}

template <class V, Index kCount>
WEFTLT_INLINE void assign(V (&target)[kCount], const V (&source)[kCount]) {
  WEFTLT_UNROLL
  for (Index i = 0; i < kCount; ++i) target[i] = source[i];
}

/// Of vectors with two pieces of 16 bytes: the first half of all the pieces become the low ones, in
/// order, and the rest the high ones.
template <class V, Index kCount>
WEFTLT_INLINE void pairDistantPieces(V (&vectors)[kCount]) {
  constexpr std::size_t kPerPiece = kLanesOf<V> / 2;
  V paired[kCount];
  WEFTLT_UNROLL
  for (Index i = 0; i < kCount / 2; ++i) {
    paired[2 * i] = evenLanes<kPerPiece>(vectors[i], vectors[i + kCount / 2]);
    paired[2 * i + 1] = oddLanes<kPerPiece>(vectors[i], vectors[i + kCount / 2]);
  }
  assign(vectors, paired);
}

/// As deinterleave, for each piece of the vectors apart.
template <class V, Index kCount>
WEFTLT_INLINE void deinterleaveInPieces(V (&vectors)[kCount]) {
  constexpr Index kSide = lesser(16 / sizeof(vectors[0][0]), kCount);
  constexpr Index kSquares = kCount / kSide;
  V dealt[kCount];
  WEFTLT_UNROLL
  for (Index i = 0; i < kCount; ++i) dealt[i] = vectors[i % kSide * kSquares + i / kSide];
  WEFTLT_UNROLL
  for (Index round = 1; round < kSide; round *= 2) {
    WEFTLT_UNROLL
    for (Index i = 0; i < kCount; ++i) {
      const V* pair = dealt + roundDown(i, kSide) + 2 * i % kSide;
      vectors[i] = i % kSide < kSide / 2 ? unzip<0>(pair[0], pair[1]) : unzip<1>(pair[0], pair[1]);
    }
    assign(dealt, vectors);
  }
}

/// Deals the runs of kRun lanes round the vectors: vector i gets runs i, i + kCount, and so on.
template <std::size_t kRun = 1, class V, Index kCount>
WEFTLT_INLINE void deinterleave(V (&vectors)[kCount]) {
  // AVX2 has no quick shuffle of two whole vectors, so it crosses between pieces only once.
  if constexpr (sizeof(V) == 32 && kRun == 1) {
    pairDistantPieces(vectors);
    return deinterleaveInPieces(vectors);
  }
  WEFTLT_UNROLL
  for (Index round = 1; round < kCount; round *= 2) {
    V next[kCount];
    WEFTLT_UNROLL
    for (Index i = 0; i < kCount / 2; ++i) {
      next[i] = evenLanes<kRun>(vectors[2 * i], vectors[2 * i + 1]);
      next[i + kCount / 2] = oddLanes<kRun>(vectors[2 * i], vectors[2 * i + 1]);
    }
    assign(vectors, next);
  }
}

}  // namespace weftlt::cpu
