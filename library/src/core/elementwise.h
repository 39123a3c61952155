// What the API asks of a back end for an elementwise call, a permutation or a transform.
#pragma once

#include "core/program.h"
#include "layout/tensor.h"

namespace weftlt {

/// Runs a program at every position of a box.
struct Elementwise {
  Program program;
  Box box;
  Strided tensors[kSlotCount];  // by slot; those that the program does not touch have no data
  /// Whether it only copies slot 0 to the output, bit for bit. Then only the types' size matters.
  bool copiesBits = false;
  bool inDouble = false;

  /// The input that lies across the output's order, if there is one, and its own innermost
  /// dimension.
  int crossingSlot = -1;
  int crossingDim = 0;

  /// Whether the program is one operation on tensors of one type other than f64, which back ends
  /// run without the interpreter. `soleStep` is then that operation, with slots for its arguments.
  bool hasSoleStep = false;
  Step soleStep;

  WEFTLT_INLINE const Strided& output() const { return tensors[kOutputSlot]; }
};

/// Puts the dimensions in the output's order, merges those that every tensor runs through as one,
/// and fills in the fields that follow from the rest. The box is then of rank 2 at least.
void simplify(Elementwise& work);

}  // namespace weftlt
