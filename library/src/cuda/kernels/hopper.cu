// The prefill kernel for Hopper. Each block stays on its multiprocessor and takes tile after tile.
// One thread feeds a ring of stages through the copy engine, and runs ahead into the next tile
// while two warpgroups multiply with wgmma and finish the last.
//
// A panel of the weight arrives in one bulk copy, unchanged. Eight rows of one of its chunks are a
// block of wgmma's unswizzled layout, but wgmma wants one stride from each eight rows to the next.
// So the first warpgroup takes the top halves of the tile's eight panels, and the second the
// bottom.
#include "cuda/estimates.h"
#include "cuda/kernels/aligned_tokens.h"
#include "cuda/kernels/epilogue.h"
#include "cuda/kernels/hardware_sm90.h"
#include "cuda/kernels/launch.h"
#include "cuda/kernels/wgmma_descriptor.h"
#include "cuda/launchers.h"
#include "cuda/matmul.h"

namespace weftlt::cuda {
namespace {

constexpr int kPanels = 8;
constexpr int kSlots = kPanels * kPanelRows;
constexpr int kWarpgroupSize = 4 * kWarpSize;
constexpr int kConsumers = 2 * kWarpgroupSize;
constexpr int kThreads = kConsumers + kWarpgroupSize;

// Each thread starts with 168 registers. The consumers would wait for ever if they claimed more
// than the producer's warpgroup releases.
constexpr int kProducerRegisters = 56;
constexpr int kConsumerRegisters = 224;
static_assert(kProducerRegisters + 2 * kConsumerRegisters <= 3 * 168);

constexpr int kStageDepth = 64;
constexpr int kLineBytes = 2 * kStageDepth;
constexpr int kPanelBytes = kPanelRows * kLineBytes;
constexpr int kWgmmaPieces = 2;
constexpr int kRingBytes = 192 << 10;
constexpr int kSwizzleAlignment = 1024;
/// What the ring leaves of shared memory holds the sums of this many tokens.
constexpr int kStagedTokens = 32;

/// K is padded to half a stage only. This stands in for a missing second half.
WEFTLT_DEVICE_DATA Piece zeros[kPanelBytes / 2 / kPieceBytes];

template <int kTokens, class AnyProblem>
struct Parameters {
  CUtensorMap tokenMap;
  AnyProblem problem;
  Tiling<kSlots, kTokens> tiling;
  int steps;
};

template <int kTokens>
struct Shared {
  struct Stage {
    std::byte tokens[kTokens * kLineBytes];
    std::byte panels[kPanels][kPanelBytes];
  };
  static constexpr int kStages = kRingBytes / sizeof(Stage);

  Stage stages[kStages];
  StagedSums<float, kSlots, kStagedTokens> sums;
  std::uint64_t filled[kStages];
  std::uint64_t emptied[kStages];
};

/// A position in the ring.
template <int kStages>
struct Turn {
  int stage = 0;
  int parity = 0;

  WEFTLT_DEVICE void advance() {
    if (++stage < kStages) return;
    stage = 0;
    parity ^= 1;
  }
};

template <int kTokens, class AnyProblem>
WEFTLT_DEVICE void produce(const Parameters<kTokens, AnyProblem>& parameters,
                           Shared<kTokens>& shared) {
  const Problem& problem = parameters.problem;
  const bool endsInHalfStage = problem.weight.outerStride % kStageDepth != 0;
  Turn<Shared<kTokens>::kStages> turn;
  for (unsigned index = blockIndex(); index < parameters.tiling.count(); index += blockCount()) {
    const Tile<kSlots> tile = parameters.tiling.at(problem, index);
    const auto tokenBatch = static_cast<int>(problem.tokens.batchStride != 0 ? tile.batch : 0);
    const std::uint16_t* panels[kPanels];
    WEFTLT_UNROLLED
    for (int i = 0; i < kPanels; ++i) {
      const Index row = roundDown(tile.rows.row(i * kPanelRows), kPanelRows);
      panels[i] = problem.weight.element<std::uint16_t>(row, 0, tile.batch);
    }

    WEFTLT_ROLLED
    for (int step = 0; step < parameters.steps; ++step, turn.advance()) {
      auto& stage = shared.stages[turn.stage];
      std::uint64_t* filled = &shared.filled[turn.stage];
      waitForPhase(&shared.emptied[turn.stage], turn.parity ^ 1);
      arriveExpecting(filled, sizeof stage);
      copyBox(stage.tokens, &parameters.tokenMap, step * kStageDepth,
              static_cast<int>(tile.tokens.begin), tokenBatch, filled);

      const bool half = endsInHalfStage && step + 1 == parameters.steps;
      WEFTLT_UNROLLED
      for (int i = 0; i < kPanels; ++i) {
        copyBulk(stage.panels[i], panels[i] + Index{step} * kPanelRows * kStageDepth,
                 half ? kPanelBytes / 2 : kPanelBytes, filled);
        if (half) copyBulk(stage.panels[i] + kPanelBytes / 2, zeros, kPanelBytes / 2, filled);
      }
    }
  }
}

template <class T, int kTokens>
class Consumer {
 public:
  WEFTLT_DEVICE explicit Consumer(Shared<kTokens>& shared)
      : shared_(shared), firstRow_(threadIndex() / kWarpgroupSize * 8) {}

