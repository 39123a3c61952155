// The 8-bit and 4-bit types as codes: what each is worth, and how a scale is chosen for it.
#pragma once

#include <cstdint>

#include "numeric/convert.h"

namespace weftlt {

// Each has kBits, kReach (the largest magnitude that rounds to a code), value() and code().

struct Int8Codes {
  static constexpr int kBits = 8;
  static constexpr float kReach = 127;
  WEFTLT_INLINE static float value(unsigned code) { return static_cast<std::int8_t>(code); }
  WEFTLT_INLINE static unsigned code(float value) {
    return static_cast<int>(roundWithin(value, -128.F, 127.F)) & 0xFF;
  }
};

template <int kWidth>
struct UnsignedCodes {
  static constexpr int kBits = kWidth;
  static constexpr float kReach = (1 << kBits) - 1;
  WEFTLT_INLINE static float value(unsigned code) {
    return static_cast<float>(static_cast<int>(code));
  }
  WEFTLT_INLINE static unsigned code(float value) {
    return static_cast<int>(roundWithin(value, 0.F, kReach));
  }
};

struct Int4Codes {
  static constexpr int kBits = 4;
  static constexpr float kReach = 7.5;
  WEFTLT_INLINE static float value(unsigned code) {
    return static_cast<float>(static_cast<int>(code ^ 8) - 8);
  }
  WEFTLT_INLINE static unsigned code(float value) {
    return static_cast<int>(roundWithin(value, -8.F, 7.F)) & 15;
  }
};

template <class Element, int kLargest>
struct Fp8Codes {
  static constexpr int kBits = 8;
  static constexpr float kReach = kLargest;
  WEFTLT_INLINE static float value(unsigned code) {
    return widen(Element{static_cast<std::uint8_t>(code)});
  }
  WEFTLT_INLINE static unsigned code(float value) { return narrow<Element>(value).bits; }
};

struct E2M1Codes {
  static constexpr int kBits = 4;
  static constexpr float kReach = 6;
  WEFTLT_INLINE static float value(unsigned code) {
    return static_cast<float>(doubledE2M1(code & 7)) * ((code & 8) != 0 ? -0.5F : 0.5F);
  }
  WEFTLT_INLINE static unsigned code(float value) {
    return E2M1Format::narrow<std::uint32_t>(value);
  }
};

/// For a type that has no struct above, so that it fails its first test and is not taken for
/// another.
struct UnknownCodes : UnsignedCodes<8> {
  WEFTLT_INLINE static float value(unsigned /*code*/) { return __builtin_nanf(""); }
};

/// Calls `visit(Codes{})` for a quantised type.
template <class Visitor>
WEFTLT_INLINE auto visitCodes(DataType type, Visitor&& visit) {
  switch (type) {
    case WEFTLT_R_8I: return visit(Int8Codes{});
    case WEFTLT_R_8U: return visit(UnsignedCodes<8>{});
    case WEFTLT_R_8F_E4M3: return visit(Fp8Codes<E4M3, 448>{});
    case WEFTLT_R_8F_E5M2: return visit(Fp8Codes<E5M2, 57344>{});
    case WEFTLT_R_4I: return visit(Int4Codes{});
    case WEFTLT_R_4U: return visit(UnsignedCodes<4>{});
    case WEFTLT_R_4F_E2M1: return visit(E2M1Codes{});
    default: return visit(UnknownCodes{});
  }
}

/// The least scale of type T that is not below `wanted`, so that nothing clips. NaN if T has none.
template <class T>
WEFTLT_INLINE T scaleAtLeast(float wanted) {
  if constexpr (std::is_same_v<T, float>) {
    return wanted;
  } else if constexpr (std::is_same_v<T, UE8M0>) {
    const auto bits = bitCast<std::uint32_t>(wanted);
    const std::uint32_t exponent = bits <= 0x400000U ? 0 : (bits + 0x7FFFFFU) >> 23;
    return {static_cast<std::uint8_t>(exponent < 255 ? exponent : 255)};
  } else {
    T scale = narrow<T>(wanted);
    if (widen(scale) < wanted) ++scale.bits;
    return widen(scale) != __builtin_huge_valf() ? scale : narrow<T>(__builtin_nanf(""));
  }
}

}  // namespace weftlt
