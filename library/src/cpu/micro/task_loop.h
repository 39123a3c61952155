// The loops around a register tile, which all of an instruction set's microkernels share.
#pragma once

#include "cpu/dispatch/microkernel.h"
#include "cpu/micro/tile.h"

namespace weftlt::cpu::WEFTLT_ISA {

/// A microkernel's own parts, which only the loops call.
struct TileKernel : Microkernel {
  /// Brings a swizzled strip into the form that the tiles read, and returns where that is. Null if
  /// they read it as it lies.
  using Stage = const std::byte* (*)(const Matrix& strip, const Tile& tile, std::byte* scratch,
                                     Prefetcher& ahead);
  Stage stage;
  const TileFunctions* multiply;
  /// How often a tile of so many tokens steps its prefetcher for each chunk.
  Index (*paces)(Index tokens);
  Index stagePaces = 0;  // and how often its stage does
  /// Multiplies all the tile's rows over all of K, so many panels at once. It finishes the sums as
  /// [panel][token][row].
  void (*multiplyStreams)(const Tile&, Index streams) = nullptr;
};

/// The task's microkernel must be a TileKernel.
void runTask(const Task& task);

}  // namespace weftlt::cpu::WEFTLT_ISA
