#pragma once

#include "cpu/routines.h"

namespace weftlt::cpu {

/// Fills one block of K of `packed` from `tokens`, converted to `type` and padded with zeros.
void packTokens(Isa isa, const Matrix& tokens, DataType type, const PackedTokens& packed,
                Index blockIndex);

}  // namespace weftlt::cpu
