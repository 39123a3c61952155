#include "api/operand.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "api/names.h"
#include "api/tensor.h"
#include "format/table.h"
#include "numeric/convert.h"

namespace weftlt::api {
namespace {

/// Leaves room to round any size or offset up without overflow.
constexpr std::uint64_t kMaxBytes = std::uint64_t{1} << 62;

/// a * b, or something above kMaxBytes if that is.
std::uint64_t cappedProduct(std::uint64_t a, std::uint64_t b) {
  std::uint64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? kMaxBytes + 1 : std::min(product, kMaxBytes + 1);
}

/// From the first element to past the last.
std::uintptr_t mostBytes(const Matrix& matrix, Index batches) {
  const Matrix whole = matrix.withPadding().asBytes();
  return byteCount(whole.type, (batches - 1) * whole.batchStride +
                                   (whole.outer - 1) * whole.outerStride +
                                   (whole.inner - 1) * whole.innerStride + 1);
}

void requireScalarType(DataType type) {
  require(isArithmetic(type) || type == WEFTLT_R_32I, "the scale type is ",
          nameOf(kDataTypes, type), "; it must be f16, bf16, f32, f64 or int32");
}

}  // namespace

Operand::Operand(const Layout& layout, const char* name, ZeroLd zeroLd)
    : layout_(layout), name_(name) {
  require(layout.rows <= kMaxBytes && layout.cols <= kMaxBytes, name, " is ", layout.rows, " x ",
          layout.cols, ", which is too large: the limit is 2^62 bytes");
  require(layout.batchCount >= 0, name, "'s batch count is ", layout.batchCount,
          "; it must not be negative");
  require(layout.batchCount <= 1 || layout.batchStride >= 0, name, "'s batch stride is ",
          layout.batchStride, "; it must not be negative");

  matrix_ = Matrix::dense(nullptr, layout.type, static_cast<Index>(layout.cols),
                          static_cast<Index>(layout.rows));
  if (layout.order == WEFTLT_ORDER_COL || layout.order == WEFTLT_ORDER_ROW) {
    viewAsPlain(zeroLd);
  } else {
    viewAsSwizzled();
  }
  matrix_.indirect = layout.batchMode == WEFTLT_BATCH_MODE_POINTER_ARRAY;
  matrix_.batchStride = layout.batchCount > 1 && !matrix_.indirect ? layout.batchStride : 0;
  require(!isNibble(layout.type) || (layout.order != WEFTLT_ORDER_ROW &&
                                     (matrix_.outerStride | matrix_.batchStride) % 2 == 0),
          name,
          " has a 4-bit type, so each column must begin a byte: it needs an even ld and batch "
          "stride, and cannot be WEFTLT_ORDER_ROW");
  require(!isLossless(layout.type) || matrix_.swizzled, name,
          " is bf16_lossless, whose only order is WEFTLT_ORDER_COL16_BLOCKS; its plain form is "
          "WEFTLT_R_16BF");
  if (liesInBlocks(layout.type)) viewAsBlocks();
  measure();
}

void Operand::viewAsBlocks() {
  const weftLtFormat_t& format = formatOf(layout_.type);
  matrix_ = matrix_.inBlocks(format.blockLength, format.blockBytes);
  require(layout_.order != WEFTLT_ORDER_ROW &&
              (matrix_.outerStride | matrix_.batchStride) % format.blockLength == 0,
          name_, " is ", format.name, " with an ld of ", layout_.ld, " and a batch stride of ",
          matrix_.batchStride, "; each column must begin a block, so both must be multiples of ",
          format.blockLength, ", and the order cannot be WEFTLT_ORDER_ROW");
}

void Operand::viewAsSwizzled() {
  const weftLtOrder_t order = formats::swizzledOrderOf(layout_.type);
  if (layout_.order != order) {
    fail(WEFTLT_STATUS_INVALID_VALUE, name_, "'s order is ", nameOf(kOrders, layout_.order),
         ", but the swizzled order for ", nameOf(kDataTypes, layout_.type), " is ",
         nameOf(kOrders, order));
  }
  matrix_ = Matrix::packed(nullptr, layout_.type, cols(), rows());
}

void Operand::viewAsPlain(ZeroLd zeroLd) {
  const bool byColumns = layout_.order == WEFTLT_ORDER_COL;
  const Index least = byColumns ? rows() : cols();
  require(layout_.ld >= least || (layout_.ld == 0 && zeroLd == ZeroLd::repeats), name_, "'s ld is ",
          layout_.ld, "; it must be at least its ", least, byColumns ? " rows" : " columns");
  matrix_.outerStride = byColumns ? layout_.ld : 1;
  matrix_.innerStride = byColumns ? 1 : layout_.ld;
}

void Operand::measure() {
  if (matrix_.empty() || batches() == 0) return;
  const Matrix lines =
      layout_.order == WEFTLT_ORDER_ROW ? matrix_.transposed() : matrix_.withPadding();
  const std::uint64_t one =
      lines.outerStride != 0 ? cappedProduct(lines.outer, lines.outerStride) : lines.inner;
  const std::uint64_t elements = one + cappedProduct(batches() - 1, matrix_.batchStride);
  const Index each = elementBytes(layout_.type);
  bytes_ = each != 0 ? cappedProduct(elements, each)
                     : matrix_.bytesOf(static_cast<Index>(std::min(elements, kMaxBytes)));
  require(std::max(bytes_, elements) <= kMaxBytes, name_, " (", rows(), " x ", cols(), ", ld ",
          layout_.ld, ", ", batches(), " batches at a stride of ", matrix_.batchStride,
          ") is too large: its size overflows the limit of 2^62 bytes");

  const auto stride = static_cast<std::uint64_t>(matrix_.batchStride);
  require(!matrix_.swizzled || stride == 0 || stride >= one, name_, "'s batch stride is ", stride,
          "; in a swizzled order it must be 0, or at least the padded size, ", one);
}

void attach(Matrix& matrix, const void* data, const char* name) {
  matrix.data = checkedAddress(data, matrix.indirect ? WEFTLT_R_64F : matrix.type, name);
}

void requireStrided(const Operand& operand) {
  if (!operand.matrix().indirect) return;
  fail(WEFTLT_STATUS_NOT_SUPPORTED, operand.name(),
       "'s batch mode is WEFTLT_BATCH_MODE_POINTER_ARRAY, which only weftLtMatmul takes");
}

void requireSameBatches(const Operand& a, const Operand& b) {
  require(a.batches() == b.batches(), a.name(), "'s batch count is ", a.batches(), ", but ",
          b.name(), "'s is ", b.batches(),
          "; they must be equal (a batch stride of 0 shares one matrix)");
}

void requireDistinctBatches(const Operand& output) {
  const Matrix& matrix = output.matrix();
  if (output.batches() <= 1 || matrix.empty()) return;
  require(hasDistinctElements(tensorOf(matrix, output.batches(), output.name())), output.name(),
          "'s batch stride is ", matrix.batchStride,
          ", so its batches would overlap; each needs its own memory");
}

void requireApart(const Matrix& output, const char* outputName, const Matrix& input,
                  const char* inputName, Index batches) {
  if (input.data == nullptr) return;
  const auto outputStart = reinterpret_cast<std::uintptr_t>(output.data),
             inputStart = reinterpret_cast<std::uintptr_t>(input.data);
  if (outputStart + mostBytes(output, batches) <= inputStart ||
      inputStart + mostBytes(input, batches) <= outputStart)
    return;
  requireApart(tensorOf(output, batches, outputName), tensorOf(input, batches, inputName));
}

bool sameElements(const Matrix& a, const Matrix& b) {
  return a.data == b.data && a.type == b.type && a.swizzled == b.swizzled && a.inner == b.inner &&
         a.batchStride == b.batchStride && a.indirect == b.indirect &&
         (a.outer == 1 || a.outerStride == b.outerStride) &&
         (a.inner == 1 || a.innerStride == b.innerStride);
}

double readScalar(const void* pointer, DataType type, const char* name) {
  requireScalarType(type);
  require(pointer != nullptr, name, " is NULL");
  const auto read = [&](auto value) -> double {
    std::memcpy(&value, pointer, sizeof value);
    return widen(value);
  };
  return type == WEFTLT_R_32I ? read(std::int32_t{}) : visitArithmetic(type, read);
}

Matrix scalarAt(const void* pointer, DataType type, const char* name) {
  requireScalarType(type);
  Matrix scalar = Matrix::dense(nullptr, type, 1, 1);
  attach(scalar, pointer, name);
  return scalar;
}

}  // namespace weftlt::api
