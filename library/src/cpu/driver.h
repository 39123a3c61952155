// Runs a matmul: packs the tokens, and deals blocks of the weight to the workers.
#pragma once

#include "cpu/routines.h"

namespace weftlt::cpu {

void multiply(const Context& context, const Problem& problem, Isa isa, Form form);

}  // namespace weftlt::cpu
