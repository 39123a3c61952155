// The kernel for few tokens: mma fed straight from the swizzled weight, with no shared memory on
// the way.
//
// A lane loads one whole piece of a row, and the same piece of a token. That is not the order of k
// that mma expects, but it is the same on both sides, and a sum does not mind the order. The warps
// of a block take turns along K, and their sums are added in a fixed order.
#include <algorithm>

#include "cuda/estimates.h"
#include "cuda/kernels/epilogue.h"
#include "cuda/kernels/launch.h"
#include "cuda/kernels/piece_reader.h"
#include "cuda/launchers.h"
#include "cuda/matmul.h"

namespace weftlt::cuda {
namespace {

using Element = PieceReader::Element;

constexpr int kSlots = 32;
constexpr int kWarps = 8;
constexpr int kThreads = kWarps * kWarpSize;
constexpr int kMostTokens = 64;
/// A warp's step is the four chunks that K is padded to.
constexpr int kStepDepth = kChunksPerTile * PieceReader::kLength;
constexpr int kStepElements = kStepDepth * kPanelRows;

template <int kTokens, class AnyProblem>
struct Parameters {
  AnyProblem problem;
  Tiling<kSlots, kTokens> tiling;
  PieceReader tokenReader;
  /// K is split between this many blocks, which then leave their sums in the workspace.
  unsigned parts;
  int steps;
  float* partSums;
};

template <int kTokens>
using WarpSums = StagedSums<float, kSlots, kTokens>;

template <class T, int kTokens>
class WarpProduct {
  static constexpr int kRowGroups = kSlots / 8;
  static constexpr int kTokenGroups = kTokens / 8;
  /// Steps whose loads are in flight together: as many as the registers of two blocks allow.
  static constexpr int kBatch = kTokens <= 8 ? 3 : kTokens <= 16 ? 2 : 1;

 public:
  WEFTLT_DEVICE WarpProduct(const Problem& problem, const Tile<kSlots>& tile,
                            const PieceReader& tokenReader)
      : tokenReader_(tokenReader), chunk_(threadIndex() % 4) {
    const int line = threadIndex() % kWarpSize / 4;
    WEFTLT_UNROLLED
    for (int i = 0; i < kRowGroups; ++i) {
      rows_[i] = problem.weight.element<Element>(tile.rows.row(8 * i + line),
                                                 chunk_ * PieceReader::kLength, tile.batch);
    }
    WEFTLT_UNROLLED
    for (int i = 0; i < kTokenGroups; ++i) {
      const Index token = lesser(tile.tokens.begin + 8 * i + line, tile.tokens.end - 1);
      tokens_[i] = problem.tokens.element<Element>(token, 0, tile.batch);
    }
  }

  /// Adds every kWarps-th step from `step` on.
  WEFTLT_DEVICE void accumulate(int step, int end) {
    for (; step + (kBatch - 1) * kWarps < end; step += kBatch * kWarps)
      accumulateSteps<kBatch>(step);
    if constexpr (kBatch > 1) {
      WEFTLT_ROLLED
      for (; step < end; step += kWarps) accumulateSteps<1>(step);
    }
  }

  WEFTLT_DEVICE void storeTo(WarpSums<kTokens>& staged) const {
    WEFTLT_UNROLLED
    for (int i = 0; i < kTokenGroups * kRowGroups / 2; ++i)
      staged.storeFragment(sums_[i], i / 2 * 8, i % 2 * 16);
  }

 private:
  template <int kSteps>
  WEFTLT_DEVICE void accumulateSteps(int first) {
    Piece weights[kSteps][kRowGroups];
    Piece tokens[kSteps][kTokenGroups];
    WEFTLT_UNROLLED
    for (int i = 0; i < kSteps * kRowGroups; ++i) {
      const Index step = first + i / kRowGroups * kWarps;
      weights[i / kRowGroups][i % kRowGroups] =
          loadStreaming(rows_[i % kRowGroups] + step * kStepElements);
    }
    WEFTLT_UNROLLED
    for (int i = 0; i < kSteps * kTokenGroups; ++i) {
      const int step = first + i / kTokenGroups * kWarps;
      tokens[i / kTokenGroups][i % kTokenGroups] =
          tokenReader_.read(tokens_[i % kTokenGroups], step * kChunksPerTile + chunk_);
    }
    WEFTLT_UNROLLED
    for (int step = 0; step < kSteps; ++step) {
      WEFTLT_UNROLLED
      for (int i = 0; i < kTokenGroups * kRowGroups / 2; ++i) {
        multiply(sums_[i], weights[step][i % 2 * 2], weights[step][i % 2 * 2 + 1],
                 tokens[step][i / 2]);
      }
    }
  }

  /// 16 rows, in two groups of eight, times eight tokens.
  WEFTLT_DEVICE static void multiply(float (&sums)[4], Piece top, Piece bottom, Piece token) {
    mma<T>(sums, {{top.at[0], bottom.at[0], top.at[1], bottom.at[1]}}, token.at[0], token.at[1]);
    mma<T>(sums, {{top.at[2], bottom.at[2], top.at[3], bottom.at[3]}}, token.at[2], token.at[3]);
  }

