#include "cuda/tensor_maps.h"

#include <array>

#include "cuda/runtime.h"

namespace weftlt::cuda {
namespace {

constexpr int kRank = 4;

struct Axis {
  Index size = 1;
  Index strideBytes = 0;
  Index box = 1;
};

Axis batchAxis(const Matrix& matrix, Index batches) {
  return {matrix.batchStride != 0 ? batches : 1, matrix.bytesOf(matrix.batchStride)};
}

CUtensorMap encode(const char* name, void* data, CUtensorMapDataType type,
                   CUtensorMapSwizzle swizzle, const std::array<Axis, kRank>& axes) {
  std::array<cuuint64_t, kRank> sizes{}, strides{};
  std::array<cuuint32_t, kRank> box{}, steps{};
  Index spanned = 0;
  for (int i = 0; i < kRank; ++i) {
    // The stride of an axis of one is never followed, but must still be a valid one.
    const Index stride =
        i > 0 && axes[i].size == 1 ? roundUp(spanned, kPieceBytes) : axes[i].strideBytes;
    spanned = stride * axes[i].size;
    sizes[i] = axes[i].size;
    strides[i] = stride;
    box[i] = axes[i].box;
    steps[i] = 1;
  }
  CUtensorMap map;
  const CUresult result = WEFTLT_DRIVER(cuTensorMapEncodeTiled)(
      &map, type, kRank, data, sizes.data(), &strides[1], box.data(), steps.data(),
      CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
      CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (result != CUDA_SUCCESS)
    fail(WEFTLT_STATUS_EXECUTION_FAILED, "cuTensorMapEncodeTiled refused ", name, " with error ",
         result);
  return map;
}

}  // namespace

CUtensorMap makeWeightMap(const Problem& problem, Index panels, Index panelBytes) {
  const Matrix& weight = problem.weight;
  const Index wholePanel = weight.bytesOf(kPanelRows * weight.outerStride);
  const Index halves = problem.stacked() ? 2 : 1;
  const Index inHalf = ceilDiv(weight.outer, kPanelRows) / halves;
  return encode(
      "A", weight.data, CU_TENSOR_MAP_DATA_TYPE_UINT64, CU_TENSOR_MAP_SWIZZLE_NONE,
      {{{wholePanel / kWeightMapWordBytes, kWeightMapWordBytes, panelBytes / kWeightMapWordBytes},
        {halves, inHalf * wholePanel, halves},
        {inHalf, wholePanel, panels / halves},
        batchAxis(weight, problem.batches)}});
}

CUtensorMap makeTokenMap(const Problem& problem, Index tokens) {
  const Matrix& matrix = problem.tokens;
  return encode("B", matrix.data, CU_TENSOR_MAP_DATA_TYPE_UINT8, CU_TENSOR_MAP_SWIZZLE_128B,
                {{{matrix.bytesOf(matrix.inner), 1, 128},
                  {matrix.outer, matrix.bytesOf(matrix.outerStride), tokens},
                  batchAxis(matrix, problem.batches),
                  {}}});
}

}  // namespace weftlt::cuda
