// The kernel that takes everything: any types, orders and alignment, without tensor cores.
#include <cmath>

#include "cuda/kernels/epilogue.h"
#include "cuda/kernels/launch.h"
#include "cuda/launchers.h"
#include "cuda/matmul.h"
#include "format/codes.h"
#include "format/lossless.h"
#include "layout/block_order.h"

namespace weftlt::cuda {
namespace {

constexpr int kSide = 64;   // slots, and tokens, of a tile
constexpr int kDepth = 16;  // of K in one step
constexpr int kThreadsAcross = kSide / kRun;
constexpr int kThreads = kThreadsAcross * kThreadsAcross;

template <class AnyProblem>
struct Parameters {
  AnyProblem problem;
  Tiling<kSide, kSide> tiling;
};

template <class Real>
union Shared {
  using Operand = StagedSums<Real, kSide, kDepth>;  // as [k][line]
  struct {
    Operand weights;
    Operand tokens;
  } step;
  StagedSums<Real, kSide, kSide> sums;
};

WEFTLT_INLINE float scaledValue(const Matrix& matrix, const Scales& scales, Index batch, Index line,
                                Index k) {
  float value = 0;
  if (isQuantised(matrix.type)) {
    const bool nibble = isNibble(matrix.type);
    const Index offset = nibble ? swizzledNibbleOffset(line, k, matrix.outerStride) : 0;
    const unsigned code =
        nibble ? matrix.asBytes().start<std::uint8_t>(batch)[offset / 2] >> offset % 2 * 4 & 15
               : *matrix.element<std::uint8_t>(line, k, batch);
    value = visitCodes(matrix.type, [&](auto codes) { return decltype(codes)::value(code); });
  } else if (isLossless(matrix.type)) {
    value = widen(lossless::valueOf(matrix, batch, line, k));
  } else {
    value = visitElement<float>(matrix.type, [&](auto type) {
      return widen(*matrix.element<decltype(type)>(line, k, batch));
    });
  }
  const Index at = scales.offset(line, k, batch);
  return (value - static_cast<float>(scales.zero(at))) * scales.scale(at);
}

template <class Real>
WEFTLT_DEVICE Real multiplyAdd(Real a, Real b, Real sum) {
  if constexpr (std::is_integral_v<Real>) {
    return a * b + sum;
  } else {
    return std::fma(a, b, sum);
  }
}

/// Loads kDepth elements of kSide lines, with neighbouring threads along the contiguous axis.
template <class Real, class LineOf>
WEFTLT_DEVICE void loadStep(typename Shared<Real>::Operand& staged, const Matrix& matrix,
                            const Scales& scales, Index batch, Index firstK, const LineOf& lineOf) {
  const auto loadBy = [&](const auto& valueAt) {
    WEFTLT_UNROLLED
    for (int i = threadIndex(); i < kSide * kDepth; i += kThreads) {
      const int slot = matrix.innerStride == 1 ? i / kDepth : i % kSide;
      const int k = matrix.innerStride == 1 ? i % kDepth : i / kSide;
      staged.at[k][slot] = firstK + k < matrix.inner
                               ? static_cast<Real>(valueAt(lineOf(slot), firstK + k))
                               : Real{0};
    }
  };
  if (sizeof(Real) == sizeof(float) && (!isSingle(matrix.type) || scales.present)) {
    return loadBy([&](Index line, Index k) { return scaledValue(matrix, scales, batch, line, k); });
  }
  visitElement<Real>(matrix.type, [&](auto type) {
    loadBy([&](Index line, Index k) {
      return widen(*matrix.element<decltype(type)>(line, k, batch));
    });
  });
}

/// As loadStep, for a weight of blocks. Each thread unpacks four values.
WEFTLT_DEVICE void loadBlocks(Shared<float>::Operand& staged, const Matrix& weight,
                              const Tile<kSide>& tile, Index firstK) {
  static_assert(kSide * kDepth == 4 * kThreads);
  const int slot = threadIndex() % kSide;
  const int k = threadIndex() / kSide * 4;
  const RowBlock block(weight, tile.batch, tile.rows.row(slot), firstK);
  const auto first = static_cast<int>((firstK + k) & (weight.blockLength() - 1));
  float values[4] = {};
  blocks::All::visit(weight.type,
                     [&](auto format) { block.unpack<decltype(format)>(first, values); });
  WEFTLT_UNROLLED
  for (int i = 0; i < 4; ++i) staged.at[k + i][slot] = values[i];
}

template <class Real, class AnyProblem>
WEFTLT_KERNEL(kThreads, 1)
void generalKernel(WEFTLT_PARAMETER Parameters<AnyProblem> parameters) {
  const Problem& problem = parameters.problem;
  const Tile<kSide> tile = parameters.tiling.at(problem, blockIndex());
  if (tile.tokens.empty()) return;
  auto& shared = *reinterpret_cast<Shared<Real>*>(sharedMemory());
  const int slot = threadIndex() % kThreadsAcross * kRun;
  const int token = threadIndex() / kThreadsAcross * kRun;

  Run<Real> sums[kRun] = {};
  for (Index firstK = 0; firstK < problem.k(); firstK += kDepth) {
    if (!isBlockType(problem.weight.type)) {
      loadStep<Real>(shared.step.weights, problem.weight, problem.weightScales, tile.batch, firstK,
                     [&](int i) { return tile.rows.row(i); });
    } else if constexpr (std::is_same_v<Real, float>) {
      loadBlocks(shared.step.weights, problem.weight, tile, firstK);
    }
    loadStep<Real>(shared.step.tokens, problem.tokens, problem.tokenScales, tile.batch, firstK,
                   [&](int i) { return lesser(tile.tokens.begin + i, tile.tokens.end - 1); });
    syncBlock();
    WEFTLT_UNROLLED
    for (int k = 0; k < kDepth && token < tile.tokens.size(); ++k) {
      const Run<Real> weights = shared.step.weights(k, slot);
      const Run<Real> tokens = shared.step.tokens(k, token);
      WEFTLT_UNROLLED
      for (int i = 0; i < kRun * kRun; ++i) {
        Real& sum = sums[i / kRun].at[i % kRun];
        sum = multiplyAdd(weights.at[i % kRun], tokens.at[i / kRun], sum);
      }
    }
    syncBlock();
  }

  WEFTLT_UNROLLED
  for (int i = 0; i < kRun; ++i)
    *reinterpret_cast<Run<Real>*>(&shared.sums.at[token + i][slot]) = sums[i];
  syncBlock();
  finishTile<kThreads, Real>(parameters.problem, tile, shared.sums);
}

template <class Real>
void launchAs(const Problem& problem, weftLtStream_t stream) {
  const Tiling<kSide, kSide> tiling(problem);
  visitProblem(problem, [&]<class Any>(const Any& any) {
    launchKernel(generalKernel<Real, Any>, {tiling.count(), kThreads, sizeof(Shared<Real>)}, stream,
                 Parameters<Any>{any, tiling});
  });
}

const char* refusal(const Context& /*context*/, const Problem& /*problem*/) { return nullptr; }

double lastResort(const Context& /*context*/, const Problem& /*problem*/) { return HUGE_VAL; }

}  // namespace

void launchGeneral(const Context& /*context*/, const Problem& problem, const Launch& launch) {
  (problem.integerSums              ? launchAs<int>
   : problem.d.type == WEFTLT_R_64F ? launchAs<double>
                                    : launchAs<float>)(problem, launch.stream);
}

const KernelFunctions kGeneral{WEFTLT_DEVICE_CUDA, refusal, lastResort, onDevice<launchGeneral>};

}  // namespace weftlt::cuda
