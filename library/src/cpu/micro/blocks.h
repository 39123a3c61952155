// The microkernels for the block formats.
#pragma once

#include "cpu/micro/task_loop.h"
#include "cpu/unpack/blocks.h"

namespace weftlt::cpu::WEFTLT_ISA {

/// Instructions are counted for a vector of 4 bytes a row, as for plain nibbles: two words of
/// codes.
inline constexpr Index kCountedWords = 2;
inline constexpr Index kBlockUnpackOps = 3 * kCountedWords;

inline float unitOfBlocks(DataType /*type*/) { return 1; }

/// A strip that lacks some panels repeats its first; those sums are never stored.
WEFTLT_INLINE VectorBlock firstBlockOf(const std::byte* strip, const Tile& tile, Index row) {
  return {strip + (row < tile.rows ? row / kPanelRows * tile.panelBytes : 0), row % kPanelRows};
}

/// Null if the instruction set has none for the problem.
const Microkernel* blockKernel(Form form, const Problem& problem);

/// Prefill's tiles of f32, which serve the blocks too.
extern const TileFunctions kFloatOuterProducts;

}  // namespace weftlt::cpu::WEFTLT_ISA
