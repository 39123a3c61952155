#include "cuda/cublaslt_call.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

namespace weftlt::cuda {
namespace {

constexpr int kMostRanks = 3;

/// A matrix whose lines are contiguous has them as its columns. Any other has them as its rows.
bool linesAreColumns(const Matrix& matrix) {
  return matrix.innerStride == 1 && (matrix.outerStride >= matrix.inner || matrix.outerStride == 0);
}

std::uint32_t alignmentOf(const Matrix& matrix) {
  const auto bits = reinterpret_cast<std::uintptr_t>(matrix.data) |
                    matrix.batchStride * elementBytes(matrix.type) | 256U;
  return static_cast<std::uint32_t>(bits & (0 - bits));
}

/// cuBLASLt has the reduced compute types only for f32. Ours for f16 sum in f32, unlike its own.
cublasComputeType_t computeTypeOf(const Problem& problem) {
  const auto given = static_cast<cublasComputeType_t>(problem.computeType);
  const bool reduced = given == CUBLAS_COMPUTE_32F_FAST_16F ||
                       given == CUBLAS_COMPUTE_32F_FAST_16BF ||
                       given == CUBLAS_COMPUTE_32F_FAST_TF32;
  if (problem.weight.type == WEFTLT_R_64F || (reduced && problem.weight.type == WEFTLT_R_32F))
    return given;
  return problem.pedantic ? CUBLAS_COMPUTE_32F_PEDANTIC : CUBLAS_COMPUTE_32F;
}

/// One operand's scales as cuBLASLt has them, whose modes have the same numbers as ours.
struct ScaleArgument {
  weftLtMatmulMatrixScale_t mode = WEFTLT_MATMUL_MATRIX_SCALE_SCALAR_32F;
  const void* data = nullptr;
};

std::optional<ScaleArgument> scaleArgument(const Problem& problem, Factor which) {
  const Matrix& factor = problem.factors[which];
  const Scales& scales = which == kWeightScale ? problem.weightScales : problem.tokenScales;
  if (!scales.present) {
    if (factor.data == nullptr) return ScaleArgument{};
    if (factor.type != WEFTLT_R_32F || factor.batchStride != 0) return std::nullopt;
    const bool one = factor.innerStride == 0 && factor.outerStride == 0;
    return ScaleArgument{
        one ? WEFTLT_MATMUL_MATRIX_SCALE_SCALAR_32F : WEFTLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F,
        factor.data};
  }
  if (scales.tiled) return ScaleArgument{WEFTLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0, scales.data};
  if (scales.lineShift > 0)
    return ScaleArgument{WEFTLT_MATMUL_MATRIX_SCALE_BLK128x128_32F, scales.data};
  const Index lines = which == kWeightScale ? problem.m() : problem.n();
  if (scales.groupDepth() == 128 && scales.type == WEFTLT_R_32F && scales.lineStride == 1 &&
      scales.panelStride == kPanelRows && scales.groupStride == lines)
    return ScaleArgument{WEFTLT_MATMUL_MATRIX_SCALE_VEC128_32F, scales.data};
  return std::nullopt;
}

/// It scales only FP8, and each GPU has its own modes.
bool hasItsScales(const Context& context, const Problem& problem) {
  const auto a = scaleArgument(problem, kWeightScale), b = scaleArgument(problem, kTokenScale);
  if (!a || !b) return false;
  const auto both = [&](weftLtMatmulMatrixScale_t mode) {
    return a->mode == mode && b->mode == mode;
  };
  if (both(WEFTLT_MATMUL_MATRIX_SCALE_SCALAR_32F))
    return isFp8(problem.weight.type) || (a->data == nullptr && b->data == nullptr);
  if (CUBLAS_VERSION < 120900 || !isFp8(problem.weight.type) || problem.batches > 1) return false;
  if (context.computeCapability != 90)
    return context.computeCapability >= 100 && both(WEFTLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0);
  const auto inBlocks = [](const ScaleArgument& scales) {
    return scales.mode == WEFTLT_MATMUL_MATRIX_SCALE_VEC128_32F ||
           scales.mode == WEFTLT_MATMUL_MATRIX_SCALE_BLK128x128_32F;
  };
  return both(WEFTLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F) ||
         (inBlocks(*a) && inBlocks(*b) && !both(WEFTLT_MATMUL_MATRIX_SCALE_BLK128x128_32F));
}

}  // namespace

bool needsNoFinish(const Context& context, const Problem& problem) {
  const Matrix& d = problem.d;
  const auto likeD = [&](const Matrix& matrix) {
    return matrix.data == nullptr || (matrix.type == d.type && linesAreColumns(matrix));
  };
  const bool hasItsType = isFp8(problem.weight.type)
                              ? isSingle(d.type)
                              : d.type == problem.weight.type || d.type == WEFTLT_R_32F;
  return problem.activation.kind == ActivationKind::none && problem.composed == nullptr &&
         problem.deviceAlpha == nullptr && problem.deviceBeta == nullptr &&
         problem.cScale == nullptr && problem.factors[kRowAlpha].data == nullptr &&
         hasItsScales(context, problem) && hasItsType && linesAreColumns(d) && likeD(problem.c) &&
         likeD(problem.bias) && (problem.c.data == nullptr || problem.bias.data == nullptr);
}

CublasLtCall::CublasLtCall(const CublasLt& library, cublasLtHandle_t handle, const Problem& problem)
    : library_(library), handle_(handle), problem_(problem) {
  // Some algos add a bias to a D that is already rounded. None does that to a C, whose columns may
  // all be the same one.
  if (problem.bias.data != nullptr) {
    problem_.c = problem.bias;
    problem_.beta = 1;
  }
  if (problem_.c.data == nullptr) problem_.c = problem.d;  // beta is 0
  library.check(library.cublasLtMatmulDescInit_internal(
      &desc_, sizeof desc_, computeTypeOf(problem),
      problem.d.type == WEFTLT_R_64F ? CUDA_R_64F : CUDA_R_32F));
  set(CUBLASLT_MATMUL_DESC_TRANSA, linesAreColumns(problem.weight) ? CUBLAS_OP_T : CUBLAS_OP_N);
  set(CUBLASLT_MATMUL_DESC_TRANSB, linesAreColumns(problem.tokens) ? CUBLAS_OP_N : CUBLAS_OP_T);
  if (problem.multiprocessorTarget > 0)
    set(CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET, problem.multiprocessorTarget);
  if (isFp8(problem.weight.type)) describeScales();
  describe(a_, problem_.weight);
  describe(b_, problem_.tokens);
  describe(c_, problem_.c);
  describe(d_, problem_.d);
}

void CublasLtCall::describeScales() {
  const ScaleArgument a = scaleArgument(problem_, kWeightScale).value_or(ScaleArgument{});
  const ScaleArgument b = scaleArgument(problem_, kTokenScale).value_or(ScaleArgument{});
  set(CUBLASLT_MATMUL_DESC_FAST_ACCUM,
      static_cast<std::int8_t>(problem_.fastAccumulation && !problem_.scalesAlongK()));
  set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, a.data);
  set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, b.data);
#if CUBLAS_VERSION >= 120900
  set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, static_cast<std::int32_t>(a.mode));
  set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, static_cast<std::int32_t>(b.mode));
#endif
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
  if (status != CUBLAS_STATUS_SUCCESS) return false;
  while (count > 0 && results[count - 1].state != CUBLAS_STATUS_SUCCESS) --count;
  if (count > 0) algo_ = results[count - 1].algo;
  return count > 0;
}

bool CublasLtCall::run(const Launch& launch) {
  const auto call = [&](auto alpha, auto beta) {
    return library_.cublasLtMatmul(handle_, &desc_, &alpha, problem_.weight.data, &a_,
                                   problem_.tokens.data, &b_, &beta, problem_.c.data, &c_,
                                   problem_.d.data, &d_, &algo_, launch.workspace,
                                   problem_.workspaceBytes, launch.stream);
  };
  const cublasStatus_t status =
      problem_.d.type == WEFTLT_R_64F
          ? call(problem_.alpha, problem_.beta)
          : call(static_cast<float>(problem_.alpha), static_cast<float>(problem_.beta));
  if (status == CUBLAS_STATUS_NOT_SUPPORTED) return false;
  library_.check(status);
  return true;
}

}  // namespace weftlt::cuda
