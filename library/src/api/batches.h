// How a matmul's batches are found: by strides, by arrays of pointers, or as groups of tokens.
#pragma once

#include "api/operand.h"
#include "core/problem.h"

namespace weftlt::api {

/// Sets the problem's batches and groups.
void describeBatches(const MatmulDesc& desc, const Operand& a, const Operand& b, const Operand& d,
                     Problem& problem);

/// How many matrices B, C and D have.
inline Index tokenBatches(const Problem& problem) {
  return problem.groups.shareTokens() ? 1 : problem.batches;
}

/// Takes the groups' values. On the CPU it checks them, and each pointer of an array. The problem
/// must have its matrices' data.
void bindBatches(weftLtDeviceKind_t device, const MatmulDesc& desc, Problem& problem);

}  // namespace weftlt::api
