// Packing and unpacking bf16_lossless on the CPU.
#pragma once

#include "core/context.h"
#include "core/lossless_copy.h"
#include "core/problem.h"

namespace weftlt::cpu {

/// It writes nothing unless every block has room for its exceptions.
void packLosslessly(const Context& context, const Copy& copy);

void run(const Context& context, const LosslessCopy& copy);

}  // namespace weftlt::cpu
