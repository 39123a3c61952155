// What the tensor-core kernels accept, and how long they should take, in microseconds.
//
// The rates are from data sheets and published kernels, and not from measurements of ours.
#pragma once

#include "core/kernel.h"

namespace weftlt::cuda {

/// These say why not, or are null.
const char* tensorCoreRefusal(const Problem& problem);
/// The same for the kernels that need a swizzled weight, which also take NVFP4.
const char* streamingRefusal(const Problem& problem);
/// And for FP8's own tensor cores.
const char* fp8Refusal(const Problem& problem);

/// NVFP4's lie among its codes. Each word of four then counts as the bits of one f32 scale.
Scales scalesOfWeight(const Problem& problem);

/// Of one multiprocessor, in one microsecond.
struct Rates {
  int computeCapability;
  double memoryBytes;  // its share
  double l2Bytes;
  double mmaFlops;   // of mma.sync, in 16 bits
  double peakFlops;  // of the GPU's best instruction
};

const Rates& ratesOf(const Context& context);

/// With groups, the most that there can be.
Index countTiles(const Problem& problem, Index rows, Index tokens);

/// How many tokens a tile should have room for. An expert is given twice its share.
inline Index tokensToHold(const Problem& problem) {
  return lesser(problem.n(), 2 * problem.typicalTokens());
}

/// A split K has a ticket for each tile at the start of its workspace, and then the parts' sums.
inline Index ticketBytes(Index tiles) {
  return roundUp(tiles * Index{sizeof(std::uint64_t)}, kWorkspaceAlignment);
}

struct TileShape {
  Index rows;
  Index tokens;
  double flops;  // that a multiprocessor reaches on it
};

struct Estimate {
  TileShape tile;
  double time;
  Index parts = 1;  // of K
  Index workspaceBytes = 0;
};

/// With K split into the number of parts that is quickest, within so much workspace.
Estimate estimate(const Context& context, const Problem& problem, const TileShape& tile,
                  Index workspaceBytes);

}  // namespace weftlt::cuda