  const PieceReader& tokenReader_;
  int chunk_;
  const Element* rows_[kRowGroups];
  const Element* tokens_[kTokenGroups];
  float sums_[kTokenGroups * kRowGroups / 2][4] = {};
};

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

template <class T, int kTokens, class AnyProblem>
WEFTLT_KERNEL(kThreads, kTokens < kMostTokens ? 2 : 1)
void decodeKernel(WEFTLT_PARAMETER Parameters<kTokens, AnyProblem> parameters) {
  const Problem& problem = parameters.problem;
  const unsigned part = blockIndex() % parameters.parts;
  const Tile<kSlots> tile = parameters.tiling.at(problem, blockIndex() / parameters.parts);
  const int warp = threadIndex() / kWarpSize;
  auto* staged = reinterpret_cast<WarpSums<kTokens>*>(sharedMemory());

  const Range steps = share(part, parameters.parts, parameters.steps);
  WarpProduct<T, kTokens> product(problem, tile, parameters.tokenReader);
  product.accumulate(static_cast<int>(steps.begin) + warp, static_cast<int>(steps.end));
  product.storeTo(staged[warp]);
  syncBlock();

  const auto sumsAt = [&](int token, int slot) {
    Run<float> sums = staged[0](token, slot);
    WEFTLT_UNROLLED
    for (int other = 1; other < kWarps; ++other) {
      const Run<float> more = staged[other](token, slot);
      WEFTLT_UNROLLED
      for (int i = 0; i < kRun; ++i) sums.at[i] += more.at[i];
    }
    return sums;
  };
  if (parameters.parts == 1) {
    Epilogue<float, AnyProblem>(parameters.problem).template finish<kThreads>(tile, sumsAt);
  } else {
    storePart(problem, tile,
              parameters.partSums + part * problem.batches * problem.n() * problem.m(), sumsAt);
  }
}

Index partBytes(const Problem& problem) {
  return problem.batches * problem.n() * problem.m() * Index{sizeof(float)};
}

/// Splits K if half the multiprocessors would have no tile, while each warp keeps a few steps.
Index partsOfK(const Context& context, const Problem& problem) {
  constexpr Index kLeastDepth = 4 * kWarps * kStepDepth;
  if (problem.batchInvariant || problem.empty()) return 1;
  const Index parts =
      lesser(multiprocessorsFor(context, problem) / Tiling<kSlots, kMostTokens>::countFor(problem),
             problem.k() / kLeastDepth);
  return parts < 2 ? 1 : greater(lesser(parts, problem.workspaceBytes / partBytes(problem)), 1);
}

Index workspace(const Context& context, const Problem& problem) {
  const Index parts = partsOfK(context, problem);
  return parts > 1 ? parts * partBytes(problem) : 0;
}

template <int kTokens>
void launchFor(const Problem& problem, Index parts, const Launch& launch) {
  const Tiling<kSlots, kTokens> tiling(problem, parts);
  const auto steps = static_cast<int>(ceilDiv(problem.k(), kStepDepth));
  const Grid grid{tiling.count() * parts, kThreads, kWarps * sizeof(WarpSums<kTokens>)};
  visitProblem(problem, [&]<class Any>(const Any& any) {
    launchKernel(problem.weight.type == WEFTLT_R_16F ? decodeKernel<Half, kTokens, Any>
                                                     : decodeKernel<BFloat16, kTokens, Any>,
                 grid, launch.stream,
                 Parameters<kTokens, Any>{any, tiling, PieceReader(problem.tokens),
                                          static_cast<unsigned>(parts), steps,
                                          reinterpret_cast<float*>(launch.workspace)});
  });
}

void run(const Context& context, const Problem& problem, const Launch& launch) {
  if (!hasAlignedPieces(problem.weight)) return launchPipelined(context, problem, launch);
  const Index n = problem.n();
  const Index parts = partsOfK(context, problem);
  (n <= 8    ? launchFor<8>
   : n <= 16 ? launchFor<16>
   : n <= 32 ? launchFor<32>
             : launchFor<kMostTokens>)(problem, parts, launch);
  if (parts > 1) launchFinish(problem, launch.workspace, static_cast<int>(parts), launch.stream);
}

const char* refusal(const Context& context, const Problem& problem) {
  return problem.weight.swizzled ? tensorCoreRefusal(context, problem) : "it needs a swizzled A";
}

/// Each tile reads its tokens from L2, which is about half as fast again as memory.
double cost(const Context& context, const Problem& problem) {
  constexpr double kL2Advantage = 1.5;
  const auto linesRead =
      static_cast<double>(kSlots * ceilDiv(problem.n(), kMostTokens) + problem.n());
  return streamingTime(context, problem) * std::max(1.0, linesRead / kSlots / kL2Advantage);
}

}  // namespace

const KernelFunctions kDecode{WEFTLT_DEVICE_CUDA, refusal, cost, onDevice<run>, workspace};

}  // namespace weftlt::cuda
