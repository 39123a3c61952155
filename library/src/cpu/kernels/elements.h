// Loads and stores of elements of any type, as vectors of the type that they are computed in.
#pragma once

#include <type_traits>

#include "cpu/kernels/simd.h"

namespace weftlt::cpu::WEFTLT_ISA {

template <class T>
using RealFor = decltype(widen(T{}));

template <class T>
WEFTLT_INLINE Vector<RealFor<T>> loadWhole(const void* source) {
  if constexpr (std::is_same_v<T, Half>) {
    return widenHalves(load<Shorts>(source));
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return widenBFloat16<Floats>(extend(load<Shorts>(source)));
  } else {
    return load<Vector<T>>(source);
  }
}

/// The values as they are stored.
template <class T>
WEFTLT_INLINE auto narrowWhole(Vector<RealFor<T>> values) {
  if constexpr (std::is_same_v<T, Half>) {
    return narrowToHalves(values);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return __builtin_convertvector(narrowToBFloat16<Words>(values), Shorts);
  } else {
    return values;
  }
}

/// Loads up to a vector of the `count` elements that lie `stride` apart, and touches no others.
template <class T>
WEFTLT_INLINE Vector<RealFor<T>> loadElements(const T* source, Index stride, Index count) {
  constexpr Index kCount = kLanes<RealFor<T>>;
  if (stride == 1 && count >= kCount) [[likely]] {
    return loadWhole<T>(source);
  }
  T gathered[kCount] = {};
  for (Index i = 0; i < lesser(count, kCount); ++i) gathered[i] = load<T>(source + i * stride);
  return loadWhole<T>(gathered);
}

template <class T>
WEFTLT_INLINE void storeElements(T* target, Index stride, Index count, Vector<RealFor<T>> values) {
  constexpr Index kCount = kLanes<RealFor<T>>;
  if (stride == 1 && count >= kCount) [[likely]] {
    return store(target, narrowWhole<T>(values));
  }
  T narrowed[kCount];
  store(narrowed, narrowWhole<T>(values));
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
  visitArithmetic(sourceType, [&]<class From>(From) {
    visitArithmetic(targetType, [&]<class To>(To) {
      convertElements(reinterpret_cast<const From*>(source), reinterpret_cast<To*>(target), count);
    });
  });
}

}  // namespace weftlt::cpu::WEFTLT_ISA
