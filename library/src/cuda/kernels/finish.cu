// The epilogue alone, on the sums that cuBLASLt has left in the workspace.
#include "cuda/kernels/epilogue.h"
#include "cuda/kernels/launch.h"
#include "cuda/launchers.h"

namespace weftlt::cuda {
namespace {

constexpr int kSlots = 256;
constexpr int kTokens = 4;
constexpr int kThreads = kSlots * kTokens / kRun;

template <class AnyProblem>
struct Parameters {
  AnyProblem problem;
  Tiling<kSlots, kTokens> tiling;
  const std::byte* sums;
};

template <class Real, class AnyProblem>
WEFTLT_KERNEL(kThreads, 1)
void finishKernel(WEFTLT_PARAMETER Parameters<AnyProblem> parameters) {
  const Problem& problem = parameters.problem;
  const Tile<kSlots> tile = parameters.tiling.at(problem, blockIndex());
  const Real* corner = reinterpret_cast<const Real*>(parameters.sums) +
                       (tile.batch * problem.n() + tile.tokens.begin) * problem.m();

  Epilogue<Real, AnyProblem>(parameters.problem)
      .template finish<kThreads>(tile, [&](int token, int slot) {
        Run<Real> sums;
        WEFTLT_UNROLLED
        for (int i = 0; i < kRun; ++i)
          sums.at[i] = corner[token * problem.m() + tile.rows.row(slot + i)];
        return sums;
      });
}

}  // namespace

void launchFinish(const Problem& problem, const std::byte* sums, weftLtStream_t stream) {
  const Tiling<kSlots, kTokens> tiling(problem);
  visitProblem(problem, [&]<class Any>(const Any& any) {
    launchKernel(
        problem.d.type == WEFTLT_R_64F ? finishKernel<double, Any> : finishKernel<float, Any>,
        {tiling.count(), kThreads}, stream, Parameters<Any>{any, tiling, sums});
  });
}

}  // namespace weftlt::cuda
