// Elementwise work on matrices, some of which may be swizzled.
//
// A swizzled matrix is a strided tensor once its two axes are cut at the panels and the pieces. Its
// ragged edges are further, smaller tensors.
#pragma once

#include "core/context.h"
#include "core/elementwise.h"
#include "layout/matrix.h"

namespace weftlt::plan {

/// A matrix as the output sees it.
struct Oriented {
  Matrix matrix;
  bool transposed = false;
};

struct Transform {
  /// All but the box and the matrices' tensors.
  Elementwise work;
  Oriented inputs[2];  // for slots 0 and 1; no data if unused
  Matrix output;
  Index batches = 1;
};

/// Also zeroes the output's padding.
void run(const Context& context, const Transform& transform, weftLtStream_t stream);

}  // namespace weftlt::plan
