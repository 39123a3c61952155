// hipBLASLt's element types, for code on the host.
#pragma once

// hipBLASLt's header brings these, and programs rely on that.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <type_traits>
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

/// Codes that fill whole bytes, from the low bits up.
template <int kType, size_t kBits, size_t kCount, class Storage>
struct Packed {
  static constexpr size_t packed_size = kCount;  // NOLINT: hipBLASLt's name
  union {
    Storage data;
    Storage __x;  // NOLINT: HIP's name for it
  };

  Packed() = default;
  explicit Packed(float all) : data() {
    for (size_t index = 0; index < kCount; ++index) put(index, all);
  }
  template <class... Values, class = typename std::enable_if<sizeof...(Values) == kCount>::type>
  explicit Packed(Values... values) : data() {
    size_t index = 0;
    for (const float value : {static_cast<float>(values)...}) put(index++, value);
  }

  float castElement(size_t index) const {
    if (index >= kCount) return 0;
    const auto* bytes = reinterpret_cast<const uint8_t*>(&data);
    unsigned code = 0;
    for (size_t bit = 0, at = index * kBits; bit < kBits; ++bit, ++at)
      code |= (bytes[at / 8] >> at % 8 & 1U) << bit;
    return weftLtHipblasDecode(kType, code);
  }
  operator float() const { return castElement(0); }

 private:
  void put(size_t index, float value) {
    auto* bytes = reinterpret_cast<uint8_t*>(&data);
    const unsigned code = weftLtHipblasEncode(kType, value);
    for (size_t bit = 0, at = index * kBits; bit < kBits; ++bit, ++at)
      bytes[at / 8] |= static_cast<uint8_t>((code >> bit & 1U) << at % 8);
  }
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
using hipblaslt_f4x2 = weftlt::hip::Packed<HIP_R_4F_E2M1_EXT, 4, 2, uint8_t>;
using hipblaslt_f6x16 = weftlt::hip::Packed<HIP_R_6F_E2M3_EXT, 6, 16, std::array<uint8_t, 12>>;
using hipblaslt_bf6x16 = weftlt::hip::Packed<HIP_R_6F_E3M2_EXT, 6, 16, std::array<uint8_t, 12>>;
using hipblaslt_e5m3 = weftlt::hip::SmallFloat<HIP_R_8F_E5M3_EXT, uint8_t>;
using hipblaslt_e8 = weftlt::hip::Exponent;
#define HIPBLASLT_USE_FP4
#define HIPBLASLT_USE_FP6
#define HIPBLASLT_USE_BF6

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
