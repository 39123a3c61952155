#pragma once

#include "api/tensor.h"
#include "core/elementwise.h"
#include "core/expression.h"

namespace weftlt::api {

/// Refuses anything but a live expression of this library.
Expression& expressionOf(weftLtExpr_t expr, const char* name);

/// Reads the numbered operands that the program uses into their slots, with their data.
void bindOperands(const Program& program, int count, const weftLtTensor_t* operands,
                  const char* name, Tensor (&tensors)[kSlotCount]);

/// Checks the tensors, by slot, and makes them and the program into work for a back end.
Elementwise planElementwise(const Program& program, const Tensor (&tensors)[kSlotCount],
                            bool copiesBits = false);

}  // namespace weftlt::api
