// A Problem in cuBLASLt's terms.
#pragma once

#include "core/kernel.h"
#include "cuda/cublaslt_library.h"

namespace weftlt::cuda {

/// Whether cuBLASLt alone gives what weftLt promises. It has no gates, its ReLU drops NaN, and its
/// GELU makes NaN of minus infinity, so no activation is left to it.
bool needsNoFinish(const Context& context, const Problem& problem);

class CublasLtCall {
 public:
  /// The problem must need no finish. Nothing is allocated.
  CublasLtCall(const CublasLt& library, cublasLtHandle_t handle, const Problem& problem);

  /// Asks cuBLASLt's heuristic for its choice of this rank, or the last that it has. Returns
  /// whether it has any.
  bool choose(int rank);

  /// Returns false, with nothing launched, if cuBLASLt does not support the call after all.
  bool run(const Launch& launch);

 private:
  void describeScales();
  void describe(cublasLtMatrixLayoutOpaque_t& layout, const Matrix& matrix) const;

  template <class T>
  void set(cublasLtMatmulDescAttributes_t attribute, T value);

  const CublasLt& library_;
  cublasLtHandle_t handle_;
  Problem problem_;
  cublasLtMatmulDescOpaque_t desc_{};
  cublasLtMatrixLayoutOpaque_t a_{}, b_{}, c_{}, d_{};
  cublasLtMatmulAlgo_t algo_{};
};

}  // namespace weftlt::cuda
