// The prefill kernel for Hopper. Each block stays on its multiprocessor and takes tile after tile.
// One thread feeds a ring of stages through the copy engine, and runs ahead into the next tile
// while two warpgroups multiply with wgmma and finish the last.
//
// A panel of the weight arrives in one bulk copy, unchanged. Eight rows of one of its chunks are a
// block of wgmma's unswizzled layout, but wgmma wants one stride from each eight rows to the next.
// So the first warpgroup takes the top halves of the tile's eight panels, and the second the
// bottom.
//
// FP8 takes the same path, byte for byte. Its tensor cores keep few bits of a sum, so unless the
// caller allows that, each stage is summed by itself and then added in f32, under any scales along
// K.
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

constexpr int kLineBytes = 128;
constexpr int kPanelBytes = kPanelRows * kLineBytes;
constexpr int kWgmmaPieces = 2;
constexpr int kRingBytes = 192 << 10;
constexpr int kSwizzleAlignment = 1024;
/// What the ring leaves of shared memory holds the sums of this many tokens.
constexpr int kStagedTokens = 32;

/// K is padded to half a stage only. This stands in for a missing second half.
WEFTLT_DEVICE_DATA Piece zeros[kPanelBytes / 2 / kPieceBytes];

/// The producer's warps that fetch scales, by turns, since one would not keep up.
constexpr int kScaleWarps = 3;

/// Whether a kernel has the registers to add each stage's sums in f32.
template <bool kFp8, int kTokens>
constexpr bool kPromotes = kFp8 && kTokens <= 128;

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
  float scales[kStages][kSlots + kTokens];  // of the rows, and then of the tokens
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
  const bool endsInHalfStage =
      byteCount(problem.weight.type, problem.weight.outerStride) % kLineBytes != 0;
  Turn<Shared<kTokens>::kStages> turn;
  for (unsigned index = blockIndex(); index < parameters.tiling.count(); index += blockCount()) {
    const Tile<kSlots> tile = parameters.tiling.at(problem, index);
    if (tile.tokens.empty()) return;
    const auto tokenBatch = static_cast<int>(problem.tokens.batchStride != 0 ? tile.batch : 0);
    const std::byte* panels[kPanels];
    WEFTLT_UNROLLED
    for (int i = 0; i < kPanels; ++i) {
      const Index row = roundDown(tile.rows.row(i * kPanelRows), kPanelRows);
      panels[i] = problem.weight.batch(tile.batch).at(row, 0);
    }

    WEFTLT_ROLLED
    for (int step = 0; step < parameters.steps; ++step, turn.advance()) {
      auto& stage = shared.stages[turn.stage];
      std::uint64_t* filled = &shared.filled[turn.stage];
      waitForPhase(&shared.emptied[turn.stage], turn.parity ^ 1);
      arriveExpecting(filled, sizeof stage);
      copyBox(stage.tokens, &parameters.tokenMap, step * kLineBytes,
              static_cast<int>(tile.tokens.begin), tokenBatch, filled);

      const bool half = endsInHalfStage && step + 1 == parameters.steps;
      WEFTLT_UNROLLED
      for (int i = 0; i < kPanels; ++i) {
        copyBulk(stage.panels[i], panels[i] + Index{step} * kPanelBytes,
                 half ? kPanelBytes / 2 : kPanelBytes, filled);
        if (half) copyBulk(stage.panels[i] + kPanelBytes / 2, zeros, kPanelBytes / 2, filled);
      }
    }
  }
}

