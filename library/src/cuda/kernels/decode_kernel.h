// The kernel for few tokens, and for quantised weights on GPUs without wgmma. Each warp streams its
// own rows through a ring in shared memory, with several stages in flight.
//
// A team of warps shares the tokens, of which each loads eight. So the more tokens a tile has, the
// more rows it has, and the fewer teams there are to take turns along K. Their sums are added in a
// fixed order.
#pragma once

#include "cuda/estimates.h"
#include "cuda/kernels/decode_products.h"
#include "cuda/kernels/epilogue.h"
#include "cuda/kernels/launch.h"
#include "cuda/kernels/split_k.h"

namespace weftlt::cuda::decode {

inline constexpr int kWarps = 8;
inline constexpr int kThreads = kWarps * kWarpSize;

/// The rows of a tile that has 8, 16, 32 or 64 tokens.
WEFTLT_INLINE constexpr int slotsFor(int tokens) { return tokens / kWarpTokens * kWarpSlots; }

template <class Family, int kTokens, class AnyProblem>
struct Parameters {
  AnyProblem problem;
  Tiling<slotsFor(kTokens), kTokens> tiling;
  WeightSteps weightSteps;
  TokenSource<Family> tokens;
  ScaleSources scales;
  SplitK split;
  int steps;
};

/// It is about what sm_86, sm_89 and sm_120 give a block, and the others give two.
inline constexpr int kRingBytes = 96 << 10;

template <class Family, int kTokens>
struct Shared {
  static constexpr int kTeamWarps = kTokens / kWarpTokens;
  static constexpr int kTeams = kWarps / kTeamWarps;
  static constexpr int kStages = kRingBytes / (kWarps * sizeof(Stage<Family>));

  union {
    Stage<Family> stages[kStages][kWarps];
    StagedSums<typename Family::Sum, slotsFor(kTokens), kTokens> sums[kTeams];
  };
  /// It waits here, and leaves its registers to the main loop.
  Tile<slotsFor(kTokens)> tile;
  bool isLast;
};

template <class Family, int kTokens, class AnyProblem>
class Block {
  using Memory = Shared<Family, kTokens>;
  using Sum = typename Family::Sum;
  static constexpr int kSlots = slotsFor(kTokens);
  static constexpr int kTeamWarps = Memory::kTeamWarps;
  static constexpr int kTeams = Memory::kTeams;
  static constexpr int kStages = Memory::kStages;

 public:
  WEFTLT_DEVICE Block(const Parameters<Family, kTokens, AnyProblem>& parameters,
                      const Tile<kSlots>& tile)
      : parameters_(parameters),
        tile_(tile),
        step_(parameters.split.firstStep(ownPart(), parameters.steps) + team()),
        end_(parameters.split.firstStep(ownPart() + 1, parameters.steps)),
        weights_(parameters.problem.weight, parameters.weightSteps, tile, firstSlot(),
                 firstStage(warp())) {}

  WEFTLT_DEVICE void prefetch() const {
    WEFTLT_ROLLED
    for (int step = step_; step < end_ && step < step_ + kStages * kTeams; step += kTeams)
      weights_.prefetch(step);
  }

  /// Leaves each team's sums in shared memory.
  WEFTLT_DEVICE void multiply() const {
    const Problem& problem = parameters_.problem;
    if (threadIndex() == 0) shared().tile = tile_;
    const TokenLoader<Family> tokens(problem.tokens, parameters_.tokens, tile_,
                                     warp() % kTeamWarps * kWarpTokens, firstStage(warp()));
    const auto plainEnd = static_cast<int>(lesser(end_, parameters_.tokens.plainSteps));
    const auto startLoading = [&](int step, std::uint32_t stage) {
      if (step < plainEnd) {
        weights_.copy(step, true, stage);
        tokens.copyPlain(step, stage);
      } else if (step < end_) {
        weights_.copy(step, false, stage);
        tokens.copyAny(step, stage);
      }
      commitCopies();  // even if empty, so that the count of pending groups stays the same
    };
    Product<Family, kTokens> product(problem, parameters_.scales, tile_, firstSlot(), step_,
                                     firstStage(warp()), firstStage(team() * kTeamWarps));
    constexpr std::uint32_t kStageBytes = sizeof shared().stages[0];
    WEFTLT_ROLLED
    for (int i = 0; i < kStages - 1; ++i) startLoading(step_ + i * kTeams, i * kStageBytes);
    parameters_.split.begin(index());

    std::uint32_t stage = 0;
    std::uint32_t previous = (kStages - 1) * kStageBytes;
    WEFTLT_ROLLED
    for (int step = step_; step < end_; step += kTeams) {
      waitForCopies<kStages - 2>();
      syncOwnTeam();  // this step has landed, and the team has left the stage that is filled next
      startLoading(step + (kStages - 1) * kTeams, previous);
      product.add(stage, step + kTeams);
      previous = stage;
      stage = stage < (kStages - 1) * kStageBytes ? stage + kStageBytes : 0;
    }

    syncBlock();  // the sums take the stages' place
    product.sums.forEach([&](int row, int group, int token) {
      shared().sums[team()].at[group * kWarpTokens + 2 * laneInLine() + token]
                              [firstSlot() + slotOfRow<Family>(row)] =
          product.sums.of(row, group, token);
    });
    syncBlock();  // every team's sums are there
  }

