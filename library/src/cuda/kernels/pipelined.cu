// The prefill kernel for sm_80 and later: cp.async fills a ring of stages in shared memory, and
// ldmatrix feeds mma from it. It takes operands in any order and at any alignment. Codes that mma
// cannot take are widened on their way into the ring.
#include "cuda/estimates.h"
#include "cuda/kernels/aligned_tokens.h"
#include "cuda/kernels/epilogue.h"
#include "cuda/kernels/families.h"
#include "cuda/kernels/launch.h"
#include "cuda/kernels/pipelined_stage.h"
#include "cuda/kernels/register_epilogue.h"
#include "cuda/launchers.h"
#include "cuda/matmul.h"

namespace weftlt::cuda {
namespace {

using namespace pipelined;

constexpr int kWarpSlots = 64;
constexpr int kWarpTokens = 32;
/// Three stages are 96 KiB, which is as much as sm_86 and sm_89 give a block.
constexpr int kStages = 3;

template <class Family, class AnyProblem>
struct Parameters {
  AnyProblem problem;
  Tiling<kSide, kSide> tiling;
  PieceReader<typename Family::Element> weightReader;
  PieceReader<typename Family::Element> tokenReader;
  OctetReader weightCodes;
  OctetReader tokenCodes;
  int steps;
  bool finishesInRegisters;
};

template <class Sum>
union Shared {
  Stage stages[kStages];
  ScaledStage scaledStages[2];
  StagedSums<Sum, kSide, kSide> sums;
  StagedOutputs<kSide, kSide> outputs;
};

/// Which slot a line of a stage has. Under a stacked gate, the two halves of mma's 16 rows are the
/// two factors of eight outputs.
WEFTLT_DEVICE int slotOfLine(const RowTile<kSide>& rows, int line) {
  return rows.span == kSide ? line : line / 16 * 8 + line % 8 + line / 8 % 2 * rows.span;
}

template <class Sum>
class WarpProduct {
  static constexpr int kRowGroups = kWarpSlots / 16;
  static constexpr int kTokenGroups = kWarpTokens / 8;
  static constexpr int kHalfPieces = kStagePieces / 2;
  /// Each piece holds both halves of an mma's k for two groups.
  using HalfOfTokens = Piece[kHalfPieces / 2][kTokenGroups / 2];

 public:
  WEFTLT_DEVICE WarpProduct()
      : slot_(threadIndex() / kWarpSize % (kSide / kWarpSlots) * kWarpSlots),
        token_(threadIndex() / kWarpSize / (kSide / kWarpSlots) * kWarpTokens) {}

  template <class T>
  WEFTLT_DEVICE void accumulate(Stage& stage) {
    WEFTLT_UNROLLED
    for (int half = 0; half < 2; ++half) accumulateHalf<T>(stage, half);
  }

  /// The same in fewer registers, which leaves room for codes on their way in.
  template <class T>
  WEFTLT_DEVICE void accumulateInTurn(Stage& stage) {
    WEFTLT_ROLLED
    for (int half = 0; half < 2; ++half) accumulateHalf<T>(stage, half);
  }

  /// Each half of the stage is summed by itself, and then scaled.
  template <class T>
  WEFTLT_DEVICE void accumulateScaled(ScaledStage& stage) {
    WEFTLT_ROLLED
    for (int half = 0; half < 2; ++half) {
      HalfOfTokens tokens;
      loadTokens(stage, half, tokens);
      const float* rowScales = &stage.weightScales[half][slot_ + laneIndex() / 4];
      const float* tokenScales = &stage.tokenScales[half][token_ + laneIndex() % 4 * 2];
      WEFTLT_UNROLLED
      for (int rows = 0; rows < kRowGroups; ++rows) {
        Sum products[kTokenGroups * 4] = {};
        multiply<T>(stage, half, rows, tokens, products);
        WEFTLT_UNROLLED
        for (int i = 0; i < 4 * kTokenGroups; ++i) {
          Sum& sum = sums_[rows * kTokenGroups * 4 + i];
          sum = std::fma(products[i] * tokenScales[i / 4 * 8 + i % 2],
                         rowScales[16 * rows + i % 4 / 2 * 8], sum);
        }
      }
    }
  }

  WEFTLT_DEVICE void storeTo(StagedSums<Sum, kSide, kSide>& staged,
                             const RowTile<kSide>& tile) const {
    WEFTLT_UNROLLED
    for (int i = 0; i < kRowGroups * kTokenGroups; ++i) {
      staged.storeFragment(&sums_[4 * i], token_ + i % kTokenGroups * 8,
                           slotOfLine(tile, slot_ + i / kTokenGroups * 16), slotOfLine(tile, 8));
    }
  }

