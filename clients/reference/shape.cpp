#include "reference/shape.h"

namespace weftlt::reference {
namespace {

std::int64_t multipleOf(std::int64_t step, std::int64_t least) {
  return (least + step - 1) / step * step;
}

std::int64_t elementsIn16Bytes(weftLtDataType_t type) { return 128 / bitsIn(type); }

}  // namespace

std::int64_t Shape::matrixElements() const {
  if (type == WEFTLT_R_16BF_LOSSLESS && swizzled())
    return multipleOf(16, cols) * multipleOf(64, rows);
  if (const BlockFormat* blocks = blockFormatOf(type); blocks != nullptr && swizzled())
    return multipleOf(16, cols) * multipleOf(blocks->length, rows);
  if (swizzled()) return multipleOf(16, cols) * multipleOf(4 * elementsIn16Bytes(type), rows);
  if (ld == 0 && rows > 0 && cols > 0) return order == WEFTLT_ORDER_ROW ? cols : rows;
  return ld * (order == WEFTLT_ORDER_ROW ? rows : cols);
}

std::size_t Shape::bytes() const {
  if (rows == 0 || cols == 0 || batches == 0) return 0;
  if (type == WEFTLT_R_16BF_LOSSLESS)
    return ((batches - 1) * batchStride + matrixElements()) / 64 * 99;
  if (const BlockFormat* blocks = blockFormatOf(type)) {
    return swizzled()
               ? ((batches - 1) * batchStride + matrixElements()) / blocks->length * blocks->bytes
               : byteOffset(rows - 1, cols - 1, batches - 1) + blocks->bytes;
  }
  if (swizzled()) return ((batches - 1) * batchStride + matrixElements()) * bitsIn(type) / 8;
  return byteOffset(rows - 1, cols - 1, batches - 1) + sizeOf(type);
}

std::size_t Shape::bitOffset(std::int64_t row, std::int64_t col, std::int64_t batch) const {
  std::int64_t offset = order == WEFTLT_ORDER_ROW ? row * ld + col : row + col * ld;
  if (type == WEFTLT_R_16BF_LOSSLESS) return batch * batchStride / 64 * 99 * 8;
  if (const BlockFormat* blocks = blockFormatOf(type))
    return (batch * batchStride + offset) / blocks->length * blocks->bytes * 8;
  if (swizzled()) {
    const std::int64_t m = col;
    const std::int64_t k = row;
    const std::int64_t v = elementsIn16Bytes(type);
    offset = (m / 16) * 16 * multipleOf(4 * v, rows) + (k / v) * 16 * v + (m % 16) * v + k % v;
    if (v == 32)
      offset = (m / 16) * 16 * multipleOf(128, rows) + (k / 8) * 128 + (m % 16) * 8 + (k % 4) * 2 +
               (k / 4) % 2;
  }
  return (batch * batchStride + offset) * bitsIn(type);
}

Shape Shape::packedAs(weftLtDataType_t packedType) const {
  Shape shape = *this;
  shape.type = packedType;
  switch (bitsIn(packedType)) {
    case 0: shape.order = WEFTLT_ORDER_COL16_BLOCKS; break;
    case 4: shape.order = WEFTLT_ORDER_COL16_4R32; break;
    case 8: shape.order = WEFTLT_ORDER_COL16_4R16; break;
    case 16: shape.order = WEFTLT_ORDER_COL16_4R8; break;
    case 32: shape.order = WEFTLT_ORDER_COL16_4R4; break;
    default: shape.order = WEFTLT_ORDER_COL16_4R2; break;
  }
  if (batchStride != 0) shape.batchStride = shape.matrixElements();
  return shape;
}

}  // namespace weftlt::reference
