// The prefill kernel for Hopper. Each block stays on its multiprocessor and takes tile after tile.
// A producer fills a ring of stages through the copy engine, and runs ahead into the next tile
// while two warpgroups multiply with wgmma and finish the last.
//
// FP8 takes the same path as 16 bits, byte for byte. Its tensor cores keep few bits of a sum, so
// unless the caller allows that, each stage is summed by itself and then added in f32, under any
// scales along K. Other quantised weights are widened in the consumers' registers.
#include "cuda/estimates.h"
#include "cuda/kernels/aligned_tokens.h"
#include "cuda/kernels/hopper_consumer.h"
#include "cuda/kernels/hopper_producer.h"
#include "cuda/kernels/launch.h"
#include "cuda/launchers.h"
#include "cuda/matmul.h"
#include "cuda/tensor_maps.h"

namespace weftlt::cuda {
namespace hopper {
namespace {

constexpr int kThreads = kConsumers + kWarpgroupSize;
constexpr int kSwizzleAlignment = 1024;

// The consumers would wait for ever if they claimed more than the producer's warpgroup releases.
constexpr int kStartingRegisters = 168;
constexpr int kProducerRegisters = 72;
constexpr int kConsumerRegisters = 216;
static_assert(kProducerRegisters + 2 * kConsumerRegisters <= 3 * kStartingRegisters);

template <class Family, int kTokens, class AnyProblem>
WEFTLT_KERNEL(kThreads, 1)
void hopperKernel(WEFTLT_PARAMETER Parameters<kTokens, AnyProblem> parameters) {
  using Memory = Shared<Family, kTokens>;
  const std::uint32_t slack = (0 - sharedAddress(sharedMemory())) % kSwizzleAlignment;
  auto& shared = *reinterpret_cast<Memory*>(sharedMemory() + slack);
  const bool paired = parameters.tiling.isPaired();
  if (threadIndex() == 0) {
    for (int stage = 0; stage < Memory::kStages; ++stage) {
      initBarrier(&shared.filled[stage], parameters.hasScales ? 2 : 1);
      initBarrier(&shared.emptied[stage], (paired ? 2 : 1) * kConsumers / kWarpSize);
    }
    fenceForCopyEngine();
  }
  paired ? syncCluster() : syncBlock();
  waitForEarlierKernels();

  const int producerWarp = shuffle(threadIndex() / kWarpSize, 0) - kConsumers / kWarpSize;
  if (producerWarp < 0) {
    claimRegisters<kConsumerRegisters>();
    Consumer<Family, kTokens, AnyProblem> consumer(parameters, shared);
    forEachWork(parameters, [&](const Work& work) { consumer.run(work); });
  } else {
    releaseRegisters<kProducerRegisters>();
    if (producerWarp == 0) produce(parameters, shared);
    if constexpr (kPromotes<Family, kTokens>) {
      if (producerWarp > 0 && parameters.hasScales)
        produceScales(parameters, shared, producerWarp - 1);
    }
  }
}

bool isWidened(const Problem& problem) {
  return elementBytes(problem.weight.type) < elementBytes(problem.tokens.type);
}

/// Whether tensor maps can describe the operands, if need be through the workspace.
bool copyEngineCanFetch(const Problem& problem) {
  const Matrix& tokens = problem.tokens;
  const bool batchesInterleave =
      tokens.batchStride != 0 && tokens.batchStride < tokens.outer * tokens.outerStride;
  return hasAlignedPieces(problem.weight) &&
         (tokensAreAligned(problem) ? !batchesInterleave : alignedTokenBytes(problem) > 0);
}

/// The kernel with tiles of kTokens. If kPaired, two blocks form a cluster and share their tokens.
template <int kTokens, bool kPaired>
struct Variant {
  static constexpr bool kWidens = kTokens == 64 || kTokens == 128;
  /// The interpreter is slow to build, so the narrowest tiles leave it to a wider one.
  static constexpr bool kInterprets = kTokens >= 64;
  static bool passesOn(const Problem& problem) {
    return !kInterprets && problem.composed != nullptr;
  }

  static const char* refusal(const Context& context, const Problem& problem) {
    constexpr Index kMostMapElements = Index{1} << 38;
    if (context.computeCapability != 90) return "it needs a Hopper GPU";
    if (!problem.weight.swizzled) return "it needs a swizzled A";
    if (const char* reason = streamingRefusal(problem)) return reason;
    if (const char* reason = quantisedRefusal(problem)) return reason;
    if (problem.batchInvariant) return "batch invariance needs one kernel at every N";
    if (problem.stacked() && problem.m() / 2 % kPanelRows != 0)
      return "with a stacked gate it needs H to be a multiple of 16";
    if (kPaired && multiprocessorsFor(context, problem) < 2) return "it needs two multiprocessors";
    if (problem.n() > Index{1} << 30 || problem.k() > Index{1} << 28 ||
        problem.n() * problem.tokens.outerStride > kMostMapElements ||
        problem.m() * problem.k() > kMostMapElements || problem.m() > Index{1} << 30 ||
        greater(problem.weight.batchStride, problem.tokens.batchStride) > kMostMapElements) {
      return "A or B is too large for a tensor map";
    }
    return nullptr;
  }

