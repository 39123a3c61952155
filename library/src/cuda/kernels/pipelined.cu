// The prefill kernel for sm_80 and later: cp.async fills a ring of stages in shared memory, and
// ldmatrix feeds mma from it. It takes operands in any order and at any alignment. Codes that mma
// cannot take are widened on their way into the ring.
#include "cuda/estimates.h"
#include "cuda/kernels/aligned_tokens.h"
#include "cuda/kernels/epilogue.h"
#include "cuda/kernels/families.h"
#include "cuda/kernels/launch.h"
#include "cuda/kernels/pipelined_stage.h"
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
};

template <class Sum>
union Shared {
  Stage stages[kStages];
  ScaledStage scaledStages[2];
  StagedSums<Sum, kSide, kSide> sums;
};

template <class Sum>
class WarpProduct {
  static constexpr int kRowGroups = kWarpSlots / 16;
  static constexpr int kTokenGroups = kWarpTokens / 8;
  static constexpr int kHalfPieces = kStagePieces / 2;
  using Fragments = Sum[kTokenGroups][4];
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
      const float* rowScales = &stage.weightScales[half][slot_ + lane() / 4];
      const float* tokenScales = &stage.tokenScales[half][token_ + lane() % 4 * 2];
      WEFTLT_UNROLLED
      for (int rows = 0; rows < kRowGroups; ++rows) {
        Fragments products = {};
        multiply<T>(stage, half, rows, tokens, products);
        WEFTLT_UNROLLED
        for (int i = 0; i < 4 * kTokenGroups; ++i) {
          Sum& sum = sums_[rows][i / 4][i % 4];
          sum = std::fma(products[i / 4][i % 4] * tokenScales[i / 4 * 8 + i % 2],
                         rowScales[16 * rows + i % 4 / 2 * 8], sum);
        }
      }
    }
  }

  WEFTLT_DEVICE void storeTo(StagedSums<Sum, kSide, kSide>& staged) const {
    WEFTLT_UNROLLED
    for (int rows = 0; rows < kRowGroups; ++rows) {
      WEFTLT_UNROLLED
      for (int i = 0; i < kTokenGroups; ++i)
        staged.storeFragment(sums_[rows][i], token_ + 8 * i, slot_ + 16 * rows);
    }
  }

 private:
  WEFTLT_DEVICE static int lane() { return threadIndex() % kWarpSize; }

  template <class T>
  WEFTLT_DEVICE void accumulateHalf(Stage& stage, int half) {
    HalfOfTokens tokens;
    loadTokens(stage, half, tokens);
    WEFTLT_UNROLLED
    for (int rows = 0; rows < kRowGroups; ++rows)
      multiply<T>(stage, half, rows, tokens, sums_[rows]);
  }

  WEFTLT_DEVICE void loadTokens(Stage& stage, int half, HalfOfTokens& tokens) const {
    WEFTLT_UNROLLED
    for (int i = 0; i < kTokenGroups; ++i) {
      tokens[i / 2][i % 2] =
          loadMatrices(stage.tokens.at(token_ + i % 2 * 16 + lane() / 16 * 8 + lane() % 8,
                                       half * kHalfPieces + i / 2 * 2 + lane() / 8 % 2));
    }
  }

  template <class T>
  WEFTLT_DEVICE void multiply(Stage& stage, int half, int rows, const HalfOfTokens& tokens,
                              Fragments& sums) const {
    WEFTLT_UNROLLED
    for (int step = 0; step < kHalfPieces / 2; ++step) {
      const Piece weights = loadMatrices(stage.weights.at(
          slot_ + 16 * rows + lane() % 16, half * kHalfPieces + 2 * step + lane() / 16));
      WEFTLT_UNROLLED
      for (int i = 0; i < kTokenGroups; ++i)
        mma<T>(sums[i], weights, tokens[step][i / 2].at[i % 2 * 2],
               tokens[step][i / 2].at[i % 2 * 2 + 1]);
    }
  }

  int slot_;
  int token_;
  Fragments sums_[kRowGroups] = {};
};

struct RowOf {
  RowTile<kSide> rows;
  WEFTLT_DEVICE Index operator()(int slot) const { return rows.row(slot); }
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
  WEFTLT_ROLLED
  for (int step = 0; step < parameters.steps; ++step) {
    waitForCopies<kStages - 2>();
    syncBlock();  // this step has landed, and every warp has left the stage that is filled next
    startLoading(step + kStages - 1);
    product.template accumulate<T>(stages[step % kStages]);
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
  const Tile<kSide> tile = parameters.tiling.at(parameters.problem, blockIndex());
  if (tile.tokens.empty()) return;
  auto& shared = *reinterpret_cast<Shared<Sum>*>(sharedMemory());

  WarpProduct<Sum> product;
  Family::visitType(parameters.problem, [&](auto type) {
    if constexpr (Family::kWidens) {
      multiplyWidened<decltype(type)>(parameters, tile, shared.scaledStages, product);
    } else {
      multiplyDirectly<decltype(type)>(parameters, tile, shared.stages, product);
    }
  });

  syncBlock();  // the sums take the stages' place
  product.storeTo(shared.sums);
  syncBlock();
  finishTile<kThreads, Sum>(parameters.problem, tile, shared.sums);
}

const char* refusal(const Context& context, const Problem& problem) {
  if (problem.batchInvariant && problem.weight.swizzled) {
    return "batch invariance needs one kernel at every N, and for a swizzled A that is decode";
  }
  return tensorCoreRefusal(context, problem);
}

double cost(const Context& context, const Problem& problem) {
  return tiledTime(context, problem, kSide, kSide, context.computeCapability == 90 ? 0.4 : 0.65);
}

}  // namespace

void launchPipelined(const Context& context, const Problem& given, const Launch& launch) {
  const Tiling<kSide, kSide> tiling(given);
  const Problem problem = alignTokens(context, given, launch);
  visitFamily(problem, [&]<class Family>(Family) {
    using Reader = PieceReader<typename Family::Element>;
    const auto steps = static_cast<int>(ceilDiv(problem.k(), kStagePieces * Reader::kLength));
    visitProblem(problem, [&]<class Any>(const Any& any) {
      launchKernel(
          pipelinedKernel<Family, Any>, {tiling.count(), kThreads, sizeof(Shared<float>)},
          launch.stream,
          Parameters<Family, Any>{any, tiling, Reader(problem.weight), Reader(problem.tokens),
                                  OctetReader(problem.weight), OctetReader(problem.tokens), steps});
    });
  });
}

const KernelFunctions kPipelined{WEFTLT_DEVICE_CUDA, refusal, cost, onDevice<launchPipelined>,
                                 alignedTokenBytes};

}  // namespace weftlt::cuda
