// cuBLASLt's algos, which stand for weftLt's kernels.
#pragma once

#include "compat/cublas/call.h"

namespace weftlt::compat::cublas {

/// Only the defaults name one of weftLt's kernels, so that a search finds each kernel once.
int kernelOf(const cublasLtMatmulAlgo_t* opaque);

}  // namespace weftlt::compat::cublas