  static const char* quantisedRefusal(const Problem& problem) {
    if (isWidened(problem)) {
      if (!kWidens || elementBytes(problem.tokens.type) != 2)
        return "it widens A only for a B of 16 bits, in tiles of 64 or 128 tokens";
      return problem.tokenScales.present ? "it has scales of B along K only in FP8" : nullptr;
    }
    if (!isQuantised(problem.weight.type)) return nullptr;
    if (const char* reason = fp8Refusal(problem)) return reason;
    if (!kPromotes<Fp8, kTokens> && (!problem.fastAccumulation || problem.scalesAlongK()))
      return "in FP8 it needs FAST_ACCUM, and no scales along K";
    if (lesser(problem.weightScales.groupDepth(), problem.tokenScales.groupDepth()) <
        kStepDepth<Fp8>)
      return "in FP8 it needs groups of 128 or more";
    return nullptr;
  }

  /// A narrow tile reads more shared memory for each product, and so falls further below the peak.
  static Estimate estimateFor(const Context& context, const Problem& problem) {
    const double ofWidth = kPaired          ? 0.9
                           : kTokens == 256 ? 0.84
                           : kTokens == 128 ? 0.75
                                            : kTokens / 128.0;
    const double ofType = isWidened(problem) ? 0.8 : isFp8(problem.weight.type) ? 2 : 1;
    const TileShape tile{kSlots, kTokens, ofWidth * ofType * ratesOf(context).peakFlops};
    return estimate(context, problem, tile, kPaired ? 0 : workspaceAfterTokens(problem));
  }

  static double cost(const Context& context, const Problem& problem) {
    if (passesOn(problem)) return kHopper64.cost(context, problem) + 1;
    if (!copyEngineCanFetch(problem)) return kPipelined.cost(context, problem) + 1;
    // With one tile of rows, the second block of each pair would have none.
    return estimateFor(context, problem).time * (kPaired && problem.m() <= kSlots ? 2 : 1);
  }

  static Index workspace(const Context& context, const Problem& problem) {
    if (passesOn(problem)) return kHopper64.workspace(context, problem);
    return alignedTokenBytes(problem) + estimateFor(context, problem).workspaceBytes;
  }

  static void run(const Context& context, const Problem& given, const Launch& lent) {
    if (passesOn(given)) {
      *lent.ran = &kHopper64;
      return Variant<64, false>::run(context, given, lent);
    }
    if (!copyEngineCanFetch(given))
      return handOn(context, given, lent,
                    "the copy engine cannot fetch A, or B even through the workspace");
    const Index parts = estimateFor(context, given).parts;
    Launch launch = lent;
    const Problem problem = alignTokens(given, launch);
    const auto launchFor = [&]<class Any>(const Any& any) {
      if constexpr (kWidens) {
        if (isWidened(any)) return launchAs<Widened>(context, any, parts, launch);
      }
      (isFp8(any.weight.type) ? launchAs<Fp8, Any> : launchAs<Pairs, Any>)(context, any, parts,
                                                                           launch);
    };
    if constexpr (kInterprets) {
      visitProblem(problem, launchFor);
    } else {
      launchFor(problem);
    }
  }

  template <class Family, class AnyProblem>
  static void launchAs(const Context& context, const AnyProblem& problem, Index parts,
                       const Launch& launch) {
    constexpr int kCluster = kPaired ? 2 : 1;
    const Tiling<kSlots, kTokens> tiling(problem, kPaired);
    const Index panelBytes = problem.weight.bytesOf(kPanelRows * kStepDepth<Family>);
    const Grid grid{.blocks = lesser(tiling.count() * parts,
                                     roundDown(multiprocessorsFor(context, problem), kCluster)),
                    .threads = kThreads,
                    .sharedBytes = sizeof(Shared<Family, kTokens>) + kSwizzleAlignment,
                    .startsEarly = true,
                    .clusterBlocks = kCluster,
                    .registers = kStartingRegisters};
    launchKernel(
        hopperKernel<Family, kTokens, AnyProblem>, grid, launch.stream,
        {makeWeightMap(problem, kPanels, panelBytes), makeTokenMap(problem, kTokens / kCluster),
         problem, tiling, ScaleSource(scalesOfWeight(problem), problem.k()),
         ScaleSource(problem.tokenScales, problem.k()),
         SplitK(tiling.count(), parts, launch.workspace),
         static_cast<int>(ceilDiv(problem.k(), kStepDepth<Family>)), static_cast<int>(panelBytes),
         Family::kWidens || problem.scalesAlongK(), finishesInRegisters(problem)});
  }

  static constexpr KernelFunctions functions() {
    return {WEFTLT_DEVICE_CUDA, refusal, cost, onDevice<run>, workspace};
  }
};

}  // namespace
}  // namespace hopper

const KernelFunctions kHopper16 = hopper::Variant<16, false>::functions();
const KernelFunctions kHopper32 = hopper::Variant<32, false>::functions();
const KernelFunctions kHopper64 = hopper::Variant<64, false>::functions();
const KernelFunctions kHopper128 = hopper::Variant<128, false>::functions();
const KernelFunctions kHopper256 = hopper::Variant<256, false>::functions();
const KernelFunctions kHopperPair = hopper::Variant<256, true>::functions();

}  // namespace weftlt::cuda
