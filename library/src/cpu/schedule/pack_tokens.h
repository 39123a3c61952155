// Brings the tokens, from any order and type, into the order that a microkernel reads.
#pragma once

#include "cpu/dispatch/unit.h"

namespace weftlt::cpu {

/// Fills one span of `packed`, with zeros past the end of K. The problem is of one batch.
void packTokens(const IsaUnit& unit, const Microkernel& kernel, const Problem& problem,
                const PackedTokens& packed, Index span);

}  // namespace weftlt::cpu
