// Runs a matmul: finds the scratch, and deals the items of its products to the workers.
#pragma once

#include "cpu/routines.h"

namespace weftlt::cpu {

void multiply(const Context& context, const Problem& problem, Isa isa, Form form);

/// An expert with up to `mostDecodeTokens` runs in the decode form, and any other in prefill.
void multiplyGroups(const Context& context, const Problem& problem, Isa isa,
                    Index mostDecodeTokens);

}  // namespace weftlt::cpu