  /// Each 16 rows are a round of the epilogue.
  WEFTLT_DEVICE void finishInto(StagedOutputs<kSide, kSide>& staged, const Problem& problem,
                                const Tile<kSide>& tile) const {
    static_assert(kWarpTokens == kRoundTokens);
    WEFTLT_ROLLED
    for (int rows = 0; rows < kRowGroups; ++rows) {
      const int line = slot_ + 16 * rows + laneIndex() / 4;
      const int slots[] = {slotOfLine(tile.rows, line), slotOfLine(tile.rows, line + 8)};
      const RoundOutputs outputs =
          RegisterEpilogue<kSide>(problem, tile, slots[0], slots[1]).finish(sums_, rows, token_);
      WEFTLT_UNROLLED
      for (int i = 0; i < kRoundTokens / 2; ++i)
        staged.at[token_ + i / 4 * 8 + laneIndex() % 4 * 2 + i % 2][slots[i / 2 % 2]] =
            outputs.at[i / 2] >> i % 2 * 16;
    }
  }

 private:
  template <class T>
  using WeightOf = std::conditional_t<std::is_integral_v<T>, std::int8_t, T>;

  template <class T>
  WEFTLT_DEVICE void accumulateHalf(Stage& stage, int half) {
    HalfOfTokens tokens;
    loadTokens(stage, half, tokens);
    WEFTLT_UNROLLED
    for (int rows = 0; rows < kRowGroups; ++rows)
      multiply<T>(stage, half, rows, tokens, &sums_[rows * kTokenGroups * 4]);
  }

  WEFTLT_DEVICE void loadTokens(Stage& stage, int half, HalfOfTokens& tokens) const {
    WEFTLT_UNROLLED
    for (int i = 0; i < kTokenGroups; ++i) {
      tokens[i / 2][i % 2] =
          loadMatrices(stage.tokens.at(token_ + i % 2 * 16 + laneIndex() / 16 * 8 + laneIndex() % 8,
                                       half * kHalfPieces + i / 2 * 2 + laneIndex() / 8 % 2));
    }
  }

  template <class T>
  WEFTLT_DEVICE void multiply(Stage& stage, int half, int rows, const HalfOfTokens& tokens,
                              Sum* sums) const {
    WEFTLT_UNROLLED
    for (int step = 0; step < kHalfPieces / 2; ++step) {
      const Piece weights = loadMatrices(stage.weights.at(
          slot_ + 16 * rows + laneIndex() % 16, half * kHalfPieces + 2 * step + laneIndex() / 16));
      WEFTLT_UNROLLED
      for (int i = 0; i < kTokenGroups; ++i)
        mma<WeightOf<T>, T>(&sums[4 * i], weights, tokens[step][i / 2].at[i % 2 * 2],
                            tokens[step][i / 2].at[i % 2 * 2 + 1]);
    }
  }

