// Matrix layouts, from the published formulas.
#pragma once

#include <weftlt/weftlt.h>

#include <cstddef>
#include <cstdint>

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

  std::size_t byteOffset(std::int64_t row, std::int64_t col, std::int64_t batch = 0) const;

  /// The same matrices in their type's swizzled order.
  Shape packed() const;
};

/// Matrices in host memory.
struct View {
  Shape shape;
  std::byte* data = nullptr;

  std::byte* at(std::int64_t row, std::int64_t col, std::int64_t batch = 0) const {
    return data + shape.byteOffset(row, col, batch);
  }
  double get(std::int64_t row, std::int64_t col, std::int64_t batch = 0) const {
    return decode(shape.type, at(row, col, batch));
  }
  void set(std::int64_t row, std::int64_t col, double value) const {
    encode(shape.type, value, at(row, col));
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
