// What a call means to cuBLASLt. Its numbers are weftLt's, so only its defaults need translating.
#pragma once

#define WEFTLT_COMPAT_STANDALONE
#include <weftlt/compat/cublasLt.h>

#include "compat/groups.h"
#include "compat/matmul.h"

namespace weftlt::compat::cublas {

/// Emulation is never used, since the real type is at least as precise.
struct Emulation {
  Header header{0x4D454357};
  std::int32_t strategy = 0;
  std::int32_t specialValues = 0xFFFF;
  std::int32_t mantissaControl = 0;
  std::int32_t maxMantissaBits = 0;
  std::int32_t mantissaBitOffset = 0;
  std::int32_t* mantissaBits = nullptr;
};

inline constexpr const char* kEmulationName = "the emulation descriptor";

template <class Body>
cublasStatus_t guarded(const char* function, const Body& body) noexcept {
  return static_cast<cublasStatus_t>(api::guarded(function, body));
}

inline Desc newDesc(cublasComputeType_t computeType, cudaDataType_t scaleType) {
  return {.computeType = computeType, .scaleType = scaleType, .fillMode = CUBLAS_FILL_MODE_FULL};
}

std::int32_t withoutEmulation(std::int32_t computeType);

/// The call with cuBLASLt's defaults filled in, unless it asks for what weftLt does not do.
Call translate(Call call);

}  // namespace weftlt::compat::cublas
