// hipBLASLt's element types, for code on the host.
#pragma once

// hipBLASLt's header brings these, and programs rely on that.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "hipblaslt.h"

namespace weftlt {  // in two steps, for C++11
namespace hip {

template <int kType, class Bits>
struct SmallFloat {
  union {
    Bits data;
    Bits __x;  // NOLINT: HIP's name for it, which hipBLASLt has used since 1.0
  };

  SmallFloat() = default;
  SmallFloat(double value)
      : data(static_cast<Bits>(weftLtHipblasEncode(kType, static_cast<float>(value)))) {}
  operator float() const { return weftLtHipblasDecode(kType, data); }
};

/// The first is in the low bits.
struct Fp4Pair {
  static constexpr size_t packed_size = 2;  // NOLINT: hipBLASLt's name
  uint8_t __x;                              // NOLINT: hipBLASLt's name

  Fp4Pair() = default;
  explicit Fp4Pair(float both) : Fp4Pair(both, both) {}
  explicit Fp4Pair(float first, float second)
      : __x(static_cast<uint8_t>(weftLtHipblasEncode(WEFTLT_R_4F_E2M1, first) |
                                 weftLtHipblasEncode(WEFTLT_R_4F_E2M1, second) << 4)) {}
  float castElement(size_t index) const {
    return index < packed_size ? weftLtHipblasDecode(WEFTLT_R_4F_E2M1, __x >> 4 * index & 15) : 0;
  }
  operator float() const { return castElement(0); }
};

/// A block's scale. It takes a float's exponent, with no rounding.
struct Exponent {
  uint8_t data;

  Exponent() = default;
  explicit Exponent(float value) : data(0) {
    uint32_t bits = 0;
    std::memcpy(&bits, &value, sizeof bits);
    data = static_cast<uint8_t>(bits >> 23);
  }
  operator float() const { return data != 255 ? std::ldexp(1.F, data - 127) : NAN; }
};

}  // namespace hip
}  // namespace weftlt

using hipblaslt_f8 = weftlt::hip::SmallFloat<WEFTLT_R_8F_E4M3, uint8_t>;
using hipblaslt_bf8 = weftlt::hip::SmallFloat<WEFTLT_R_8F_E5M2, uint8_t>;
using hipblaslt_f8_fnuz = weftlt::hip::SmallFloat<1000, uint8_t>;
using hipblaslt_bf8_fnuz = weftlt::hip::SmallFloat<1001, uint8_t>;
using hipblaslt_f4x2 = weftlt::hip::Fp4Pair;
using hipblaslt_e8 = weftlt::hip::Exponent;
#define HIPBLASLT_USE_FP4

#if defined(WEFTLT_COMPAT_HAS_HIP) && __has_include(<hip/hip_bfloat16.h>)
#include <hip/hip_bfloat16.h>
#else
using hip_bfloat16 = weftlt::hip::SmallFloat<WEFTLT_R_16BF, uint16_t>;
#endif

#if defined(ROCM_USE_FLOAT16) && defined(__FLT16_MANT_DIG__)
using hipblasLtHalf = _Float16;
#else
struct hipblasLtHalf {  // NOLINT(readability-identifier-naming)
  uint16_t data;
};
#endif

using hipblasLtBfloat16 = hip_bfloat16;
using hipblasLtFloat = float;
using hipblasLtInt8 = int8_t;
using hipblasLtInt32 = int32_t;
