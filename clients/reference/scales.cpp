#include "reference/scales.h"

#include <algorithm>
#include <cstddef>

#include "reference/number.h"

namespace weftlt::reference {
namespace {

std::int64_t parts(std::int64_t total, std::int64_t size) { return (total + size - 1) / size; }

}  // namespace

weftLtDataType_t ScaleView::type() const {
  if (given.mode >= WEFTLT_MATMUL_MATRIX_SCALE_GROUP_PANELS) return given.type;
  return given.mode == WEFTLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0 ? WEFTLT_R_8F_UE8M0 : WEFTLT_R_32F;
}

std::int64_t ScaleView::groupSize() const {
  switch (given.mode) {
    case WEFTLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0: return 32;
    case WEFTLT_MATMUL_MATRIX_SCALE_VEC128_32F:
    case WEFTLT_MATMUL_MATRIX_SCALE_BLK128x128_32F: return 128;
    default:
      const bool grouped =
          given.mode >= WEFTLT_MATMUL_MATRIX_SCALE_GROUP_PANELS && given.groupSize > 0;
      return grouped ? given.groupSize : std::max<std::int64_t>(depth, 1);
  }
}

std::int64_t ScaleView::countOfOne() const {
  const std::int64_t groups = parts(depth, groupSize());
  switch (given.mode) {
    case WEFTLT_MATMUL_MATRIX_SCALE_SCALAR_32F:
    case WEFTLT_MATMUL_MATRIX_SCALE_PER_BATCH_SCALAR_32F: return 1;
    case WEFTLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0: return parts(lines, 128) * parts(groups, 4) * 512;
    case WEFTLT_MATMUL_MATRIX_SCALE_BLK128x128_32F: return parts(lines, 128) * parts(groups, 4) * 4;
    case WEFTLT_MATMUL_MATRIX_SCALE_GROUP_PANELS: return parts(lines, 16) * groups * 16;
    default: return lines * groups;
  }
}

bool ScaleView::hasSetPerBatch() const {
  return given.mode == WEFTLT_MATMUL_MATRIX_SCALE_PER_BATCH_SCALAR_32F ||
         (given.mode != WEFTLT_MATMUL_MATRIX_SCALE_SCALAR_32F && !sharedMatrix);
}

std::int64_t ScaleView::count() const { return countOfOne() * (hasSetPerBatch() ? batches : 1); }

std::int64_t ScaleView::indexOf(std::int64_t line, std::int64_t k, std::int64_t batch) const {
  const std::int64_t groups = parts(depth, groupSize());
  const std::int64_t group = k / groupSize();
  const std::int64_t set = hasSetPerBatch() ? batch * countOfOne() : 0;
  switch (given.mode) {
    case WEFTLT_MATMUL_MATRIX_SCALE_SCALAR_32F:
    case WEFTLT_MATMUL_MATRIX_SCALE_PER_BATCH_SCALAR_32F: return set;
    case WEFTLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0:
      return set + (line / 128 * parts(groups, 4) + group / 4) * 512 + line % 32 * 16 +
             line % 128 / 32 * 4 + group % 4;
    case WEFTLT_MATMUL_MATRIX_SCALE_BLK128x128_32F:
      return set + line / 128 * parts(groups, 4) * 4 + group;
    case WEFTLT_MATMUL_MATRIX_SCALE_GROUP_PANELS:
      return set + (line / 16 * groups + group) * 16 + line % 16;
    case WEFTLT_MATMUL_MATRIX_SCALE_GROUP_BY_LINE: return set + line * groups + group;
    default: return set + group * lines + line;
  }
}

double ScaleView::scale(std::int64_t line, std::int64_t k, std::int64_t batch) const {
  if (given.scales == nullptr) return 1;
  return decode(type(), static_cast<const std::byte*>(given.scales) +
                            indexOf(line, k, batch) * sizeOf(type()));
}

double ScaleView::zero(std::int64_t line, std::int64_t k, std::int64_t batch) const {
  return given.zeroPoints != nullptr ? given.zeroPoints[indexOf(line, k, batch)] : 0;
}

}  // namespace weftlt::reference
