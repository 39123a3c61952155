// What the two forms of kernel have in common.
#pragma once

#include <cstddef>

#include "cpu/kernels/simd.h"
#include "cpu/routines.h"

namespace weftlt::cpu::WEFTLT_ISA {

/// One strip of the weight times one group of tokens, over one block of K.
struct Tile {
  const std::byte* weights;  // as the form's stage() left them
  const std::byte* tokens;
  Index chunks;
  /// The running sums, which the first block starts from zero. The last block leaves the finished
  /// ones here, as [token][row of the strip].
  std::byte* sums;
  bool firstBlock;
  bool lastBlock;
};

/// The lanes that share a row of the weight.
template <class Real>
inline constexpr Index kLanesPerPiece = kPieceBytes / sizeof(Real);

}  // namespace weftlt::cpu::WEFTLT_ISA
