#include "api/scales.h"

#include <bit>

#include "api/descriptors.h"
#include "api/names.h"

namespace weftlt::api {
namespace {

constexpr std::uint8_t kBlockShift = 7;

bool isGroupMode(weftLtMatmulMatrixScale_t mode) {
  return mode >= WEFTLT_MATMUL_MATRIX_SCALE_GROUP_PANELS;
}

}  // namespace

ScaleOperand::ScaleOperand(const weftLtScales_t& given, const Matrix& matrix, Index batches,
                           const char* name)
    : given_(given), name_(name) {
  requireOneOf(kScaleModes, given.mode, "the mode of the scales");
  require(given.zeroPoints == nullptr || (matrix.type == WEFTLT_R_4U && isGroupMode(given.mode)),
          name, " have zero points, which need a WEFTLT_R_4U matrix and a GROUP mode");
  require(isGroupMode(given.mode) || (given.groupSize == 0 && given.type == WEFTLT_R_32F), name,
          " have a type or a group size, which only the GROUP modes take; the mode is ",
          nameOf(kScaleModes, given.mode));
  view_.present = given.scales != nullptr || given.mode != WEFTLT_MATMUL_MATRIX_SCALE_SCALAR_32F;
  if (!view_.present) return;
  view_.zeros = given.zeroPoints;  // before the data, since they decide a plan's microkernel
  if (isGroupMode(given.mode)) readGroupFormat();

  const double most = static_cast<double>(matrix.outer + 128) *
                      static_cast<double>(ceilDiv(matrix.inner, kLeastGroup) + 4);
  require(most * static_cast<double>(batches + 1) * sizeof(float) <= kMaxTensorBytes, name,
          " are too large: the limit is 2^60 bytes");
  const Index one = layOut(matrix.outer, matrix.inner);
  const bool perBatch =
      given.mode == WEFTLT_MATMUL_MATRIX_SCALE_PER_BATCH_SCALAR_32F ||
      (given.mode != WEFTLT_MATMUL_MATRIX_SCALE_SCALAR_32F && !matrix.sharedByBatch());
  view_.batchStride = perBatch && batches > 1 ? one : 0;
  count_ = perBatch ? one * batches : one;
}

void ScaleOperand::readGroupFormat() {
  const DataType type = given_.type;
  require(type == WEFTLT_R_8F_UE8M0 || isSingle(type), name_, " are of type ",
          nameOf(kDataTypes, type), "; they must be f32, f16, bf16 or UE8M0");
  const auto size = static_cast<std::uint64_t>(given_.groupSize);
  require(size == 0 || (given_.groupSize >= kLeastGroup && std::has_single_bit(size)), name_,
          " have a group size of ", given_.groupSize,
          "; it must be a power of two from 32 up, or 0 for all of K");
  view_.type = type;
  if (size != 0) view_.depthShift = std::countr_zero(size);
}

/// Returns how many scales one matrix has, padding included.
Index ScaleOperand::layOut(Index lines, Index depth) {
  const auto groups = [&] {
    return view_.depthShift == Scales::kAll ? 1 : ceilDiv(depth, view_.groupDepth());
  };
  const auto strided = [&](Index lineStride, Index groupStride) {
    view_.lineStride = lineStride;
    view_.panelStride = kPanelRows * lineStride;
    view_.groupStride = groupStride;
    return lines * groups();
  };
  view_.lineShift = 0;
  switch (given_.mode) {
    case WEFTLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0:
      view_.type = WEFTLT_R_8F_UE8M0;
      view_.depthShift = 5;
      view_.tiled = true;
      view_.panelStride = 128 * roundUp(groups(), 4);
      return ceilDiv(lines, 128) * view_.panelStride;
    case WEFTLT_MATMUL_MATRIX_SCALE_BLK128x128_32F:
      view_.lineShift = view_.depthShift = kBlockShift;
      strided(roundUp(groups(), 4), 1);
      return ceilDiv(lines, 128) * view_.lineStride;
    case WEFTLT_MATMUL_MATRIX_SCALE_GROUP_PANELS:
      strided(1, kPanelRows);
      view_.panelStride = kPanelRows * groups();
      return roundUp(lines, kPanelRows) * groups();
    case WEFTLT_MATMUL_MATRIX_SCALE_GROUP_BY_LINE: return strided(groups(), 1);
    case WEFTLT_MATMUL_MATRIX_SCALE_VEC128_32F: view_.depthShift = kBlockShift; [[fallthrough]];
    case WEFTLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F:
    case WEFTLT_MATMUL_MATRIX_SCALE_GROUP_BY_GROUP: return strided(1, lines);
    default: view_.lineShift = Scales::kAll; return 1;
  }
}

bool ScaleOperand::applyAlongK() const {
  return view_.depthShift != Scales::kAll || view_.type == WEFTLT_R_8F_UE8M0 ||
         given_.zeroPoints != nullptr;
}

void ScaleOperand::attach() {
  if (!view_.present) return;
  require(given_.scales != nullptr, name_, " are in the mode ", nameOf(kScaleModes, given_.mode),
          ", but their pointer is NULL");
  view_.data = checkedAddress(given_.scales, view_.type, "the pointer to the scales");
}

void ScaleOperand::requireApartFrom(const Tensor& other) const {
  const Tensor scales = tensorOf(Matrix::dense(view_.data, view_.type, 1, count_), 1, name_);
  const Tensor zeros =
      tensorOf(Matrix::dense(view_.zeros, WEFTLT_R_8U, 1, count_), 1, "the zero points");
  requireApart(other, scales);
  requireApart(other, zeros);
  requireApart(zeros, scales);
}

}  // namespace weftlt::api
