// Loads and stores of elements of any type, as vectors of the type that they are computed in.
#pragma once

#include <type_traits>

#include "cpu/simd/simd.h"

namespace weftlt::cpu::WEFTLT_ISA {

template <class T>
using RealFor = decltype(widen(T{}));

/// As many elements as the type that they are computed in has lanes, as they are stored.
template <class T>
using Stored =
    VectorOf<std::conditional_t<std::is_arithmetic_v<T>, T,
                                std::conditional_t<sizeof(T) == 1, std::uint8_t, std::uint16_t>>,
             kLanes<RealFor<T>>>;

template <class T>
WEFTLT_INLINE Vector<RealFor<T>> widenWhole(Stored<T> elements) {
  if constexpr (std::is_same_v<T, Half>) {
    return widenHalves(elements);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return widenBFloat16<Floats>(extend(elements));
  } else if constexpr (sizeof(T) > 1) {
    return __builtin_convertvector(elements, Vector<RealFor<T>>);
  } else {
    const Words codes = extendBytes(bitCast<Stored<std::uint8_t>>(elements));
    if constexpr (std::is_same_v<T, E4M3>) return widenE4M3<Floats>(codes);
    if constexpr (std::is_same_v<T, E5M2>) return widenHalf<Floats>(codes << 8);
    if constexpr (std::is_same_v<T, UE8M0>) return widenUE8M0<Floats>(codes);
    const auto whole = bitCast<Ints>(codes);
    return __builtin_convertvector(std::is_signed_v<T> ? (whole ^ 128) - 128 : whole, Floats);
  }
}

template <class T>
WEFTLT_INLINE Stored<T> narrowWhole(Vector<RealFor<T>> values) {
  if constexpr (std::is_same_v<T, Half>) {
    return narrowToHalves(values);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return __builtin_convertvector(narrowToBFloat16<Words>(values), Shorts);
  } else if constexpr (std::is_same_v<T, E4M3>) {
    return __builtin_convertvector(E4M3Format::narrow<Words>(values), Stored<T>);
  } else if constexpr (std::is_same_v<T, E5M2>) {
    return __builtin_convertvector(E5M2Format::narrow<Words>(values), Stored<T>);
  } else if constexpr (std::is_same_v<T, std::int8_t>) {
    return __builtin_convertvector(
        __builtin_convertvector(roundWithin(values, -128.F, 127.F), Ints), Stored<T>);
  } else if constexpr (std::is_same_v<T, std::int32_t>) {
    return __builtin_convertvector(roundWithin(values, -0x1p31, 0x1p31 - 1), Stored<T>);
  } else {
    return values;
  }
}

// These move the first `count` lanes, or all if that is more, and touch no other memory.
#if defined(WEFTLT_X86) && WEFTLT_VECTOR_BYTES == 64
#ifdef WEFTLT_KEEP_LOOPS  // a sanitizer checks each lane, which inlined would take minutes to build
#define WEFTLT_MASKED [[gnu::noinline]]
#else
#define WEFTLT_MASKED WEFTLT_INLINE
#endif

template <class V>
inline constexpr bool kMasks = sizeof(V) >= 32;

template <class V>
WEFTLT_INLINE std::uint64_t maskOfBytes(Index count) {
  const Index bytes = greater(count, 0) * sizeof(V{}[0]);
  return bytes < 64 ? (std::uint64_t{1} << bytes) - 1 : ~std::uint64_t{0};
}

template <class V>
WEFTLT_MASKED V loadFirst(const void* source, Index count) {
  if constexpr (sizeof(V) == 64) {
    return bitCast<V>(_mm512_maskz_loadu_epi8(maskOfBytes<V>(count), source));
  } else {
    return bitCast<V>(_mm256_maskz_loadu_epi8(maskOfBytes<V>(count), source));
  }
}

template <class V>
WEFTLT_MASKED void storeFirst(void* target, V values, Index count) {
  if constexpr (sizeof(V) == 64) {
    _mm512_mask_storeu_epi8(target, maskOfBytes<V>(count), bitCast<__m512i>(values));
  } else {
    _mm256_mask_storeu_epi8(target, maskOfBytes<V>(count), bitCast<__m256i>(values));
  }
}
#elif defined(WEFTLT_X86)
/// Masks of words, which are all that AVX2 has.
template <class V>
inline constexpr bool kMasks = sizeof(V) == 32;

template <class V>
WEFTLT_INLINE V loadFirst(const void* source, Index count) {
  constexpr Index kLaneWords = kLanes<float> / kLanesOf<V>;
  const auto words = static_cast<int>(lesser(count * kLaneWords, kLanes<float>));
  const Ints lanes{0, 1, 2, 3, 4, 5, 6, 7};
  const auto* first = static_cast<const float*>(source);
  constexpr std::uintptr_t kPageBytes = 4096;
  if (reinterpret_cast<std::uintptr_t>(source) % kPageBytes <= kPageBytes - sizeof(V)) [[likely]] {
    return bitCast<V>(_mm256_maskload_ps(first, bitCast<__m256i>(lanes < words)));
  }
  // qemu reads the masked lanes too, so the load must end with the last word.
  const int before = kLanes<float> - words;
  const __m256 late = _mm256_maskload_ps(first - before, bitCast<__m256i>(lanes >= before));
  return bitCast<V>(_mm256_permutevar8x32_ps(late, bitCast<__m256i>(lanes + before)));
}

/// Zen takes longer for a masked store than for these three.
template <class V>
WEFTLT_INLINE void storeFirst(void* target, V values, Index count) {
  if (count >= Index{kLanesOf<V>}) return store(target, values);
  const Index bytes = greater(count, 0) * sizeof(V{}[0]);
  auto* place = static_cast<std::byte*>(target);
  __m128 rest = _mm256_castps256_ps128(bitCast<__m256>(values));
  if ((bytes & 16) != 0) {
    store(place, rest);
    rest = _mm256_extractf128_ps(bitCast<__m256>(values), 1);
  }
  if ((bytes & 8) != 0) {
    store(place + (bytes & 16), bitCast<__m128d>(rest)[0]);
    rest = _mm_movehl_ps(rest, rest);
  }
  if ((bytes & 4) != 0) store(place + (bytes & 24), rest[0]);
}
#else
template <class V>
inline constexpr bool kMasks = false;
template <class V>
V loadFirst(const void* source, Index count);
template <class V>
void storeFirst(void* target, V values, Index count);
#endif

/// Loads up to a vector of the `count` elements that lie `stride` apart, and touches no others.
template <class V, class T>
WEFTLT_INLINE V gather(const T* source, Index stride, Index count) {
  constexpr Index kCount = kLanesOf<V>;
  if (stride == 1 && count >= kCount) [[likely]] {
    return load<V>(source);
  }
  using Lane = std::remove_cvref_t<decltype(V{}[0])>;
  if (stride == 0) return load<Lane>(source) - V{};
  if constexpr (kMasks<V>) {
    if (stride == 1) return loadFirst<V>(source, count);
  }
  Lane gathered[kCount] = {};
  for (Index i = 0; i < lesser(count, kCount); ++i) gathered[i] = load<Lane>(source + i * stride);
  return load<V>(gathered);
}

template <class T>
WEFTLT_INLINE Vector<RealFor<T>> loadElements(const T* source, Index stride, Index count) {
  return widenWhole<T>(gather<Stored<T>>(source, stride, count));
}

/// The same of contiguous elements, with no branch where there are masks.
template <class T>
WEFTLT_INLINE Vector<RealFor<T>> loadSome(const T* source, Index count) {
  if constexpr (kMasks<Stored<T>>) {
    if (!__builtin_constant_p(count) || count < kLanes<RealFor<T>>)
      return widenWhole<T>(loadFirst<Stored<T>>(source, count));
  }
  return loadElements(source, 1, count);
}

template <class T>
WEFTLT_INLINE Vector<RealFor<T>> loadWhole(const void* source) {
  return widenWhole<T>(load<Stored<T>>(source));
}

template <class T>
WEFTLT_INLINE void storeElements(T* target, Index stride, Index count, Vector<RealFor<T>> values) {
  constexpr Index kCount = kLanes<RealFor<T>>;
  const Stored<T> elements = narrowWhole<T>(values);
  if (stride == 1 && count >= kCount) [[likely]] {
    return store(target, elements);
  }
  if constexpr (kMasks<Stored<T>>) {
    if (stride == 1) return storeFirst(target, elements, count);
  }
  T narrowed[kCount];
  store(narrowed, elements);
  for (Index i = 0; i < lesser(count, kCount); ++i) store(target + i * stride, narrowed[i]);
}

template <class From, class To>
void convertElements(const From* source, To* target, Index count) {
  if constexpr (std::is_same_v<RealFor<From>, RealFor<To>>) {
    for (Index i = 0; i < count; i += kLanes<RealFor<To>>) {
      storeElements(target + i, 1, count - i, loadElements(source + i, 1, count - i));
    }
  } else {
    for (Index i = 0; i < count; ++i) store(target + i, convertElement<To>(load<From>(source + i)));
  }
}

inline void convert(const std::byte* source, DataType sourceType, std::byte* target,
                    DataType targetType, Index count) {
  const auto convertFrom = [&]<class From>(From) {
    visitArithmetic(targetType, [&]<class To>(To) {
      convertElements(reinterpret_cast<const From*>(source), reinterpret_cast<To*>(target), count);
    });
  };
  if (sourceType == WEFTLT_R_64F) return convertFrom(double{});
  sourceType == WEFTLT_R_8U ? convertFrom(std::uint8_t{})
                            : visitStored<float>(sourceType, convertFrom);
}

}  // namespace weftlt::cpu::WEFTLT_ISA
