#include "api/operand.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "api/names.h"

namespace weftlt::api {
namespace {

/// Leaves room to round any size or offset up without overflow.
constexpr std::uint64_t kMaxBytes = std::uint64_t{1} << 62;

weftLtOrder_t swizzledOrderFor(DataType type) {
  switch (elementBytes(type)) {
    case 1: return WEFTLT_ORDER_COL16_4R16;
    case 2: return WEFTLT_ORDER_COL16_4R8;
    case 4: return WEFTLT_ORDER_COL16_4R4;
    default: return WEFTLT_ORDER_COL16_4R2;
  }
}

/// a * b, or something above kMaxBytes if that is.
std::uint64_t cappedProduct(std::uint64_t a, std::uint64_t b) {
  std::uint64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? kMaxBytes + 1 : std::min(product, kMaxBytes + 1);
}

/// The addresses from a batch's first element to its last, and whether it has them all to itself.
struct Extent {
  std::uintptr_t begin;
  std::uintptr_t end;
  bool solid;
};

Extent extentOf(const Matrix& view, Index batches) {
  const Matrix matrix = view.withPadding();
  const Index one = matrix.offset(matrix.outer - 1, matrix.inner - 1) + 1;
  const Index lines = matrix.outerStride == 0 ? 1 : matrix.outer;
  const auto begin = reinterpret_cast<std::uintptr_t>(matrix.data);
  return {begin, begin + ((batches - 1) * matrix.batchStride + one) * elementBytes(matrix.type),
          one == lines * matrix.inner && matrix.batchStride <= one};
}

}  // namespace

Operand::Operand(const Layout& layout, const char* name) : layout_(layout), name_(name) {
  require(layout.rows <= kMaxBytes && layout.cols <= kMaxBytes, name, " is ", layout.rows, " x ",
          layout.cols, ", which is too large: the limit is 2^62 bytes");
  require(layout.batchCount >= 0, name, "'s batch count is ", layout.batchCount,
          "; it must not be negative");
  require(layout.batchCount <= 1 || layout.batchStride >= 0, name, "'s batch stride is ",
          layout.batchStride, "; it must not be negative");

  matrix_ = Matrix::dense(nullptr, layout.type, static_cast<Index>(layout.cols),
                          static_cast<Index>(layout.rows));
  if (layout.order == WEFTLT_ORDER_COL || layout.order == WEFTLT_ORDER_ROW) {
    viewAsPlain();
  } else {
    viewAsSwizzled();
  }
  matrix_.batchStride = layout.batchCount > 1 ? layout.batchStride : 0;
  measure();
}

void Operand::viewAsSwizzled() {
  const weftLtOrder_t order = swizzledOrderFor(layout_.type);
  if (layout_.order != order) {
    fail(WEFTLT_STATUS_INVALID_VALUE, name_, "'s order is ", nameOf(kOrders, layout_.order),
         ", but the swizzled order for ", nameOf(kDataTypes, layout_.type), " is ",
         nameOf(kOrders, order));
  }
  matrix_ = Matrix::packed(nullptr, layout_.type, cols(), rows());
}

void Operand::viewAsPlain() {
  const bool byColumns = layout_.order == WEFTLT_ORDER_COL;
  const Index least = byColumns ? rows() : cols();
  require(layout_.ld >= least, name_, "'s ld is ", layout_.ld, "; it must be at least its ", least,
          byColumns ? " rows" : " columns");
  matrix_.outerStride = byColumns ? layout_.ld : 1;
  matrix_.innerStride = byColumns ? 1 : layout_.ld;
}

void Operand::measure() {
  if (matrix_.empty() || batches() == 0) return;
  const std::uint64_t one = layout_.order == WEFTLT_ORDER_ROW
                                ? cappedProduct(rows(), matrix_.innerStride)
                                : cappedProduct(matrix_.withPadding().outer, matrix_.outerStride);
  bytes_ = cappedProduct(one + cappedProduct(batches() - 1, matrix_.batchStride),
                         elementBytes(layout_.type));
  require(bytes_ <= kMaxBytes, name_, " (", rows(), " x ", cols(), ", ld ", layout_.ld, ", ",
          batches(), " batches at a stride of ", matrix_.batchStride,
          ") is too large: its size overflows the limit of 2^62 bytes");

  const auto stride = static_cast<std::uint64_t>(matrix_.batchStride);
  require(!matrix_.swizzled || stride == 0 || stride >= one, name_, "'s batch stride is ", stride,
          "; in a swizzled order it must be 0, or at least the padded size, ", one);
}

void attach(Matrix& matrix, const void* data, const char* name) {
  require(data != nullptr, name, " is NULL");
  const Index alignment = elementBytes(matrix.type);
  require((reinterpret_cast<std::uintptr_t>(data) & (alignment - 1)) == 0, name, " is at ", data,
          "; its type needs an alignment of ", alignment, " bytes");
  matrix.data = static_cast<std::byte*>(const_cast<void*>(data));
}

void requireSameBatches(const Operand& a, const Operand& b) {
  require(a.batches() == b.batches(), a.name(), "'s batch count is ", a.batches(), ", but ",
          b.name(), "'s is ", b.batches(),
          "; they must be equal (a batch stride of 0 shares one matrix)");
}

void requireDistinctBatches(const Operand& output) {
  const Matrix& matrix = output.matrix();
  if (output.batches() <= 1 || matrix.empty() || (matrix.swizzled && matrix.batchStride > 0))
    return;

  // Each axis must step over all that the finer ones span.
  struct Axis {
    Index stride;
    Index count;
  };
  std::array<Axis, 3> axes{{{matrix.batchStride, output.batches()},
                            {matrix.outerStride, matrix.outer},
                            {matrix.innerStride, matrix.inner}}};
  std::ranges::sort(axes, {}, &Axis::stride);
  Index span = 1;
  for (const Axis& axis : axes) {
    require(axis.count == 1 || axis.stride >= span, output.name(), "'s batch stride is ",
            matrix.batchStride, ", so its batches would overlap; each needs its own memory");
    span += (axis.count - 1) * axis.stride;
  }
}

void requireApart(const Matrix& output, const char* outputName, const Matrix& input,
                  const char* inputName, Index batches) {
  if (input.data == nullptr || input.empty()) return;
  const Extent written = extentOf(output, batches);
  const Extent read = extentOf(input, batches);
  const bool intersect = written.begin < read.end && read.begin < written.end;
  require(written.begin != read.begin && !(intersect && written.solid && read.solid), outputName,
          " overlaps ", inputName, "; it needs its own memory");
}

}  // namespace weftlt::api
