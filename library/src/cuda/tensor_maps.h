// Describes the operands to Hopper's copy engine. What lies outside a matrix reads as zero.
#pragma once

#include <cuda.h>

#include "core/problem.h"

namespace weftlt::cuda {

/// A box has at most 256 elements along an axis, so the weight's are as wide as they come.
inline constexpr int kWeightMapWordBytes = 8;

/// The axes are a panel's words, the two halves of a stacked weight, the panels, and the batch. A
/// box has `panelBytes` of each of so many panels, which take turns between the halves.
CUtensorMap makeWeightMap(const Problem& problem, Index panels, Index panelBytes);

/// The axes are a token's bytes, the tokens, and the batch. A box has 128 bytes of so many tokens,
/// and lands in the 128-byte swizzle.
CUtensorMap makeTokenMap(const Problem& problem, Index tokens);

}  // namespace weftlt::cuda
