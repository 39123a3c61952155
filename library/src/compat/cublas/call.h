// What a call means to cuBLASLt. Its numbers are weftLt's, so only its defaults and its groups need
// translating.
#pragma once

#define WEFTLT_COMPAT_STANDALONE
#include <weftlt/compat/cublasLt.h>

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

inline bool isGrouped(const Call& call) { return call.d.batchMode == CUBLASLT_BATCH_MODE_GROUPED; }

std::int32_t withoutEmulation(std::int32_t computeType);

/// The call with cuBLASLt's defaults filled in, unless it asks for what weftLt does not do.
Call translate(Call call);

/// What the heuristic can know of a call. The sizes of groups may change before it runs.
Call foreseen(weftLtHandle_t handle, const Call& call);

/// One call for each group of a grouped one.
std::vector<Call> groupsOf(weftLtHandle_t handle, const Call& call);

}  // namespace weftlt::compat::cublas
