// Runs an elementwise program with one instruction set.
#pragma once

#include "core/elementwise.h"

namespace weftlt::cpu::WEFTLT_ISA {

/// See IsaUnit.
void evaluate(const Elementwise& work, std::byte* const* arrays, Index count, bool streams);

}  // namespace weftlt::cpu::WEFTLT_ISA
