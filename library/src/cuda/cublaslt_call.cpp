#include "cuda/cublaslt_call.h"

#include <algorithm>
#include <array>
#include <cstdint>

namespace weftlt::cuda {
namespace {

constexpr int kMostRanks = 3;

/// A matrix whose lines are contiguous has them as its columns. Any other has them as its rows.
bool linesAreColumns(const Matrix& matrix) {
  return matrix.innerStride == 1 && matrix.outerStride >= matrix.inner;
}

std::uint32_t alignmentOf(const Matrix& matrix) {
  const auto bits = reinterpret_cast<std::uintptr_t>(matrix.data) |
                    matrix.batchStride * elementBytes(matrix.type) | 256U;
  return static_cast<std::uint32_t>(bits & (0 - bits));
}

}  // namespace

bool needsNoFinish(const Problem& problem) {
  const Matrix& d = problem.d;
  const auto likeD = [&](const Matrix& matrix) {
    return matrix.type == d.type && matrix.innerStride == 1;
  };
  // Some of its algos add the bias to a D that is already rounded, and they fault on a poorly
  // aligned one.
  const bool biasSuits = likeD(problem.bias) && d.type == problem.weight.type &&
                         elementBytes(d.type) > 2 && alignmentOf(problem.bias) >= kPieceBytes;
  const bool scalesSuit =
      problem.deviceAlpha == nullptr && problem.cScale == nullptr &&
      std::ranges::count(problem.factors, nullptr, &Matrix::data) == kFactorCount;
  return problem.activation.kind == ActivationKind::none && problem.composed == nullptr &&
         scalesSuit && linesAreColumns(d) &&
         ((d.type == problem.weight.type && !isFp8(d.type)) || d.type == WEFTLT_R_32F) &&
         (problem.c.data == nullptr || (likeD(problem.c) && linesAreColumns(problem.c))) &&
         (problem.bias.data == nullptr || biasSuits);
}

CublasLtCall::CublasLtCall(const CublasLt& library, cublasLtHandle_t handle, const Problem& problem)
    : library_(library), handle_(handle), problem_(problem) {
  if (problem_.c.data == nullptr) problem_.c = problem.d;  // beta is 0
  const bool inDouble = problem.d.type == WEFTLT_R_64F;
  library.check(library.cublasLtMatmulDescInit_internal(
      &desc_, sizeof desc_, inDouble ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F,
      inDouble ? CUDA_R_64F : CUDA_R_32F));
  set(CUBLASLT_MATMUL_DESC_TRANSA, linesAreColumns(problem.weight) ? CUBLAS_OP_T : CUBLAS_OP_N);
  set(CUBLASLT_MATMUL_DESC_TRANSB, linesAreColumns(problem.tokens) ? CUBLAS_OP_N : CUBLAS_OP_T);
  if (problem.multiprocessorTarget > 0)
    set(CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET, problem.multiprocessorTarget);
  if (problem.bias.data != nullptr) {
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, problem.bias.data);
    set(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, problem.bias.batchStride);
  }
  describe(a_, problem_.weight);
  describe(b_, problem_.tokens);
  describe(c_, problem_.c);
  describe(d_, problem_.d);
}

template <class T>
void CublasLtCall::set(cublasLtMatmulDescAttributes_t attribute, T value) {
  library_.check(library_.cublasLtMatmulDescSetAttribute(&desc_, attribute, &value, sizeof value));
}

void CublasLtCall::describe(cublasLtMatrixLayoutOpaque_t& layout, const Matrix& matrix) const {
  const Matrix columns = linesAreColumns(matrix) ? matrix : matrix.transposed();
  const auto batches = static_cast<std::int32_t>(problem_.batches);
  library_.check(library_.cublasLtMatrixLayoutInit_internal(
      &layout, sizeof layout, static_cast<cudaDataType>(matrix.type), columns.inner, columns.outer,
      columns.outerStride));
  library_.check(library_.cublasLtMatrixLayoutSetAttribute(
      &layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batches, sizeof batches));
  library_.check(library_.cublasLtMatrixLayoutSetAttribute(
      &layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &matrix.batchStride,
      sizeof matrix.batchStride));
}

bool CublasLtCall::choose(int rank) {
  cublasLtMatmulPreferenceOpaque_t preference;
  library_.check(library_.cublasLtMatmulPreferenceInit_internal(&preference, sizeof preference));
  const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    library_.check(library_.cublasLtMatmulPreferenceSetAttribute(&preference, attribute, &value,
                                                                 sizeof value));
  };
  prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, problem_.workspaceBytes);
  // The other schemes round the parts of a split sum to D's type.
  prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignmentOf(problem_.weight));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignmentOf(problem_.tokens));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignmentOf(problem_.c));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignmentOf(problem_.d));

  std::array<cublasLtMatmulHeuristicResult_t, kMostRanks> results{};
  int count = 0;
  const cublasStatus_t status = library_.cublasLtMatmulAlgoGetHeuristic(
      handle_, &desc_, &a_, &b_, &c_, &d_, &preference, std::min(rank + 1, kMostRanks),
      results.data(), &count);
  if (status != CUBLAS_STATUS_SUCCESS || count == 0) return false;
  algo_ = results[count - 1].algo;
  return true;
}

void CublasLtCall::run(const Launch& launch) {
  const auto call = [&](auto alpha, auto beta) {
    library_.check(library_.cublasLtMatmul(handle_, &desc_, &alpha, problem_.weight.data, &a_,
                                           problem_.tokens.data, &b_, &beta, problem_.c.data, &c_,
                                           problem_.d.data, &d_, &algo_, launch.workspace,
                                           problem_.workspaceBytes, launch.stream));
  };
  if (problem_.d.type == WEFTLT_R_64F) return call(problem_.alpha, problem_.beta);
  call(static_cast<float>(problem_.alpha), static_cast<float>(problem_.beta));
}

}  // namespace weftlt::cuda
