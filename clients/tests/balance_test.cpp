// Whether the split of work suits many cores, by arithmetic on the split that the log reports.
#include <cstdio>

#include "tests/support.h"

namespace weftlt::test {
namespace {

struct Split {
  std::int64_t workers = 0, items = 0, rows = 0, tokens = 0;
};

/// The parallel-for drops its tasks, so nothing is multiplied, and any memory does for the
/// operands.
Split splitOf(std::int64_t m, std::int64_t n, std::int64_t k, int threads) {
  const Device device(client::Backend::cpu);
  check(weftLtSetThreadCount(device, threads));
  check(weftLtSetParallelFor(device, [](void*, int, weftLtTask_t, void*) {}, nullptr));
  const GemmSpec spec = GemmSpec::linear(WEFTLT_R_16BF, m, n, k);
  const Shape a = spec.shapeA().packed(), b = spec.shapeB(), d = spec.shapeD();
  const auto weight = device.allocate(a.bytes()), tokens = device.allocate(b.bytes()),
             output = device.allocate(d.bytes());

  static Split split;
  split = {};
  check(weftLtLoggerSetCallback([](int, const char*, const char* line) {
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): other lines leave it as it is
    std::sscanf(line, "workers=%ld items=%ld rows=%ld tokens=%ld", &split.workers, &split.items,
                &split.rows, &split.tokens);
  }));
  check(weftLtLoggerSetMask(8));
  const float one = 1, zero = 0;
  check(weftLtMatmul(device, spec.describe(), &one, weight.data(), Layout(a), tokens.data(),
                     Layout(b), &zero, nullptr, nullptr, output.data(), Layout(d), nullptr, nullptr,
                     0, nullptr));
  check(weftLtLoggerSetMask(0));
  check(weftLtLoggerSetCallback(nullptr));
  return split;
}

/// The part of the threads' time that they work, if the busiest has only items of the full size.
double balanceOf(std::int64_t m, std::int64_t n, std::int64_t k, int threads) {
  const Split split = splitOf(m, n, k, threads);
  const std::int64_t rounds = (split.items + split.workers - 1) / split.workers;
  return static_cast<double>(m * n) /
         static_cast<double>(threads * rounds * split.rows * split.tokens);
}

TEST(CpuBalance, OneTokenKeepsEveryCoreBusy) {
  for (const int threads : {2, 6, 16, 48, 64}) {
    for (const int m : {4096, 4099, 6144, 28672, 50257})
      EXPECT_GE(balanceOf(m, 1, 4096, threads), 0.8) << m << " rows, " << threads << " threads";
    EXPECT_GE(balanceOf(896, 1, 4864, threads), 0.55) << threads << " threads";  // 56 panels
  }
}

TEST(CpuBalance, FewRowsAreMadeUpForWithTokens) {
  for (const int threads : {2, 6, 16, 48, 64}) {
    for (const int m : {64, 128, 576, 896, 1152, 4096}) {
      for (const int n : {128, 200, 512, 2048}) {
        constexpr int kTile = 64 * 6;  // the least that a thread takes
        const double tilesEach = static_cast<double>(m * n) / kTile / threads;
        EXPECT_GE(balanceOf(m, n, 2048, threads), 0.75 * std::min(tilesEach, 1.0))
            << m << " x " << n << ", " << threads << " threads";
      }
    }
  }
}

TEST(CpuBalance, ATinyProductWakesNobody) { EXPECT_EQ(splitOf(64, 1, 64, 64).workers, 1); }

}  // namespace
}  // namespace weftlt::test