  /// Leaves the whole of K's sums in the first team's place. False if another block will.
  WEFTLT_DEVICE bool addUp() const {
    const SplitK& split = parameters_.split;
    const auto sumsOf = [&](unsigned part) {
      return split.sumsOf<kSlots * kTokens>(index(), part);
    };
    forEachRun([&](Run<Sum>& run, int token, int slot, int item) {
      WEFTLT_UNROLLED
      for (int other = 1; other < kTeams; ++other) addTo(run, shared().sums[other](token, slot));
      if (split.parts() > 1) sumsOf(ownPart())[item] = bitCast<Piece>(run);
    });
    if (split.parts() > 1) {
      if (!split.isLast<kThreads>(index(), shared().isLast)) return false;
      forEachRun([&](Run<Sum>& run, int /*token*/, int /*slot*/, int item) {
        Run<Sum> total{};
        for (unsigned part = 0; part < split.parts(); ++part)
          addTo(total, bitCast<Run<Sum>>(loadFromL2(&sumsOf(part)[item])));
        run = total;
      });
    }
    syncBlock();
    return true;
  }

  WEFTLT_DEVICE static Memory& shared() { return *reinterpret_cast<Memory*>(sharedMemory()); }

 private:
  WEFTLT_DEVICE static Stage<Family>& firstStage(int warp) { return shared().stages[0][warp]; }
  WEFTLT_DEVICE static int warp() { return static_cast<unsigned>(threadIndex()) / kWarpSize; }
  WEFTLT_DEVICE static int team() { return warp() / kTeamWarps; }
  WEFTLT_DEVICE static int firstSlot() { return warp() % kTeamWarps * kWarpSlots; }

  WEFTLT_DEVICE unsigned index() const { return blockIndex() / parameters_.split.parts(); }
  WEFTLT_DEVICE unsigned ownPart() const { return blockIndex() % parameters_.split.parts(); }

  /// Team 0 is the whole block's, in SplitK.
  WEFTLT_DEVICE static void syncOwnTeam() {
    kTeamWarps == 1 ? syncWarp() : syncTeam<kTeamWarps * kWarpSize>(1 + team());
  }

  WEFTLT_DEVICE static void addTo(Run<Sum>& sums, const Run<Sum>& more) {
    WEFTLT_UNROLLED
    for (int i = 0; i < kRun; ++i) sums.at[i] += more.at[i];
  }

  template <class Visitor>
  WEFTLT_DEVICE void forEachRun(const Visitor& visit) const {
    constexpr int kRuns = kSlots / kRun;
    WEFTLT_ROLLED
    for (int item = threadIndex(); item < shared().tile.tokens.size() * kRuns; item += kThreads) {
      const int token = item / kRuns;
      const int slot = item % kRuns * kRun;
      visit(*reinterpret_cast<Run<Sum>*>(&shared().sums[0].at[token][slot]), token, slot, item);
    }
  }

  const Parameters<Family, kTokens, AnyProblem>& parameters_;
  const Tile<kSlots>& tile_;
  int step_;
  int end_;
  WeightLoader<Family> weights_;
};

/// Two blocks share a multiprocessor if their registers allow it.
template <class Family, int kTokens, class AnyProblem>
WEFTLT_KERNEL(kThreads, (kTokens <= (Family::kScales ? 16 : 32) ? 2 : 1))
void decodeKernel(WEFTLT_PARAMETER Parameters<Family, kTokens, AnyProblem> parameters) {
  const bool grouped = parameters.problem.groups.present();
  if (grouped) waitForEarlierKernels();
  const auto tile =
      parameters.tiling.at(parameters.problem, blockIndex() / parameters.split.parts());
  if (tile.tokens.empty()) return;
  const Block<Family, kTokens, AnyProblem> block(parameters, tile);
  if (!grouped) {
    block.prefetch();
    waitForEarlierKernels();
  }
  block.multiply();
  if (block.addUp())
    finishTile<kThreads, typename Family::Sum>(parameters.problem, block.shared().tile,
                                               block.shared().sums[0]);
}

template <class Family, int kTokens, class AnyProblem>
void launchWith(const AnyProblem& problem, Index parts, const Launch& launch) {
  const Tiling<slotsFor(kTokens), kTokens> tiling(problem);
  const Grid grid{.blocks = tiling.count() * parts,
                  .threads = kThreads,
                  .sharedBytes = sizeof(Shared<Family, kTokens>),
                  .startsEarly = true};
  launchKernel(decodeKernel<Family, kTokens, AnyProblem>, grid, launch.stream,
               {problem, tiling, WeightSteps(problem.weight, kStepDepth<Family>),
                TokenSource<Family>(problem.tokens), ScaleSources(problem),
                SplitK(tiling.count(), parts, launch.workspace),
                static_cast<int>(ceilDiv(problem.k(), kStepDepth<Family>))});
}

template <class Family>
void launchAs(const Problem& problem, const Estimate& plan, const Launch& launch) {
  if (problem.composed != nullptr) {
    return launchWith<Family, kUsualTokens>(ComposedProblem{problem, *problem.composed}, plan.parts,
                                            launch);
  }
  (plan.tile.tokens == 8    ? launchWith<Family, 8, Problem>
   : plan.tile.tokens == 16 ? launchWith<Family, 16, Problem>
   : plan.tile.tokens == 32 ? launchWith<Family, 32, Problem>
                            : launchWith<Family, 64, Problem>)(problem, plan.parts, launch);
}

}  // namespace weftlt::cuda::decode
