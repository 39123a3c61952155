// Whether the split of work suits many cores. No caller can see the split, so this program is built
// from the library's own parts, and asks the blocking.
#include <gtest/gtest.h>

#include <algorithm>

#include "cpu/blocking.h"
#include "cpu/matmul.h"

namespace weftlt::cpu {
namespace {

struct Split {
  int workers;
  /// The part of the threads' time that they work, if the busiest has only items of the full size.
  double balance;
  /// How many of the kernel's tiles, the least that a thread takes, there are for each thread.
  double tilesEach;
};

/// Of a bf16 layer, in the form of kernel that the heuristic takes.
Split splitOf(Index m, Index n, Index k, int threads) {
  Problem problem;
  problem.weight = Matrix::packed(nullptr, WEFTLT_R_16BF, m, k);
  problem.tokens = Matrix::dense(nullptr, WEFTLT_R_16BF, n, k);
  problem.d = Matrix::dense(nullptr, WEFTLT_R_16BF, n, m);
  Isa isa = usableIsa();
  while (refusal(isa, Form::decode, problem) != nullptr) isa = traitsOf(isa).extends;
  const Form form = cost(isa, Form::decode, problem) <= cost(isa, Form::prefill, problem)
                        ? Form::decode
                        : Form::prefill;

  Context context;
  context.threads = threads;
  const int workers = workersFor(context, workOf(problem, n, 1));
  const Routine routine = routineOf(isa, form, problem);
  const Blocking plan = chooseBlocking(problem, form, routine, workers);
  const Index rounds = ceilDiv(plan.rowBlocks * plan.tokenBlocks, workers);
  const double outputsEach = static_cast<double>(m * n) / threads;
  return {workers, outputsEach / static_cast<double>(rounds * plan.blockRows * plan.blockTokens),
          outputsEach / static_cast<double>(routine.stripRows * kGroupTokens)};
}

TEST(CpuBalance, OneTokenKeepsEveryCoreBusy) {
  for (const int threads : {2, 6, 16, 48, 64}) {
    for (const int m : {4096, 4099, 6144, 28672, 50257}) {
      EXPECT_GE(splitOf(m, 1, 4096, threads).balance, 0.8)
          << m << " rows, " << threads << " threads";
    }
    EXPECT_GE(splitOf(896, 1, 4864, threads).balance, 0.55) << threads << " threads";  // 56 panels
  }
}

TEST(CpuBalance, FewRowsAreMadeUpForWithTokens) {
  for (const int threads : {2, 6, 16, 48, 64}) {
    for (const int m : {64, 128, 576, 896, 1152, 4096}) {
      for (const int n : {128, 200, 512, 2048}) {
        const Split split = splitOf(m, n, 2048, threads);
        EXPECT_GE(split.balance, 0.75 * std::min(split.tilesEach, 1.0))
            << m << " x " << n << ", " << threads << " threads";
      }
    }
  }
}

TEST(CpuBalance, ATinyProductWakesNobody) { EXPECT_EQ(splitOf(64, 1, 64, 64).workers, 1); }

}  // namespace
}  // namespace weftlt::cpu
