// How many sums the epilogue takes in one pass: a prefill tile's, in any shape that is no wider.
#pragma once

#include "cpu/simd/simd.h"

namespace weftlt::cpu::WEFTLT_ISA {

inline constexpr Index kEpilogueTokens = 6;

/// Of rows, for each of those tokens. They are a panel at least.
template <class Real>
inline constexpr Index kEpilogueVectors =
    greater(kAccumulators / kEpilogueTokens, kPanelRows / kLanes<Real>);

}  // namespace weftlt::cpu::WEFTLT_ISA
