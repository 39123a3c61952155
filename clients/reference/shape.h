// Matrix layouts, from the published formulas.
#pragma once

#include <weftlt/weftlt.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "reference/blocks.h"
#include "reference/number.h"

namespace weftlt::reference {

struct Shape {
  weftLtDataType_t type = WEFTLT_R_32F;
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  std::int64_t ld = rows;
  weftLtOrder_t order = WEFTLT_ORDER_COL;
  std::int32_t batches = 1;
  std::int64_t batchStride = 0;

  bool swizzled() const { return order != WEFTLT_ORDER_COL && order != WEFTLT_ORDER_ROW; }

  /// Elements of one matrix, with its padding or the gaps of its ld.
  std::int64_t matrixElements() const;

  /// Bytes from the first element to the end of the last.
  std::size_t bytes() const;

  /// For a block type, that of the block. In the order of blocks, only of a matrix's start.
  std::size_t bitOffset(std::int64_t row, std::int64_t col, std::int64_t batch = 0) const;
  std::size_t byteOffset(std::int64_t row, std::int64_t col, std::int64_t batch = 0) const {
    return bitOffset(row, col, batch) / 8;
  }

  /// The same matrices in their type's swizzled order.
  Shape packed() const { return packedAs(type); }
  Shape packedAs(weftLtDataType_t packedType) const;
};

/// Matrices in host memory.
struct View {
  Shape shape;
  std::byte* data = nullptr;

  std::byte* at(std::int64_t row, std::int64_t col, std::int64_t batch = 0) const {
    return data + shape.byteOffset(row, col, batch);
  }
  double get(std::int64_t row, std::int64_t col, std::int64_t batch = 0) const {
    const std::size_t bit = shape.bitOffset(row, col, batch);
    if (const BlockFormat* blocks = blockFormatOf(shape.type))
      return blocks->value(data + bit / 8, static_cast<int>(row % blocks->length));
    if (bit % 8 == 0) return decode(shape.type, data + bit / 8);
    const std::byte high = data[bit / 8] >> 4;
    return decode(shape.type, &high);
  }
  void set(std::int64_t row, std::int64_t col, double value) const {
    std::uint64_t bits = 0;
    encode(shape.type, value, &bits);
    setBits(row, col, 0, bits);
  }
  void setBits(std::int64_t row, std::int64_t col, std::int64_t batch, std::uint64_t bits) const {
    const std::size_t bit = shape.bitOffset(row, col, batch);
    std::byte& first = data[bit / 8];
    if (bitsIn(shape.type) >= 8) {
      std::memcpy(&first, &bits, sizeOf(shape.type));
    } else {
      first = (first & std::byte{0xF0} >> bit % 8) | static_cast<std::byte>(bits << bit % 8);
    }
  }

  /// Calls `function(row, col, batch)` for each element, in the order of a plain matrix's memory.
  template <class Function>
  void forEach(Function function) const {
    const bool byRows = shape.order == WEFTLT_ORDER_ROW;
    const std::int64_t distinct = shape.batchStride == 0 && shape.batches > 0 ? 1 : shape.batches;
    for (std::int64_t batch = 0; batch < distinct; ++batch) {
      for (std::int64_t i = 0; i < (byRows ? shape.rows : shape.cols); ++i) {
        for (std::int64_t j = 0; j < (byRows ? shape.cols : shape.rows); ++j) {
          function(byRows ? i : j, byRows ? j : i, batch);
        }
      }
    }
  }
};

}  // namespace weftlt::reference
