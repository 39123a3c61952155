// The element types, and the step from a run-time type to a C++ one.
#pragma once

#include <weftlt/weftlt.h>

#include <cstdint>

#include "numeric/integer.h"

namespace weftlt {

using DataType = weftLtDataType_t;

struct Half {
  std::uint16_t bits;
};

struct BFloat16 {
  std::uint16_t bits;
};

struct E4M3 {
  std::uint8_t bits;
};

struct E5M2 {
  std::uint8_t bits;
};

struct UE8M0 {
  std::uint8_t bits;
};

/// Whether it is one of format/blocks.h.
WEFTLT_INLINE constexpr bool isBlockType(DataType type) { return type >= WEFTLT_GGUF_TYPES; }

WEFTLT_INLINE constexpr bool isLossless(DataType type) { return type == WEFTLT_R_16BF_LOSSLESS; }

/// Whether its sizes count whole blocks.
WEFTLT_INLINE constexpr bool liesInBlocks(DataType type) {
  return isBlockType(type) || isLossless(type);
}

/// The type in which the CPU's microkernels meet it.
WEFTLT_INLINE constexpr DataType expandedType(DataType type) {
  return isLossless(type) ? WEFTLT_R_16BF : type;
}

WEFTLT_INLINE constexpr bool isNibble(DataType type) {
  return type == WEFTLT_R_4I || type == WEFTLT_R_4U || type == WEFTLT_R_4F_E2M1;
}

/// 0 for a type whose elements are not whole bytes.
WEFTLT_INLINE constexpr Index elementBytes(DataType type) {
  switch (type) {
    case WEFTLT_R_64F: return 8;
    case WEFTLT_R_32F:
    case WEFTLT_R_32I: return 4;
    case WEFTLT_R_16F:
    case WEFTLT_R_16BF: return 2;
    case WEFTLT_R_8I:
    case WEFTLT_R_8U:
    case WEFTLT_R_8F_E4M3:
    case WEFTLT_R_8F_E5M2:
    case WEFTLT_R_8F_UE8M0: return 1;
    default: return 0;
  }
}

/// The whole bytes in `count` elements.
WEFTLT_INLINE constexpr Index byteCount(DataType type, Index count) {
  return isNibble(type) ? count >> 1 : count * elementBytes(type);
}

WEFTLT_INLINE constexpr bool isFp8(DataType type) {
  return type == WEFTLT_R_8F_E4M3 || type == WEFTLT_R_8F_E5M2;
}

WEFTLT_INLINE constexpr bool isIntegerByte(DataType type) {
  return type == WEFTLT_R_8I || type == WEFTLT_R_8U;
}

/// Whether the elements are 8-bit or 4-bit codes, which usually come with scales.
WEFTLT_INLINE constexpr bool isQuantised(DataType type) {
  return isFp8(type) || isIntegerByte(type) || isNibble(type);
}

/// Whether elementwise operations take this type.
WEFTLT_INLINE constexpr bool isArithmetic(DataType type) {
  return type == WEFTLT_R_64F || type == WEFTLT_R_32F || type == WEFTLT_R_16F ||
         type == WEFTLT_R_16BF;
}

/// Whether it is one of the three floating types that f32 holds exactly and computes for.
WEFTLT_INLINE constexpr bool isSingle(DataType type) {
  return isArithmetic(type) && type != WEFTLT_R_64F;
}

/// Calls `visit(T{})`, where T is an element type that goes with sums in `Real`.
template <class Real, class Visitor>
WEFTLT_INLINE auto visitElement(DataType type, Visitor&& visit) {
  if constexpr (sizeof(Real) == sizeof(double)) {
    return visit(double{});
  } else {
    if (type == WEFTLT_R_16F) return visit(Half{});
    if (type == WEFTLT_R_16BF) return visit(BFloat16{});
    return visit(float{});
  }
}

/// As visitElement, with the further types that a matmul's C and D may have. A double holds any
/// int32 exactly.
template <class Real, class Visitor>
WEFTLT_INLINE auto visitStored(DataType type, Visitor&& visit) {
  if constexpr (sizeof(Real) == sizeof(double)) {
    if (type == WEFTLT_R_32I) return visit(std::int32_t{});
  } else if (elementBytes(type) == 1) {
    if (type == WEFTLT_R_8F_E4M3) return visit(E4M3{});
    if (type == WEFTLT_R_8F_E5M2) return visit(E5M2{});
    return visit(std::int8_t{});
  }
  return visitElement<Real>(type, visit);
}

/// Calls `visit(T{})`, where T is a type that scales may have.
template <class Visitor>
WEFTLT_INLINE auto visitScale(DataType type, Visitor&& visit) {
  return type == WEFTLT_R_8F_UE8M0 ? visit(UE8M0{}) : visitElement<float>(type, visit);
}

/// Calls `visit(T{})`, where T is any arithmetic element type.
template <class Visitor>
WEFTLT_INLINE auto visitArithmetic(DataType type, Visitor&& visit) {
  return type == WEFTLT_R_64F ? visitElement<double>(type, visit)
                              : visitElement<float>(type, visit);
}

}  // namespace weftlt