  int slot_;
  int token_;
  Sum sums_[kRowGroups * kTokenGroups * 4] = {};
};

struct RowOf {
  RowTile<kSide> rows;
  WEFTLT_DEVICE Index operator()(int line) const { return rows.row(slotOfLine(rows, line)); }
};

struct TokenOf {
  Range tokens;
  WEFTLT_DEVICE Index operator()(int slot) const {
    return lesser(tokens.begin + slot, tokens.end - 1);
  }
};

template <class T, class Parameters, class Sum>
WEFTLT_DEVICE void multiplyDirectly(const Parameters& parameters, const Tile<kSide>& tile,
                                    Stage (&stages)[kStages], WarpProduct<Sum>& product) {
  const Share weights(parameters.problem.weight, tile.batch, RowOf{tile.rows});
  const Share tokens(parameters.problem.tokens, tile.batch, TokenOf{tile.tokens});
  const auto startLoading = [&](int step) {
    if (step < parameters.steps) {
      weights.copy(parameters.weightReader, stages[step % kStages].weights, step);
      tokens.copy(parameters.tokenReader, stages[step % kStages].tokens, step);
    }
    commitCopies();  // even if empty, so that the count of pending groups stays the same
  };

  WEFTLT_ROLLED
  for (int step = 0; step < kStages - 1; ++step) startLoading(step);
  const auto awaitStep = [] {
    waitForCopies<kStages - 2>();
    syncBlock();  // this step has landed, and every warp has left the stage that is filled next
  };

  // Nearly all of an aligned problem goes through this loop, which has no branch.
  const int wholeSteps =
      lesser(parameters.weightReader.wholePieces(), parameters.tokenReader.wholePieces()) /
      kStagePieces;
  const WholeShare wholeWeights(weights, parameters.weightReader, stages[0].weights);
  const WholeShare wholeTokens(tokens, parameters.tokenReader, stages[0].tokens);
  int step = 0;
  WEFTLT_ROLLED
  for (int stage = 0, previous = kStages - 1; step + kStages - 1 < wholeSteps; ++step) {
    awaitStep();
    wholeWeights.copy(step + kStages - 1, previous);
    wholeTokens.copy(step + kStages - 1, previous);
    commitCopies();
    product.template accumulate<T>(stages[stage]);
    previous = stage;
    stage = stage + 1 < kStages ? stage + 1 : 0;
  }
  WEFTLT_ROLLED
  for (; step < parameters.steps; ++step) {
    awaitStep();
    startLoading(step + kStages - 1);
    product.template accumulateInTurn<T>(stages[step % kStages]);
  }
}

/// Each turn fetches one step while it multiplies the step before.
template <class T, class Parameters>
WEFTLT_DEVICE void multiplyWidened(const Parameters& parameters, const Tile<kSide>& tile,
                                   ScaledStage (&stages)[2], WarpProduct<float>& product) {
  const Problem& problem = parameters.problem;
  WideningLoader<RowOf> weights(problem.weight, problem.weightScales, tile.batch, {tile.rows});
  WideningLoader<TokenOf> tokens(problem.tokens, problem.tokenScales, tile.batch, {tile.tokens});
  WEFTLT_ROLLED
  for (int step = 0; step <= parameters.steps; ++step) {
    ScaledStage& filling = stages[step % 2];
    ScaledStage& filled = stages[1 - step % 2];
    if (step < parameters.steps) {
      weights.fetch(parameters.weightReader, parameters.weightCodes, filling.weights, step);
      tokens.fetch(parameters.tokenReader, parameters.tokenCodes, filling.tokens, step);
      commitCopies();
    }
    if (step > 0)
      problem.scalesAlongK() ? product.accumulateScaled<T>(filled)
                             : product.accumulateInTurn<T>(filled);
    if (step == parameters.steps) break;
    weights.land<T>(filling.weights, filling.weightScales);
    tokens.land<T>(filling.tokens, filling.tokenScales);
    waitForCopies<0>();
    syncBlock();  // the two stages change places
  }
}

template <class Family, class AnyProblem>
WEFTLT_KERNEL(kThreads, 1)
void pipelinedKernel(WEFTLT_PARAMETER Parameters<Family, AnyProblem> parameters) {
  using Sum = typename Family::Sum;
  waitForEarlierKernels();
  const Tile<kSide> tile = parameters.tiling.at(parameters.problem, blockIndex());
  if (tile.tokens.empty()) return;
  auto& shared = *reinterpret_cast<Shared<Sum>*>(sharedMemory());

  WarpProduct<Sum> product;
  Family::visitTypes(parameters.problem, [&](auto /*weightType*/, auto type) {
    if constexpr (Family::kWidens) {
      multiplyWidened<decltype(type)>(parameters, tile, shared.scaledStages, product);
    } else {
      multiplyDirectly<decltype(type)>(parameters, tile, shared.stages, product);
    }
  });

  syncBlock();  // the sums take the stages' place
  if constexpr (std::is_same_v<Sum, float> && std::is_same_v<AnyProblem, Problem>) {
    if (parameters.finishesInRegisters) {
      product.finishInto(shared.outputs, parameters.problem, tile);
      syncBlock();
      return OutputWriter<kSide, kSide, kThreads>(parameters.problem.d, tile, shared.outputs)
          .writeNext(0);
    }
  }
  product.storeTo(shared.sums, tile.rows);
  syncBlock();
  finishTile<kThreads, Sum>(parameters.problem, tile, shared.sums);
}

const char* refusal(const Context& /*context*/, const Problem& problem) {
  if (problem.batchInvariant && problem.weight.swizzled) {
    return "batch invariance needs one kernel at every N, and for a swizzled A that is decode";
  }
  return tensorCoreRefusal(problem);
}

double cost(const Context& context, const Problem& problem) {
  const double share = problem.integerSums ? 1.4 : isQuantised(problem.weight.type) ? 0.25 : 0.75;
  return estimate(context, problem, {kSide, kSide, share * ratesOf(context).mmaFlops}, 0).time;
}

Index workspace(const Context& /*context*/, const Problem& problem) {
  return alignedTokenBytes(problem);
}

template <class Family>
void launchAs(const Problem& problem, weftLtStream_t stream) {
  using Reader = PieceReader<typename Family::Element>;
  const Tiling<kSide, kSide> tiling(problem);
  const Grid grid{.blocks = tiling.count(),
                  .threads = kThreads,
                  .sharedBytes = sizeof(Shared<float>),
                  .startsEarly = true};
  const auto steps = static_cast<int>(ceilDiv(problem.k(), kStagePieces * Reader::kLength));
  visitProblem(problem, [&]<class Any>(const Any& any) {
    launchKernel(
        pipelinedKernel<Family, Any>, grid, stream,
        {any, tiling, Reader(problem.weight), Reader(problem.tokens), OctetReader(problem.weight),
         OctetReader(problem.tokens), steps, finishesInRegisters(problem)});
  });
}

}  // namespace

void launchPipelined(const Context& /*context*/, const Problem& given, const Launch& lent) {
  Launch launch = lent;
  const Problem problem = alignTokens(given, launch);
  (problem.integerSums                ? launchAs<Integers>
   : isQuantised(problem.weight.type) ? launchAs<Widened>
                                      : launchAs<Pairs>)(problem, launch.stream);
}

const KernelFunctions kPipelined{WEFTLT_DEVICE_CUDA, refusal, cost, onDevice<launchPipelined>,
                                 workspace};

}  // namespace weftlt::cuda
