// cuBLASLt, opened when a plain matmul first needs it. The library does not link to it.
#pragma once

#include <cublasLt.h>

namespace weftlt::cuda {

#define WEFTLT_CUBLASLT_FUNCTIONS(apply)                                                        \
  apply(cublasLtCreate) apply(cublasLtGetStatusName) apply(cublasLtMatrixLayoutInit_internal)   \
      apply(cublasLtMatrixLayoutSetAttribute) apply(cublasLtMatmulDescInit_internal)            \
          apply(cublasLtMatmulDescSetAttribute) apply(cublasLtMatmulPreferenceInit_internal)    \
              apply(cublasLtMatmulPreferenceSetAttribute) apply(cublasLtMatmulAlgoGetHeuristic) \
                  apply(cublasLtMatmul)

struct CublasLt {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a declared name.
#define WEFTLT_MEMBER(name) decltype(&::name) name = nullptr;
  WEFTLT_CUBLASLT_FUNCTIONS(WEFTLT_MEMBER)
#undef WEFTLT_MEMBER

  /// Null if it is not installed.
  static const CublasLt* get();

  /// The process's handle for the current GPU, whose index is given. Null if none can be made now.
  cublasLtHandle_t handle(int device) const;

  void check(cublasStatus_t status) const;
};

}  // namespace weftlt::cuda