  /// Keeps one group of wgmma in flight, and hands a stage back when the next has been issued.
  WEFTLT_DEVICE void multiply(int steps) {
    int previous = 0;
    pinRegisters(sums_);
    WEFTLT_ROLLED
    for (int step = 0; step < steps; ++step, turn_.advance()) {
      waitForPhase(&shared_.filled[turn_.stage], turn_.parity);
      syncWarp();
      issue(shared_.stages[turn_.stage], step > 0);
      waitForWgmma<1>();
      if (step > 0) release(previous);
      previous = turn_.stage;
    }
    waitForWgmma<0>();
    pinRegisters(sums_);
    release(previous);
  }

  template <class AnyProblem>
  WEFTLT_DEVICE void finish(const Epilogue<float, AnyProblem>& epilogue, const Tile<kSlots>& tile) {
    WEFTLT_ROLLED
    for (int first = 0; first < tile.tokens.size(); first += kStagedTokens) {
      syncFirst<kConsumers>();  // the last sums have been read
      stageSums(first);
      syncFirst<kConsumers>();
      Tile<kSlots> part = tile;
      part.tokens = {tile.tokens.begin + first,
                     lesser(tile.tokens.begin + first + kStagedTokens, tile.tokens.end)};
      epilogue.template finish<kConsumers>(part, shared_.sums);
    }
  }

 private:
  WEFTLT_DEVICE void issue(const typename Shared<kTokens>::Stage& stage, bool accumulate) {
    const std::uint32_t weights = sharedAddress(stage.panels) + firstRow_ * kPieceBytes;
    const std::uint32_t tokens = sharedAddress(stage.tokens);
    fenceWgmma();
    WEFTLT_UNROLLED
    for (int piece = 0; piece < kLineBytes / kPieceBytes; piece += kWgmmaPieces) {
      wgmma<T>(sums_, blockedDescriptor(weights + piece * kChunkBytes, kChunkBytes, kPanelBytes),
               swizzledDescriptor(tokens + piece * kPieceBytes), accumulate || piece > 0);
    }
    commitWgmma();
  }

  WEFTLT_DEVICE void release(int stage) {
    if (threadIndex() % kWarpSize == 0) arrive(&shared_.emptied[stage]);
    syncWarp();
  }

  /// A warp's 16 rows are its halves of two panels. Registers cannot be indexed at run time, so
  /// every fragment tests whether it is among those wanted.
  WEFTLT_DEVICE void stageSums(int firstToken) {
    const int slot = threadIndex() % kWarpgroupSize / kWarpSize * 2 * kPanelRows + firstRow_;
    WEFTLT_UNROLLED
    for (int token = 0; token < kTokens; token += 8) {
      if (token / kStagedTokens * kStagedTokens != firstToken) continue;
      shared_.sums.storeFragment(&sums_[token / 2], token % kStagedTokens, slot, kPanelRows);
    }
  }

