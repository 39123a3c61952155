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

/// 0 for a value that is no data type.
WEFTLT_INLINE constexpr Index elementBytes(DataType type) {
  switch (type) {
    case WEFTLT_R_64F: return 8;
    case WEFTLT_R_32F: return 4;
    case WEFTLT_R_16F:
    case WEFTLT_R_16BF: return 2;
    case WEFTLT_R_8I:
    case WEFTLT_R_8U:
    case WEFTLT_R_8F_E4M3:
    case WEFTLT_R_8F_E5M2: return 1;
  }
  return 0;
}

/// Whether the library computes in this type. The others it can only copy.
WEFTLT_INLINE constexpr bool isArithmetic(DataType type) {
  return type == WEFTLT_R_64F || type == WEFTLT_R_32F || type == WEFTLT_R_16F ||
         type == WEFTLT_R_16BF;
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

/// Calls `visit(T{})`, where T is any arithmetic element type.
template <class Visitor>
WEFTLT_INLINE auto visitArithmetic(DataType type, Visitor&& visit) {
  return type == WEFTLT_R_64F ? visitElement<double>(type, visit)
                              : visitElement<float>(type, visit);
}

}  // namespace weftlt