template <int kTokens, class AnyProblem>
WEFTLT_DEVICE void produceScales(const Parameters<kTokens, AnyProblem>& parameters,
                                 Shared<kTokens>& shared, int warp) {
  const Problem& problem = parameters.problem;
  const int lane = threadIndex() % kWarpSize;
  Turn<Shared<kTokens>::kStages> turn;
  int whose = 0;
  for (unsigned index = blockIndex(); index < parameters.tiling.count(); index += blockCount()) {
    const Tile<kSlots> tile = parameters.tiling.at(problem, index);
    if (tile.tokens.empty()) return;
    WEFTLT_ROLLED
    for (int step = 0; step < parameters.steps;
         ++step, turn.advance(), whose = (whose + 1) % kScaleWarps) {
      if (whose != warp) continue;
      float values[(kSlots + kTokens) / kWarpSize];
      WEFTLT_UNROLLED
      for (int i = 0; i < (kSlots + kTokens) / kWarpSize; ++i) {
        const bool ofRow = i < kSlots / kWarpSize;
        const int slot = i * kWarpSize + lane;
        const Scales& scales = ofRow ? problem.weightScales : problem.tokenScales;
        const Index line = ofRow ? tile.rows.row(slot)
                                 : lesser(tile.tokens.begin + slot - kSlots, tile.tokens.end - 1);
        values[i] = scales.present
                        ? reinterpret_cast<const float*>(
                              scales.data)[scales.offset(line, step * kLineBytes, tile.batch)]
                        : 1;
      }
      waitForPhase(&shared.emptied[turn.stage], turn.parity ^ 1);
      WEFTLT_UNROLLED
      for (int i = 0; i < (kSlots + kTokens) / kWarpSize; ++i)
        shared.scales[turn.stage][i * kWarpSize + lane] = values[i];
      syncWarp();
      if (lane == 0) arrive(&shared.filled[turn.stage]);
    }
  }
}

template <int kTokens>
class Consumer {
  using Sums = float[kTokens / 2];

 public:
  WEFTLT_DEVICE explicit Consumer(Shared<kTokens>& shared)
      : shared_(shared), firstRow_(threadIndex() / kWarpgroupSize * 8) {}

  /// Keeps one group of wgmma in flight, and hands a stage back when the next has been issued.
  template <class A, class B>
  WEFTLT_DEVICE void multiply(int steps) {
    int previous = 0;
    pinRegisters(sums_);
    WEFTLT_ROLLED
    for (int step = 0; step < steps; ++step, turn_.advance()) {
      issue<A, B>(sums_, step > 0);
      waitForWgmma<1>();
      if (step > 0) release(previous);
      previous = turn_.stage;
    }
    waitForWgmma<0>();
    pinRegisters(sums_);
    release(previous);
  }

