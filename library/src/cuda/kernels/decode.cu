// The kernel for few tokens: mma fed straight from the swizzled weight, with no shared memory on
// the way. The warps of a block take turns along K, and their sums are added in a fixed order.
#include <algorithm>

#include "cuda/estimates.h"
#include "cuda/kernels/decode_products.h"
#include "cuda/kernels/launch.h"

#include "cuda/launchers.h"
#include "cuda/matmul.h"

namespace weftlt::cuda {
namespace {

using decode::kSlots;
using decode::kWarps;

constexpr int kThreads = kWarps * kWarpSize;
constexpr int kMostTokens = 64;

template <class Family, int kTokens, class AnyProblem>
struct Parameters {
  AnyProblem problem;
  Tiling<kSlots, kTokens> tiling;
  decode::Readers<Family> readers;
  /// K is split between this many blocks, which then leave their sums in the workspace.
  unsigned parts;
  int steps;
  float* partSums;
};

template <class Family, int kTokens>
using Staged = StagedSums<typename Family::Sum, kSlots, kTokens>;

/// Two blocks share a multiprocessor if their registers allow it.
template <class Family, int kTokens>
constexpr int kBlocks = kTokens <= (std::is_same_v<Family, Pairs> ? 32
                                    : Family::kWidens             ? 16
                                                                  : 0)
                            ? 2
                            : 1;

template <class Sums>
WEFTLT_DEVICE void storePart(const Problem& problem, const Tile<kSlots>& tile, float* part,
                             const Sums& sumsAt) {
  for (int item = threadIndex() * kRun; item < tile.tokens.size() * kSlots;
       item += kThreads * kRun) {
    const int token = item / kSlots;
    const int slot = item % kSlots;
    const Run<float> sums = sumsAt(token, slot);
    float* line = part + (tile.batch * problem.n() + tile.tokens.begin + token) * problem.m();
    WEFTLT_UNROLLED
    for (int i = 0; i < kRun; ++i) {
      if (tile.rows.has(slot + i)) line[tile.rows.row(slot + i)] = sums.at[i];
    }
  }
}

template <class Family, int kTokens, class AnyProblem>
WEFTLT_KERNEL(kThreads, (kBlocks<Family, kTokens>))
void decodeKernel(WEFTLT_PARAMETER Parameters<Family, kTokens, AnyProblem> parameters) {
  using Sum = typename Family::Sum;
  const Problem& problem = parameters.problem;
  const unsigned part = blockIndex() % parameters.parts;
  const Tile<kSlots> tile = parameters.tiling.at(problem, blockIndex() / parameters.parts);
  if (tile.tokens.empty()) return;
  const int warp = threadIndex() / kWarpSize;
  auto* staged = reinterpret_cast<Staged<Family, kTokens>*>(sharedMemory());

  const Range steps = share(part, parameters.parts, parameters.steps);
  const decode::Product<Family, kTokens> product(problem, tile, parameters.readers);
  decode::WarpSums<Sum, kTokens> warpSums;
  Family::visitType(problem, [&](auto type) {
    product.template accumulate<decltype(type)>(static_cast<int>(steps.begin) + warp,
                                                static_cast<int>(steps.end), warpSums);
  });
  warpSums.storeTo(staged[warp]);
  syncBlock();

  const auto sumsAt = [&](int token, int slot) {
    Run<Sum> sums = staged[0](token, slot);
    WEFTLT_UNROLLED
    for (int other = 1; other < kWarps; ++other) {
      const Run<Sum> more = staged[other](token, slot);
      WEFTLT_UNROLLED
      for (int i = 0; i < kRun; ++i) sums.at[i] += more.at[i];
    }
    return sums;
  };
  if constexpr (std::is_same_v<Sum, float>) {
    if (parameters.parts > 1) {
      return storePart(problem, tile,
                       parameters.partSums + part * problem.batches * problem.n() * problem.m(),
                       sumsAt);
    }
  }
  finishTile<kThreads, Sum>(parameters.problem, tile, sumsAt);
}

Index partBytes(const Problem& problem) {
  return problem.batches * problem.n() * problem.m() * Index{sizeof(float)};
}

/// Splits K if half the multiprocessors would have no tile, while each warp keeps a few steps.
Index partsOfK(const Context& context, const Problem& problem) {
  constexpr Index kLeastDepth = 1024;
  if (problem.batchInvariant || problem.empty() || problem.integerSums || problem.groups.present())
    return 1;
  const Index parts =
      lesser(multiprocessorsFor(context, problem) / Tiling<kSlots, kMostTokens>::countFor(problem),
             problem.k() / kLeastDepth);
  return parts < 2 ? 1 : greater(lesser(parts, problem.workspaceBytes / partBytes(problem)), 1);
}

Index workspace(const Context& context, const Problem& problem) {
  const Index parts = partsOfK(context, problem);
  return parts > 1 ? parts * partBytes(problem) : 0;
}

template <class Family, int kTokens, class AnyProblem>
void launchFor(const AnyProblem& problem, Index parts, const Launch& launch) {
  const Tiling<kSlots, kTokens> tiling(problem, parts);
  const auto steps =
      static_cast<int>(ceilDiv(problem.k(), decode::Product<Family, kTokens>::kStepDepth));
  const Grid grid{tiling.count() * parts, kThreads, kWarps * sizeof(Staged<Family, kTokens>)};
  launchKernel(decodeKernel<Family, kTokens, AnyProblem>, grid, launch.stream,
               Parameters<Family, kTokens, AnyProblem>{
                   problem, tiling, decode::Readers<Family>(problem), static_cast<unsigned>(parts),
                   steps, reinterpret_cast<float*>(launch.workspace)});
}

/// An expert is given room for twice its share.
Index tokensToHold(const Problem& problem) {
  return lesser(problem.n(), problem.typicalTokens() * 2);
}

void run(const Context& context, const Problem& problem, const Launch& launch) {
  if (!hasAlignedPieces(problem.weight)) {
    logHandingOn("sm80_prefill", "A is not known to be aligned to 16 bytes");
    return launchPipelined(context, problem, launch);
  }
  const Index n = tokensToHold(problem);
  const Index parts = partsOfK(context, problem);
  visitFamily(problem, [&]<class Family>(Family) {
    visitProblem(problem, [&]<class Any>(const Any& any) {
      // The interpreter is slow to build, so it has one width.
      if constexpr (std::is_same_v<Any, ComposedProblem>) {
        launchFor<Family, 16>(any, parts, launch);
      } else {
        constexpr int kWidest = std::is_same_v<Family, Pairs> ? kMostTokens : 32;
        (n <= 8    ? launchFor<Family, 8, Any>
         : n <= 16 ? launchFor<Family, 16, Any>
         : n <= 32 ? launchFor<Family, 32, Any>
                   : launchFor<Family, kWidest, Any>)(any, parts, launch);
      }
    });
  });
  if (parts > 1) launchFinish(problem, launch.workspace, static_cast<int>(parts), launch.stream);
}

const char* refusal(const Context& context, const Problem& problem) {
  if (problem.weightScales.lineOffset(roundUp(problem.m(), 128), 0) > INT32_MAX)
    return "A has too many scales";
  return problem.weight.swizzled ? tensorCoreRefusal(context, problem) : "it needs a swizzled A";
}

/// Each tile reads its tokens from L2, which is about half as fast again as memory.
double cost(const Context& context, const Problem& problem) {
  constexpr double kL2Advantage = 1.5;
  const Index n = problem.typicalTokens();
  const Index tokenLines =
      n * elementBytes(problem.tokens.type) * problem.weight.pieceLength() / kPieceBytes;
  const auto linesRead = static_cast<double>(
      kSlots * ceilDiv(n, problem.composed != nullptr ? 16 : kMostTokens) + tokenLines);
  return streamingTime(context, problem) * std::max(1.0, linesRead / kSlots / kL2Advantage);
}

}  // namespace

const KernelFunctions kDecode{WEFTLT_DEVICE_CUDA, refusal, cost, onDevice<run>, workspace};

}  // namespace weftlt::cuda
