// The GPU's rows of the kernel table.
#pragma once

#include "core/kernel.h"

namespace weftlt::cuda {

extern const KernelFunctions kGeneral;
extern const KernelFunctions kDecode;
extern const KernelFunctions kDecodeFp8;
extern const KernelFunctions kPipelined;
extern const KernelFunctions kHopper16;
extern const KernelFunctions kHopper32;
extern const KernelFunctions kHopper64;
extern const KernelFunctions kHopper128;
extern const KernelFunctions kHopper256;
extern const KernelFunctions kHopperPair;
/// cuBLASLt's own heuristic's choices, in its order.
extern const KernelFunctions kCublasLtFirst;
extern const KernelFunctions kCublasLtSecond;
extern const KernelFunctions kCublasLtThird;

}  // namespace weftlt::cuda
