// Elementwise programs and permutations on the CPU.
#pragma once

#include "core/context.h"
#include "core/elementwise.h"

namespace weftlt::cpu {

void run(const Context& context, const Elementwise& work);

}  // namespace weftlt::cpu
