// Matrices and scales with their memory.
#pragma once

#include "common/api.h"
#include "common/device.h"
#include "reference/scales.h"

namespace weftlt::client {

/// Its memory starts as 0xFF bytes: NaN in every floating type. So a gap or a padding byte that
/// reaches a result spoils it.
struct Matrix : reference::View {
  Buffer buffer;

  Matrix() = default;
  Matrix(const Device& device, const reference::Shape& shape,
         Placement placement = Placement::aligned);

  Layout layout() const { return Layout(shape); }
  void poison() const;

  /// A pointer to each matrix of the batch.
  Buffer pointerArray(const Device& device) const;
};

struct ScaleFormat {
  weftLtMatmulMatrixScale_t mode = WEFTLT_MATMUL_MATRIX_SCALE_SCALAR_32F;
  weftLtDataType_t type = WEFTLT_R_32F;
  std::int64_t groupSize = 0;
  bool zeroPoints = false;

  /// For a shape whose columns, or if `transposed` its rows, run along K.
  reference::ScaleView viewFor(const reference::Shape& shape, bool transposed = false) const;
};

struct Scales : reference::ScaleView {
  Buffer buffer;
  Buffer zeroBuffer;

  Scales() = default;
  Scales(const Device& device, const ScaleFormat& format, const reference::Shape& shape,
         bool transposed = false, Placement placement = Placement::aligned);
};

}  // namespace weftlt::client