  Shared<kTokens>& shared_;
  int firstRow_;  // of each panel
  Turn<Shared<kTokens>::kStages> turn_;
  float sums_[kTokens / 2] = {};
};

template <class T, int kTokens, class AnyProblem>
WEFTLT_KERNEL(kThreads, 1)
void hopperKernel(WEFTLT_PARAMETER Parameters<kTokens, AnyProblem> parameters) {
  const std::uint32_t slack = (0 - sharedAddress(sharedMemory())) % kSwizzleAlignment;
  auto& shared = *reinterpret_cast<Shared<kTokens>*>(sharedMemory() + slack);
  if (threadIndex() == 0) {
    for (int stage = 0; stage < Shared<kTokens>::kStages; ++stage) {
      initBarrier(&shared.filled[stage], 1);
      initBarrier(&shared.emptied[stage], kConsumers / kWarpSize);
    }
    fenceForCopyEngine();
  }
  syncBlock();

  if (threadIndex() < kConsumers) {
    claimRegisters<kConsumerRegisters>();
    const Epilogue<float, AnyProblem> epilogue(parameters.problem);
    Consumer<T, kTokens> consumer(shared);
    for (unsigned index = blockIndex(); index < parameters.tiling.count(); index += blockCount()) {
      consumer.multiply(parameters.steps);
      consumer.finish(epilogue, parameters.tiling.at(parameters.problem, index));
    }
  } else {
    releaseRegisters<kProducerRegisters>();
    if (threadIndex() == kConsumers) produce(parameters, shared);
  }
}

/// Whether a bulk copy and a tensor map can fetch the operands, if need be through the workspace.
bool copyEngineCanFetch(const Context& context, const Problem& problem) {
  const Matrix& tokens = problem.tokens;
  const bool batchesInterleave =
      tokens.batchStride != 0 && tokens.batchStride < tokens.outer * tokens.outerStride;
  return hasAlignedPieces(problem.weight) &&
         (tokensAreAligned(problem) ? !batchesInterleave : alignedTokenBytes(context, problem) > 0);
}

template <int kTokens>
void run(const Context& context, const Problem& given, const Launch& launch) {
  if (!copyEngineCanFetch(context, given)) return launchPipelined(context, given, launch);
  const Tiling<kSlots, kTokens> tiling(given);
  const Problem problem = alignTokens(context, given, launch);
  const Grid grid{lesser(tiling.count(), multiprocessorsFor(context, problem)), kThreads,
                  sizeof(Shared<kTokens>) + kSwizzleAlignment};
  const CUtensorMap map = makeTensorMap(problem.tokens, problem.batches, kTokens);
  const auto steps = static_cast<int>(ceilDiv(problem.k(), kStageDepth));
  visitProblem(problem, [&]<class Any>(const Any& any) {
    launchKernel(problem.weight.type == WEFTLT_R_16F ? hopperKernel<Half, kTokens, Any>
                                                     : hopperKernel<BFloat16, kTokens, Any>,
                 grid, launch.stream, Parameters<kTokens, Any>{map, any, tiling, steps});
  });
}

const char* refusal(const Context& context, const Problem& problem) {
  constexpr Index kMostMapElements = Index{1} << 38;
  if (context.computeCapability != 90) return "it needs a Hopper GPU";
  if (!problem.weight.swizzled) return "it needs a swizzled A";
  if (problem.batchInvariant) return "batch invariance needs one kernel at every N";
  if (problem.stacked() && problem.m() / 2 % kPanelRows != 0)
    return "with a stacked gate it needs H to be a multiple of 16";
  if (problem.n() > Index{1} << 30 || problem.n() * problem.tokens.outerStride > kMostMapElements ||
      problem.tokens.batchStride > kMostMapElements) {
    return "B is too large for a tensor map";
  }
  return tensorCoreRefusal(context, problem);
}

/// A narrow tile reads more shared memory for each product, and so falls further below the peak.
template <int kTokens>
double cost(const Context& context, const Problem& problem) {
  if (!copyEngineCanFetch(context, problem)) return kPipelined.cost(context, problem) + 1;
  return tiledTime(context, problem, kSlots, kTokens,
                   kTokens == 256   ? 0.8
                   : kTokens == 128 ? 0.68
                                    : 0.45);
}

template <int kTokens>
constexpr KernelFunctions functionsFor() {
  return {WEFTLT_DEVICE_CUDA, refusal, cost<kTokens>, onDevice<run<kTokens>>, alignedTokenBytes};
}

}  // namespace

const KernelFunctions kHopper64 = functionsFor<64>();
const KernelFunctions kHopper128 = functionsFor<128>();
const KernelFunctions kHopper256 = functionsFor<256>();

}  // namespace weftlt::cuda
