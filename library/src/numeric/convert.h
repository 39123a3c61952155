// Conversions between the floating types, in plain integer arithmetic.
//
// `Float` and `Bits` are float and uint32_t, or vectors of them. A 16-bit value sits in the low
// half of its word. Narrowing rounds to nearest even. A NaN keeps its sign and leading payload, as
// it does in the x86 instructions that stand in for these functions.
#pragma once

#include <cstdint>
#include <type_traits>

#include "numeric/element.h"

namespace weftlt {

template <class Float, class Bits>
WEFTLT_INLINE Float widenBFloat16(Bits bits) {
  return bitCast<Float>(bits << 16);
}

template <class Bits, class Float>
WEFTLT_INLINE Bits narrowToBFloat16(Float value) {
  const Bits bits = bitCast<Bits>(value);
  const Bits rounded = (bits + 0x7FFFU + ((bits >> 16) & 1U)) >> 16;
  const Bits quietNan = (bits >> 16) | 0x40U;
  return (bits & 0x7FFFFFFFU) > 0x7F800000U ? quietNan : rounded;
}

template <class Float, class Bits>
WEFTLT_INLINE Float widenHalf(Bits bits) {
  const Bits magnitude = (bits & 0x7FFFU) << 13;
  const Bits normal = magnitude + ((127U - 15U) << 23);
  // Giving a subnormal a leading one and subtracting that one lets the FPU normalise it.
  const Bits subnormal = bitCast<Bits>(bitCast<Float>(normal + (1U << 23)) - 0x1p-14F);
  const Bits special = magnitude > 0x0F800000U ? magnitude | 0x7FC00000U : magnitude | 0x7F800000U;
  const Bits finite = magnitude < 0x00800000U ? subnormal : normal;
  return bitCast<Float>((magnitude >= 0x0F800000U ? special : finite) | ((bits & 0x8000U) << 16));
}

template <class Bits, class Float>
WEFTLT_INLINE Bits narrowToHalf(Float value) {
  const Bits bits = bitCast<Bits>(value);
  const Bits magnitude = bits & 0x7FFFFFFFU;
  const Bits normal = (magnitude - ((127U - 15U) << 23) + 0xFFFU + ((magnitude >> 13) & 1U)) >> 13;
  // At 0.5 a float's last bit is worth a subnormal half's, so the addition does the rounding.
  const Bits subnormal = bitCast<Bits>(bitCast<Float>(magnitude) + 0.5F) - 0x3F000000U;
  const Bits infinity = Bits{} + 0x7C00U;
  const Bits special = magnitude > 0x7F800000U ? ((magnitude >> 13) & 0x3FFU) | 0x7E00U : infinity;
  const Bits finite = magnitude < 0x38800000U ? subnormal : normal;
  return (magnitude >= 0x47800000U ? special : finite) | ((bits >> 16) & 0x8000U);
}

/// Rounds toward zero and sets the last bit if anything was lost. Narrowing the result to 16 bits
/// then equals rounding `value` once.
WEFTLT_INLINE float narrowToOdd(double value) {
  const auto nearest = static_cast<float>(value);
  const double error = value < 0 ? value - nearest : nearest - value;
  const auto bits = bitCast<std::uint32_t>(nearest);
  if (error > 0) return bitCast<float>((bits - 1) | 1U);
  return error < 0 ? bitCast<float>(bits | 1U) : nearest;
}

WEFTLT_INLINE double widen(double value) { return value; }
WEFTLT_INLINE float widen(float value) { return value; }
WEFTLT_INLINE float widen(Half value) { return widenHalf<float>(std::uint32_t{value.bits}); }
WEFTLT_INLINE float widen(BFloat16 value) {
  return widenBFloat16<float>(std::uint32_t{value.bits});
}

/// A float or double as a `T`, rounded once.
template <class T, class Real>
WEFTLT_INLINE T narrow(Real value) {
  if constexpr (sizeof(T) > sizeof(Half)) {
    return static_cast<T>(value);
  } else if constexpr (sizeof(Real) > sizeof(float)) {
    return narrow<T>(narrowToOdd(value));
  } else if constexpr (std::is_same_v<T, Half>) {
    return {static_cast<std::uint16_t>(narrowToHalf<std::uint32_t>(value))};
  } else {
    return {static_cast<std::uint16_t>(narrowToBFloat16<std::uint32_t>(value))};
  }
}

/// Any arithmetic element as any other. A NaN crosses between f32 and f64 by its bits, since a
/// GPU's instruction would give other bytes than a CPU's.
template <class To, class From>
WEFTLT_INLINE To convertElement(From element) {
  const auto value = widen(element);
  constexpr bool kFromDouble = sizeof(From) == sizeof(double);
  if constexpr (kFromDouble && sizeof(To) < sizeof(double)) {
    const auto bits = bitCast<std::uint64_t>(value);
    const auto nan =
        static_cast<std::uint32_t>((bits >> 32 & 0x80000000U) | (bits >> 29 & 0x7FFFFFU));
    if (bits << 1 > std::uint64_t{0x7FF} << 53)
      return narrow<To>(bitCast<float>(nan | 0x7FC00000U));
  } else if constexpr (!kFromDouble && sizeof(To) == sizeof(double)) {
    const std::uint64_t bits = bitCast<std::uint32_t>(value);
    const std::uint64_t nan = (bits & 0x80000000U) << 32 | (bits & 0x7FFFFFU) << 29;
    if ((bits & 0x7FFFFFFFU) > 0x7F800000U)
      return bitCast<double>(nan | std::uint64_t{0x7FF8} << 48);
  }
  return narrow<To>(value);
}

}  // namespace weftlt