  /// While one warpgroup adds, the other has the tensor cores.
  template <class A, class B>
  WEFTLT_DEVICE void multiplyAndPromote(int steps, bool scaled) {
    Sums partial = {};
    WEFTLT_UNROLLED
    for (float& sum : sums_) sum = 0;
    WEFTLT_ROLLED
    for (int step = 0; step < steps; ++step, turn_.advance()) {
      pinRegisters(partial);
      issue<A, B>(partial, false);
      waitForWgmma<0>();
      pinRegisters(partial);
      if (scaled) {
        addScaled(partial, shared_.scales[turn_.stage]);
        syncWarp();  // all lanes have read the scales
        release(turn_.stage);
      } else {
        release(turn_.stage);
        WEFTLT_UNROLLED
        for (int i = 0; i < kTokens / 2; ++i) sums_[i] += partial[i];
      }
    }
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
  /// A warp's 16 rows are its halves of two panels.
  WEFTLT_DEVICE int firstSlot() const {
    return threadIndex() % kWarpgroupSize / kWarpSize * 2 * kPanelRows + firstRow_;
  }

  WEFTLT_DEVICE void addScaled(const Sums& partial, const float* scales) {
    const int lane = threadIndex() % kWarpSize;
    const float* ofRows = scales + firstSlot() + lane / 4;
    const float* ofTokens = scales + kSlots + lane % 4 * 2;
    WEFTLT_UNROLLED
    for (int i = 0; i < kTokens / 2; ++i)
      sums_[i] = std::fma(partial[i] * ofTokens[i / 4 * 8 + i % 2], ofRows[i % 4 / 2 * kPanelRows],
                          sums_[i]);
  }

  template <class A, class B>
  WEFTLT_DEVICE void issue(Sums& sums, bool accumulate) {
    waitForPhase(&shared_.filled[turn_.stage], turn_.parity);
    syncWarp();
    const auto& stage = shared_.stages[turn_.stage];
    const std::uint32_t weights = sharedAddress(stage.panels) + firstRow_ * kPieceBytes;
    const std::uint32_t tokens = sharedAddress(stage.tokens);
    fenceWgmma();
    WEFTLT_UNROLLED
    for (int piece = 0; piece < kLineBytes / kPieceBytes; piece += kWgmmaPieces) {
      wgmma<A, B>(sums, blockedDescriptor(weights + piece * kChunkBytes, kChunkBytes, kPanelBytes),
                  swizzledDescriptor(tokens + piece * kPieceBytes), accumulate || piece > 0);
    }
    commitWgmma();
  }

  WEFTLT_DEVICE void release(int stage) {
    if (threadIndex() % kWarpSize == 0) arrive(&shared_.emptied[stage]);
    syncWarp();
  }

  /// Registers cannot be indexed at run time, so every fragment tests whether it is among those
  /// wanted.
  WEFTLT_DEVICE void stageSums(int firstToken) {
    const int slot = firstSlot();
    WEFTLT_UNROLLED
    for (int token = 0; token < kTokens; token += 8) {
      if (token / kStagedTokens * kStagedTokens != firstToken) continue;
      shared_.sums.storeFragment(&sums_[token / 2], token % kStagedTokens, slot, kPanelRows);
    }
  }

  Shared<kTokens>& shared_;
  int firstRow_;  // of each panel
  Turn<Shared<kTokens>::kStages> turn_;
  Sums sums_ = {};
};

/// Calls `visit(A{}, B{})` with the operands' types.
template <bool kFp8, class Visitor>
WEFTLT_DEVICE void visitTypes(const Problem& problem, const Visitor& visit) {
  if constexpr (kFp8) {
    const auto withA = [&](auto a) {
      problem.tokens.type == WEFTLT_R_8F_E4M3 ? visit(a, E4M3{}) : visit(a, E5M2{});
    };
    problem.weight.type == WEFTLT_R_8F_E4M3 ? withA(E4M3{}) : withA(E5M2{});
  } else {
    problem.weight.type == WEFTLT_R_16F ? visit(Half{}, Half{}) : visit(BFloat16{}, BFloat16{});
  }
}

template <bool kFp8, int kTokens, class AnyProblem>
WEFTLT_DEVICE void consume(const Parameters<kTokens, AnyProblem>& parameters,
                           Shared<kTokens>& shared) {
  const Epilogue<float, AnyProblem> epilogue(parameters.problem);
  Consumer<kTokens> consumer(shared);
  for (unsigned index = blockIndex(); index < parameters.tiling.count(); index += blockCount()) {
    // Finding the tile twice spares the multiply loop its registers.
    if (parameters.problem.groups.present() &&
        parameters.tiling.at(parameters.problem, index).tokens.empty())
      return;
    visitTypes<kFp8>(parameters.problem, [&](auto a, auto b) {
      if constexpr (kPromotes<kFp8, kTokens>) {
        consumer.template multiplyAndPromote<decltype(a), decltype(b)>(
            parameters.steps, parameters.problem.scalesAlongK());
      } else {
        consumer.template multiply<decltype(a), decltype(b)>(parameters.steps);
      }
    });
    consumer.finish(epilogue, parameters.tiling.at(parameters.problem, index));
  }
}

template <bool kFp8, int kTokens, class AnyProblem>
WEFTLT_KERNEL(kThreads, 1)
void hopperKernel(WEFTLT_PARAMETER Parameters<kTokens, AnyProblem> parameters) {
  const std::uint32_t slack = (0 - sharedAddress(sharedMemory())) % kSwizzleAlignment;
  auto& shared = *reinterpret_cast<Shared<kTokens>*>(sharedMemory() + slack);
  if (threadIndex() == 0) {
    for (int stage = 0; stage < Shared<kTokens>::kStages; ++stage) {
      initBarrier(&shared.filled[stage], parameters.problem.scalesAlongK() ? 2 : 1);
      initBarrier(&shared.emptied[stage], kConsumers / kWarpSize);
    }
    fenceForCopyEngine();
  }
  syncBlock();

  if (threadIndex() < kConsumers) {
    claimRegisters<kConsumerRegisters>();
    consume<kFp8>(parameters, shared);
  } else {
    releaseRegisters<kProducerRegisters>();
    if (threadIndex() == kConsumers) produce(parameters, shared);
    if constexpr (kPromotes<kFp8, kTokens>) {
      const int warp = (threadIndex() - kConsumers) / kWarpSize - 1;
      if (warp >= 0 && parameters.problem.scalesAlongK()) produceScales(parameters, shared, warp);
    }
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
  if (!copyEngineCanFetch(context, given)) {
    logHandingOn("sm80_prefill", "the copy engine cannot fetch A, or B even through the workspace");
    return launchPipelined(context, given, launch);
  }
  const Tiling<kSlots, kTokens> tiling(given);
  const Problem problem = alignTokens(context, given, launch);
  const Grid grid{lesser(tiling.count(), multiprocessorsFor(context, problem)), kThreads,
                  sizeof(Shared<kTokens>) + kSwizzleAlignment};
  const CUtensorMap map = makeTensorMap(problem.tokens, problem.batches, kTokens);
  const auto steps =
      static_cast<int>(ceilDiv(byteCount(problem.weight.type, problem.k()), kLineBytes));
  visitProblem(problem, [&]<class Any>(const Any& any) {
    launchKernel(isFp8(problem.weight.type) ? hopperKernel<true, kTokens, Any>
                                            : hopperKernel<false, kTokens, Any>,
                 grid, launch.stream, Parameters<kTokens, Any>{map, any, tiling, steps});
  });
}

template <int kTokens>
const char* quantisedRefusal(const Problem& problem) {
  if (!isFp8(problem.weight.type) || !isFp8(problem.tokens.type))
    return "it needs a quantised A and its B both in FP8";
  if (problem.pedantic) return "its FP8 sums are short, and the compute type is pedantic";
  if (!kPromotes<true, kTokens> && (!problem.fastAccumulation || problem.scalesAlongK()))
    return "in FP8 it needs FAST_ACCUM, and no scales along K";
  for (const Scales* scales : {&problem.weightScales, &problem.tokenScales}) {
    if (scales->groupDepth() < kLineBytes || scales->type != WEFTLT_R_32F)
      return "it needs f32 scales, in groups of 128 or more";
  }
  return nullptr;
}

template <int kTokens>
const char* refusal(const Context& context, const Problem& problem) {
  constexpr Index kMostMapElements = Index{1} << 38;
  if (context.computeCapability != 90) return "it needs a Hopper GPU";
  if (!problem.weight.swizzled) return "it needs a swizzled A";
  if (const char* reason =
          isQuantised(problem.weight.type) ? quantisedRefusal<kTokens>(problem) : nullptr)
    return reason;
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
                   (isFp8(problem.weight.type) ? 2 : 1) * (kTokens == 256   ? 0.8
                                                           : kTokens == 128 ? 0.68
                                                                            : 0.45));
}

template <int kTokens>
constexpr KernelFunctions functionsFor() {
  return {WEFTLT_DEVICE_CUDA, refusal<kTokens>, cost<kTokens>, onDevice<run<kTokens>>,
          alignedTokenBytes};
}

}  // namespace

const KernelFunctions kHopper64 = functionsFor<64>();
const KernelFunctions kHopper128 = functionsFor<128>();
const KernelFunctions kHopper256 = functionsFor<256>();

}  // namespace weftlt::cuda
