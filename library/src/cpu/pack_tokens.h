#pragma once

#include "cpu/routines.h"

namespace weftlt::cpu {

/// Fills one block of K of `packed` from one batch's tokens, as the routine wants them, and padded
/// with zeros.
void packTokens(Isa isa, const Routine& routine, const Problem& problem, Index batch,
                const PackedTokens& packed, Index blockIndex);

}  // namespace weftlt::cpu
