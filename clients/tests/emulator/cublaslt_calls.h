// What a test can learn from the stand-in for cuBLASLt, and tell it.
#pragma once

#include <cublasLt.h>

namespace weftlt::emulator {

struct CublasLtCalls {
  int count = 0;
  /// Of the last matmul.
  cublasComputeType_t computeType = CUBLAS_COMPUTE_32F;
  bool fastAccumulation = false;
  const void* output = nullptr;

  /// Among those that the heuristic gives.
  cublasStatus_t stateOfLastAlgo = CUBLAS_STATUS_SUCCESS;
};

}  // namespace weftlt::emulator
