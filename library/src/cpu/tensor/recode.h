// Quantising, dequantising and swizzling blocks on the CPU.
#pragma once

#include "core/block_copy.h"
#include "core/context.h"
#include "core/recode.h"

namespace weftlt::cpu {

void run(const Context& context, const Recode& recode);
void run(const Context& context, const BlockCopy& copy);

}  // namespace weftlt::cpu
