// hipBLASLt's element types, for code on the host.
#pragma once

// hipBLASLt's header brings these, and programs rely on that.
#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "hipblaslt.h"

namespace weftlt {  // in two steps, for C++11
namespace hip {

template <int kType, class Bits>
struct SmallFloat {
  Bits data;

  SmallFloat() = default;
  explicit SmallFloat(double value)
      : data(static_cast<Bits>(weftLtHipblasEncode(kType, static_cast<float>(value)))) {}
  operator float() const { return weftLtHipblasDecode(kType, data); }
};

}  // namespace hip
}  // namespace weftlt

using hipblaslt_f8 = weftlt::hip::SmallFloat<WEFTLT_R_8F_E4M3, uint8_t>;
using hipblaslt_bf8 = weftlt::hip::SmallFloat<WEFTLT_R_8F_E5M2, uint8_t>;
using hipblaslt_f8_fnuz = weftlt::hip::SmallFloat<1000, uint8_t>;
using hipblaslt_bf8_fnuz = weftlt::hip::SmallFloat<1001, uint8_t>;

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
