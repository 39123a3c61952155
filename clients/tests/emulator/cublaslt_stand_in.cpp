// cuBLASLt for the emulator. Descriptors are the real library's, which makes them with no GPU. The
// three functions that need one are here: they read the descriptors back, and compute what those
// say.
#include <cublasLt.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "emulator/block.h"
#include "emulator/cublaslt_calls.h"
#include "emulator/runtime.h"
#include "reference/scales.h"
#include "reference/shape.h"

namespace {

using weftlt::emulator::CublasLtCalls;
using weftlt::emulator::require;
using weftlt::reference::ScaleView;
using weftlt::reference::Shape;
using weftlt::reference::View;

CublasLtCalls calls;

template <class T, class Object, class Attribute>
T readBack(cublasStatus_t (*get)(Object, Attribute, void*, size_t, size_t*), Object object,
           Attribute attribute) {
  T value{};
  size_t written = 0;
  require(get(object, attribute, static_cast<void*>(&value), sizeof value, &written) ==
              CUBLAS_STATUS_SUCCESS,
          "cuBLASLt cannot read an attribute back");
  return value;
}

template <class T>
T get(cublasLtMatmulDesc_t desc, cublasLtMatmulDescAttributes_t attribute) {
  return readBack<T>(cublasLtMatmulDescGetAttribute, desc, attribute);
}

View viewOf(cublasLtMatrixLayout_t layout, const void* data) {
  const auto read = [&]<class T>(T& field, cublasLtMatrixLayoutAttribute_t attribute) {
    field = readBack<T>(cublasLtMatrixLayoutGetAttribute, layout, attribute);
  };
  Shape shape;
  read(shape.type, CUBLASLT_MATRIX_LAYOUT_TYPE);
  read(shape.rows, CUBLASLT_MATRIX_LAYOUT_ROWS);
  read(shape.cols, CUBLASLT_MATRIX_LAYOUT_COLS);
  read(shape.ld, CUBLASLT_MATRIX_LAYOUT_LD);
  read(shape.order, CUBLASLT_MATRIX_LAYOUT_ORDER);
  read(shape.batches, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
  read(shape.batchStride, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
  require(shape.order == WEFTLT_ORDER_COL && (shape.ld >= shape.rows || shape.ld == 0),
          "a cuBLASLt layout is invalid");
  return {shape, static_cast<std::byte*>(const_cast<void*>(data))};
}

/// The rows of op(A), or the columns of op(B).
std::vector<std::vector<double>> linesOf(const View& matrix, const ScaleView& scales,
                                         bool areColumns, std::int64_t batch) {
  std::vector lines(areColumns ? matrix.shape.cols : matrix.shape.rows,
                    std::vector<double>(areColumns ? matrix.shape.rows : matrix.shape.cols));
  for (std::int64_t col = 0; col < matrix.shape.cols; ++col) {
    for (std::int64_t row = 0; row < matrix.shape.rows; ++row) {
      const auto [line, k] = areColumns ? std::pair(col, row) : std::pair(row, col);
      lines[line][k] = matrix.get(row, col, batch) * scales.scale(line, k);
    }
  }
  return lines;
}

ScaleView scalesOf(cublasLtMatmulDesc_t desc, cublasLtMatmulDescAttributes_t pointer,
                   cublasLtMatmulDescAttributes_t mode, const Shape& shape, bool areColumns) {
  weftLtScales_t given{};
  given.mode = get<weftLtMatmulMatrixScale_t>(desc, mode);
  given.scales = get<void*>(desc, pointer);
  return {given, areColumns ? shape.cols : shape.rows, areColumns ? shape.rows : shape.cols};
}

struct Matmul {
  View a, b, c, d;
  bool transA, transB;
  double alpha, beta;
  ScaleView scalesA = {}, scalesB = {};

  void operator()() const {
    for (std::int64_t batch = 0; batch < d.shape.batches; ++batch) {
      const auto rows = linesOf(a, scalesA, transA, batch);
      const auto cols = linesOf(b, scalesB, !transB, batch);
      require(std::ssize(rows) == d.shape.rows && std::ssize(cols) == d.shape.cols &&
                  rows[0].size() == cols[0].size(),
              "cuBLASLt's sizes disagree");
      for (std::int64_t i = 0; i < d.shape.rows * d.shape.cols; ++i) {
        const std::int64_t row = i % d.shape.rows;
        const std::int64_t col = i / d.shape.rows;
        double value =
            alpha * std::inner_product(rows[row].begin(), rows[row].end(), cols[col].begin(), 0.0);
        if (beta != 0) value += beta * c.get(row, col, batch);
        weftlt::reference::encode(d.shape.type, value, d.at(row, col, batch));
      }
    }
  }
};

}  // namespace

extern "C" CublasLtCalls* weftltCublasLtCalls() { return &calls; }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  *handle = reinterpret_cast<cublasLtHandle_t>(&calls);
  return CUBLAS_STATUS_SUCCESS;
}

/// Has no algo for operands that are aligned to two bytes only, as has been reported of the real
/// one.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t /*handle*/,
                                              cublasLtMatmulDesc_t /*desc*/,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int requested,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int* count) {
  const auto typeOf = [](cublasLtMatrixLayout_t layout) {
    return viewOf(layout, nullptr).shape.type;
  };
  const auto preferred = [&](cublasLtMatmulPreferenceAttributes_t attribute) {
    return readBack<std::uint32_t>(cublasLtMatmulPreferenceGetAttribute, preference, attribute);
  };
  const bool fp8 = weftlt::isFp8(typeOf(a)) && weftlt::isFp8(typeOf(b));
  require(typeOf(c) == typeOf(d) && (fp8 ? weftlt::isSingle(typeOf(d))
                                         : typeOf(a) == typeOf(b) && (typeOf(d) == typeOf(a) ||
                                                                      typeOf(d) == WEFTLT_R_32F)),
          "cuBLASLt has no such mix of types");
  require(preferred(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK) ==
              CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE,
          "cuBLASLt may round the parts of a sum");
  if (std::min({preferred(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES),
                preferred(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES),
                preferred(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES)}) < 4) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  *count = std::min(requested, 2);
  std::fill_n(results, *count, cublasLtMatmulHeuristicResult_t{});
  results[*count - 1].state = calls.stateOfLastAlgo;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t desc,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t aLayout,
                              const void* b, cublasLtMatrixLayout_t bLayout, const void* beta,
                              const void* c, cublasLtMatrixLayout_t cLayout, void* d,
                              cublasLtMatrixLayout_t dLayout, const cublasLtMatmulAlgo_t* /*algo*/,
                              void* workspace, size_t workspaceBytes, cudaStream_t stream) {
  const auto scaleType = get<weftLtDataType_t>(desc, CUBLASLT_MATMUL_DESC_SCALE_TYPE);
  Matmul matmul{viewOf(aLayout, a),
                viewOf(bLayout, b),
                viewOf(cLayout, c),
                viewOf(dLayout, d),
                get<int>(desc, CUBLASLT_MATMUL_DESC_TRANSA) == CUBLAS_OP_T,
                get<int>(desc, CUBLASLT_MATMUL_DESC_TRANSB) == CUBLAS_OP_T,
                weftlt::reference::decode(scaleType, alpha),
                weftlt::reference::decode(scaleType, beta)};
  matmul.scalesA = scalesOf(desc, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER,
                            CUBLASLT_MATMUL_DESC_A_SCALE_MODE, matmul.a.shape, matmul.transA);
  matmul.scalesB = scalesOf(desc, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER,
                            CUBLASLT_MATMUL_DESC_B_SCALE_MODE, matmul.b.shape, !matmul.transB);
  require(get<int>(desc, CUBLASLT_MATMUL_DESC_EPILOGUE) == CUBLASLT_EPILOGUE_DEFAULT,
          "cuBLASLt's epilogues are not modelled");
  require(reinterpret_cast<std::uintptr_t>(workspace) % 256 == 0,
          "cuBLASLt's workspace is misaligned");

  ++calls.count;
  calls.computeType =
      static_cast<cublasComputeType_t>(get<int>(desc, CUBLASLT_MATMUL_DESC_COMPUTE_TYPE));
  calls.fastAccumulation = get<std::int8_t>(desc, CUBLASLT_MATMUL_DESC_FAST_ACCUM) != 0;
  calls.output = d;
  const cudaError_t error = weftlt::emulator::enqueue(stream, [=] {
    matmul();
    // The real one may write anywhere in its workspace. Here the two ends stand for all of it.
    const size_t edge = std::min<size_t>(workspaceBytes, 4096);
    std::fill_n(static_cast<char*>(workspace), edge, -1);
    std::fill_n(static_cast<char*>(workspace) + workspaceBytes - edge, edge, -1);
  });
  return error == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
