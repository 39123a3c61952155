// The prefill kernel for sm_80 and later: cp.async fills a ring of stages in shared memory, and
// ldmatrix feeds mma from it. It takes 16-bit operands in any order and at any alignment.
#include "cuda/estimates.h"
#include "cuda/kernels/aligned_tokens.h"
#include "cuda/kernels/epilogue.h"
#include "cuda/kernels/launch.h"
#include "cuda/kernels/piece_reader.h"
#include "cuda/launchers.h"
#include "cuda/matmul.h"

namespace weftlt::cuda {
namespace {

using Element = PieceReader::Element;

constexpr int kSide = 128;  // slots, and tokens, of a tile
constexpr int kThreads = 256;
constexpr int kWarpSlots = 64;
constexpr int kWarpTokens = 32;
constexpr int kStagePieces = 8;  // of each line
/// Three stages are 96 KiB, which is as much as sm_86 and sm_89 give a block.
constexpr int kStages = 3;

template <class AnyProblem>
struct Parameters {
  AnyProblem problem;
  Tiling<kSide, kSide> tiling;
  PieceReader weightReader;
  PieceReader tokenReader;
};

/// The same piece of eight lines must lie in different banks, so each line permutes its pieces.
struct Lines {
  Piece pieces[kSide][kStagePieces];

  WEFTLT_DEVICE Piece* at(int line, int piece) {
    return &pieces[line][piece ^ line % kStagePieces];
  }
};

struct Stage {
  Lines weights;
  Lines tokens;
};

union Shared {
  Stage stages[kStages];
  StagedSums<float, kSide, kSide> sums;
};

/// One thread's share of copying an operand: the same piece of a few lines.
class Loader {
  static constexpr int kLines = kSide * kStagePieces / kThreads;
  static constexpr int kLineStride = kSide / kLines;

 public:
  /// Neighbouring threads go along a line if that is contiguous, and else across lines.
  template <class LineOf>
  WEFTLT_DEVICE Loader(const Matrix& matrix, const PieceReader& reader, Index batch,
                       const LineOf& lineOf)
      : reader_(reader),
        slot_(matrix.hasContiguousLines() ? threadIndex() / kStagePieces
                                          : threadIndex() % kLineStride),
        piece_(matrix.hasContiguousLines() ? threadIndex() % kStagePieces
                                           : threadIndex() / kLineStride) {
    WEFTLT_UNROLLED
    for (int i = 0; i < kLines; ++i)
      lines_[i] = matrix.element<Element>(lineOf(slot_ + i * kLineStride), 0, batch);
  }

  WEFTLT_DEVICE void load(Lines& staged, int step) const {
    WEFTLT_UNROLLED
    for (int i = 0; i < kLines; ++i) {
      reader_.copyToShared(staged.at(slot_ + i * kLineStride, piece_), lines_[i],
                           step * kStagePieces + piece_);
    }
  }

 private:
  const PieceReader& reader_;
  int slot_;
  int piece_;
  const Element* lines_[kLines];
};

template <class T>
class WarpProduct {
  static constexpr int kRowGroups = kWarpSlots / 16;
  static constexpr int kTokenGroups = kWarpTokens / 8;

 public:
  WEFTLT_DEVICE WarpProduct()
      : slot_(threadIndex() / kWarpSize % (kSide / kWarpSlots) * kWarpSlots),
        token_(threadIndex() / kWarpSize / (kSide / kWarpSlots) * kWarpTokens) {}

  WEFTLT_DEVICE void accumulate(Stage& stage) {
    const int lane = threadIndex() % kWarpSize;
    WEFTLT_UNROLLED
    for (int piece = 0; piece < kStagePieces; piece += 2) {
      Piece tokens[kTokenGroups / 2];  // each holds both halves of k for two groups
      WEFTLT_UNROLLED
      for (int i = 0; i < kTokenGroups / 2; ++i) {
        tokens[i] = loadMatrices(
            stage.tokens.at(token_ + 16 * i + lane / 16 * 8 + lane % 8, piece + lane / 8 % 2));
      }
      WEFTLT_UNROLLED
      for (int rows = 0; rows < kRowGroups; ++rows) {
        const Piece weights =
            loadMatrices(stage.weights.at(slot_ + 16 * rows + lane % 16, piece + lane / 16));
        WEFTLT_UNROLLED
        for (int i = 0; i < kTokenGroups; ++i) {
          mma<T>(sums_[rows][i], weights, tokens[i / 2].at[i % 2 * 2],
                 tokens[i / 2].at[i % 2 * 2 + 1]);
        }
      }
    }
  }

  WEFTLT_DEVICE void storeTo(StagedSums<float, kSide, kSide>& staged) const {
    WEFTLT_UNROLLED
    for (int rows = 0; rows < kRowGroups; ++rows) {
      WEFTLT_UNROLLED
      for (int i = 0; i < kTokenGroups; ++i)
        staged.storeFragment(sums_[rows][i], token_ + 8 * i, slot_ + 16 * rows);
    }
  }

 private:
  int slot_;
  int token_;
  float sums_[kRowGroups][kTokenGroups][4] = {};
};

template <class T, class AnyProblem>
WEFTLT_KERNEL(kThreads, 1)
void pipelinedKernel(WEFTLT_PARAMETER Parameters<AnyProblem> parameters) {
  const Problem& problem = parameters.problem;
  const Tile<kSide> tile = parameters.tiling.at(problem, blockIndex());
  auto& shared = *reinterpret_cast<Shared*>(sharedMemory());
  const auto steps = static_cast<int>(ceilDiv(problem.k(), kStagePieces * PieceReader::kLength));

  const Loader weights(problem.weight, parameters.weightReader, tile.batch,
                       [&](int slot) { return tile.rows.row(slot); });
  const Loader tokens(problem.tokens, parameters.tokenReader, tile.batch, [&](int slot) {
    return lesser(tile.tokens.begin + slot, tile.tokens.end - 1);
  });
  const auto startLoading = [&](int step) {
    if (step < steps) {
      weights.load(shared.stages[step % kStages].weights, step);
      tokens.load(shared.stages[step % kStages].tokens, step);
    }
    commitCopies();  // even if empty, so that the count of pending groups stays the same
  };

  WarpProduct<T> product;
  WEFTLT_ROLLED
  for (int step = 0; step < kStages - 1; ++step) startLoading(step);
  WEFTLT_ROLLED
  for (int step = 0; step < steps; ++step) {
    waitForCopies<kStages - 2>();
    syncBlock();  // this step has landed, and every warp has left the stage that is filled next
    startLoading(step + kStages - 1);
    product.accumulate(shared.stages[step % kStages]);
  }

  syncBlock();  // the sums take the stages' place
  product.storeTo(shared.sums);
  syncBlock();
  Epilogue<float, AnyProblem>(parameters.problem).template finish<kThreads>(tile, shared.sums);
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
  visitProblem(problem, [&]<class Any>(const Any& any) {
    launchKernel(
        problem.weight.type == WEFTLT_R_16F ? pipelinedKernel<Half, Any>
                                            : pipelinedKernel<BFloat16, Any>,
        {tiling.count(), kThreads, sizeof(Shared)}, launch.stream,
        Parameters<Any>{any, tiling, PieceReader(problem.weight), PieceReader(problem.tokens)});
  });
}

const KernelFunctions kPipelined{WEFTLT_DEVICE_CUDA, refusal, cost, onDevice<launchPipelined>,
                                 alignedTokenBytes};

}  // namespace weftlt::cuda
