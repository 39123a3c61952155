// The kernel that takes everything: any types, orders and alignment, without tensor cores.
#include <cmath>

#include "cuda/kernels/epilogue.h"
#include "cuda/kernels/launch.h"
#include "cuda/launchers.h"
#include "cuda/matmul.h"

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

/// Loads kDepth elements of kSide lines, with neighbouring threads along the contiguous axis.
template <class Real, class LineOf>
WEFTLT_DEVICE void loadStep(typename Shared<Real>::Operand& staged, const Matrix& matrix,
                            Index batch, Index firstK, const LineOf& lineOf) {
  visitElement<Real>(matrix.type, [&](auto type) {
    WEFTLT_UNROLLED
    for (int i = threadIndex(); i < kSide * kDepth; i += kThreads) {
      const int slot = matrix.innerStride == 1 ? i / kDepth : i % kSide;
      const int k = matrix.innerStride == 1 ? i % kDepth : i / kSide;
      staged.at[k][slot] =
          firstK + k < matrix.inner
              ? widen(*matrix.element<decltype(type)>(lineOf(slot), firstK + k, batch))
              : Real{0};
    }
  });
}

template <class Real, class AnyProblem>
WEFTLT_KERNEL(kThreads, 1)
void generalKernel(WEFTLT_PARAMETER Parameters<AnyProblem> parameters) {
  const Problem& problem = parameters.problem;
  const Tile<kSide> tile = parameters.tiling.at(problem, blockIndex());
  auto& shared = *reinterpret_cast<Shared<Real>*>(sharedMemory());
  const int slot = threadIndex() % kThreadsAcross * kRun;
  const int token = threadIndex() / kThreadsAcross * kRun;

  Run<Real> sums[kRun] = {};
  for (Index firstK = 0; firstK < problem.k(); firstK += kDepth) {
    loadStep<Real>(shared.step.weights, problem.weight, tile.batch, firstK,
                   [&](int i) { return tile.rows.row(i); });
    loadStep<Real>(shared.step.tokens, problem.tokens, tile.batch, firstK,
                   [&](int i) { return lesser(tile.tokens.begin + i, tile.tokens.end - 1); });
    syncBlock();
    WEFTLT_UNROLLED
    for (int k = 0; k < kDepth && token < tile.tokens.size(); ++k) {
      const Run<Real> weights = shared.step.weights(k, slot);
      const Run<Real> tokens = shared.step.tokens(k, token);
      WEFTLT_UNROLLED
      for (int i = 0; i < kRun * kRun; ++i) {
        Real& sum = sums[i / kRun].at[i % kRun];
        sum = std::fma(weights.at[i % kRun], tokens.at[i / kRun], sum);
      }
    }
    syncBlock();
  }

  WEFTLT_UNROLLED
  for (int i = 0; i < kRun; ++i)
    *reinterpret_cast<Run<Real>*>(&shared.sums.at[token + i][slot]) = sums[i];
  syncBlock();
  Epilogue<Real, AnyProblem>(parameters.problem).template finish<kThreads>(tile, shared.sums);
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
  (problem.d.type == WEFTLT_R_64F ? launchAs<double> : launchAs<float>)(problem, launch.stream);
}

const KernelFunctions kGeneral{WEFTLT_DEVICE_CUDA, refusal, lastResort, onDevice<launchGeneral>};

}  // namespace weftlt::cuda
