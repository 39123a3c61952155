// Arithmetic on single values, for epilogues and elementwise programs.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "cuda/kernels/hardware.h"
#include "numeric/convert.h"

namespace weftlt::cuda {

/// The `Math` of numeric/activation.h.
template <class RealType>
struct ScalarMath {
  using Real = RealType;
  WEFTLT_DEVICE static Real exp(Real x) { return std::exp(x); }
  WEFTLT_DEVICE static Real sqrt(Real x) { return std::sqrt(x); }
  WEFTLT_DEVICE static Real erfc(Real x) { return std::erfc(x); }
};

/// As widen(), by an instruction where there is one.
template <class T>
WEFTLT_DEVICE float widenOnDevice(T value) {
  if constexpr (std::is_same_v<T, Half>) {
    return floatOfHalf(value.bits);
  } else {
    return widen(value);
  }
}

/// As narrow(), by an instruction where every GPU has one.
template <class T, class Real>
WEFTLT_DEVICE T narrowTo(Real value) {
  if constexpr (sizeof(T) == sizeof(Half)) {
    return roundTo<T>(value);
  } else {
    return narrow<T>(value);
  }
}

/// Magnitudes order as their bits do, with NaN above all.
template <class Real>
using AmaxBits = std::conditional_t<sizeof(Real) == 4, unsigned, unsigned long long>;

/// `known` is what this thread has seen there, which spares it most visits to memory.
template <class Real>
WEFTLT_DEVICE void raiseAmax(std::byte* target, const Real* values, int count,
                             AmaxBits<Real>& known) {
  using Bits = AmaxBits<Real>;
  Bits largest = known;
  for (int i = 0; i < count; ++i) {
    const Bits magnitude = bitCast<Bits>(values[i]) << 1 >> 1;
    largest = magnitude > largest ? magnitude : largest;
  }
  if (largest == known) return;
  // A stale value is lower than the true one, and costs only an atomic that was not needed.
  known = *reinterpret_cast<const volatile Bits*>(target);
  if (largest <= known) return;
  raiseTo(reinterpret_cast<Bits*>(target), largest);
  known = largest;
}

}  // namespace weftlt::cuda
