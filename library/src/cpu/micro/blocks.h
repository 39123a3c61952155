// The microkernels for the block formats.
#pragma once

#include "cpu/micro/task_loop.h"

namespace weftlt::cpu::WEFTLT_ISA {

/// Null if the instruction set has none for the problem.
const Microkernel* blockKernel(Form form, const Problem& problem);

/// Prefill's tiles of f32, which serve the blocks too.
extern const TileFunctions kFloatOuterProducts;

}  // namespace weftlt::cpu::WEFTLT_ISA
