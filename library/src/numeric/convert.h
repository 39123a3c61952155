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
WEFTLT_INLINE constexpr Float widenHalf(Bits bits) {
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

/// What an E4M3 is worth over the half that e4m3AsHalf makes of it.
inline constexpr float kE4M3OverHalf = 256;

/// `spread` is the code in the high byte of 16 bits, shifted right by one with its sign. The carry
/// out of an all-ones magnitude turns the sign's copy into the exponent bit that NaN alone has.
template <class Bits>
WEFTLT_INLINE constexpr Bits e4m3AsHalf(Bits spread) {
  return spread ^ ((spread + 0x80) & 0x4000);
}

template <class Float, class Bits>
WEFTLT_INLINE constexpr Float widenE4M3(Bits bits) {
  return widenHalf<Float>(e4m3AsHalf<Bits>(bits << 7 | (bits & 0x80U) << 8)) * kE4M3OverHalf;
}

template <class Float, class Bits>
WEFTLT_INLINE Float widenUE8M0(Bits bits) {
  // Both ends need the first bit of the fraction: 0 to be a subnormal, and 255 to be NaN.
  return bitCast<Float>(bits - 1U > 253U ? bits << 23 | 0x400000U : bits << 23);
}

/// A float of 8 bits or fewer, which saturates at the code kLargest.
template <unsigned kExponentBits, unsigned kFractionBits, unsigned kLargest, unsigned kNan>
struct SmallFloat {
  template <class Bits, class Float>
  WEFTLT_INLINE static Bits narrow(Float value) {
    constexpr unsigned kBias = (1U << (kExponentBits - 1)) - 1;
    constexpr unsigned kCut = 23 - kFractionBits;
    // This float's last bit is worth a subnormal's, so the addition does the rounding.
    constexpr unsigned kRounder = (128 - kBias + kCut) << 23;
    const Bits bits = bitCast<Bits>(value);
    const Bits magnitude = bits & 0x7FFFFFFFU;
    const Bits normal =
        (magnitude - ((127 - kBias) << 23) + ((1U << (kCut - 1)) - 1) + (magnitude >> kCut & 1U)) >>
        kCut;
    const Bits subnormal =
        bitCast<Bits>(bitCast<Float>(magnitude) + bitCast<float>(kRounder)) - kRounder;
    const Bits finite = magnitude < (128 - kBias) << 23 ? subnormal : normal;
    const Bits limit = magnitude > 0x7F800000U ? Bits{} + kNan : Bits{} + kLargest;
    return (finite > kLargest ? limit : finite) | (bits >> 31) << (kExponentBits + kFractionBits);
  }
};

using E4M3Format = SmallFloat<4, 3, 0x7E, 0x7F>;
using E5M2Format = SmallFloat<5, 2, 0x7B, 0x7F>;
using E2M1Format = SmallFloat<2, 1, 7, 0>;

/// Twice the value of an E2M1, which is a whole number.
WEFTLT_INLINE constexpr int doubledE2M1(unsigned code) {
  const auto magnitude = static_cast<int>(0xC8643210U >> 4 * (code & 7) & 15);
  return (code & 8) != 0 ? -magnitude : magnitude;
}

/// The nearest whole number from `least` to `most`, both far inside the fraction's range. NaN gives
/// 0.
template <class V, class Real>
WEFTLT_INLINE V roundWithin(V value, Real least, Real most) {
  constexpr Real kRounder = sizeof(Real) == sizeof(float) ? 0x1.8p23 : 0x1.8p52;
  const V known = value == value ? value : V{};  // NOLINT(misc-redundant-expression): not of NaN
  const V capped = known > most ? most - V{} : known;
  return (capped < least ? least - V{} : capped) + kRounder - kRounder;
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

WEFTLT_INLINE float widen(E4M3 value) { return widenE4M3<float>(std::uint32_t{value.bits}); }
WEFTLT_INLINE float widen(E5M2 value) { return widenHalf<float>(std::uint32_t{value.bits} << 8); }
WEFTLT_INLINE float widen(UE8M0 value) { return widenUE8M0<float>(std::uint32_t{value.bits}); }
WEFTLT_INLINE float widen(std::int8_t value) { return value; }
WEFTLT_INLINE float widen(std::uint8_t value) { return value; }
WEFTLT_INLINE double widen(std::int32_t value) { return value; }

/// A float or double as a `T`, rounded once. Integers and FP8 saturate.
template <class T, class Real>
WEFTLT_INLINE T narrow(Real value) {
  if constexpr (std::is_same_v<T, std::int32_t>) {
    return static_cast<T>(roundWithin<double>(value, -0x1p31, 0x1p31 - 1));
  } else if constexpr (sizeof(T) > sizeof(Half)) {
    return static_cast<T>(value);
  } else if constexpr (sizeof(Real) > sizeof(float)) {
    return narrow<T>(narrowToOdd(value));
  } else if constexpr (std::is_same_v<T, std::int8_t>) {
    return static_cast<T>(roundWithin(value, -128.F, 127.F));
  } else if constexpr (std::is_same_v<T, E4M3>) {
    return {static_cast<std::uint8_t>(E4M3Format::narrow<std::uint32_t>(value))};
  } else if constexpr (std::is_same_v<T, E5M2>) {
    return {static_cast<std::uint8_t>(E5M2Format::narrow<std::uint32_t>(value))};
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
