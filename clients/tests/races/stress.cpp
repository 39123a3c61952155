// Callers that share a handle, the pool and the log, while its thread count changes.
#include <algorithm>
#include <atomic>
#include <cstdio>
#include <thread>
#include <vector>
#include <weftlt/weftlt.hpp>

namespace {

/// With ones for inputs, each output is relu(K) * K.
bool multipliesRight(const weftlt::Handle& cpu, std::int64_t m, std::int64_t n, std::int64_t k) {
  const std::vector<float> weight(m * k, 1), x(n * k, 1);
  std::vector<float> y(n * m / 2);
  const auto packed = weftlt::PackedWeight::pack(cpu, {weight, m, k});
  weftlt::linear(cpu, packed, {x, n, k}, {y, n, m / 2}, {.epilogue = WEFTLT_EPILOGUE_REGLU});
  return std::ranges::count(y, static_cast<float>(k * k)) == std::ssize(y);
}

/// Threads that run one plan as a team, with no barrier between its runs.
bool teamMultipliesRight(const weftlt::Handle& cpu, std::int64_t m, std::int64_t n,
                         std::int64_t k) {
  constexpr int kThreads = 4;
  const std::vector<float> weight(m * k, 1), x(n * k, 1);
  std::vector results(8, std::vector<float>(n * m));
  const auto packed = weftlt::PackedWeight::pack(cpu, {weight, m, k});
  weftLtMatmulPlan_t plan = nullptr;
  weftlt::check(weftLtMatmulPlanCreate(cpu, linearDesc(packed, WEFTLT_R_32F, {}), packed.layout(),
                                       weftlt::MatrixView(x, n, k).layout(), nullptr,
                                       weftlt::MatrixView(results[0], n, m).layout(), nullptr, 0,
                                       kThreads, &plan));
  std::atomic<bool> right = true;
  const auto work = [&](int thread) {
    const float one = 1, zero = 0;
    for (std::vector<float>& y : results) {
      weftLtMatmulPlanRunAs(plan, thread, &one, packed.codes(), x.data(), &zero, nullptr, y.data());
      if (std::ranges::count(y, static_cast<float>(k)) != std::ssize(y)) right = false;
    }
  };
  std::array<std::thread, kThreads> team;
  for (int thread = 0; thread < kThreads; ++thread) team[thread] = std::thread(work, thread);
  for (std::thread& member : team) member.join();
  weftLtMatmulPlanDestroy(plan);
  return right;
}

}  // namespace

int main() {
  const weftlt::Handle cpu(WEFTLT_DEVICE_CPU);
  weftLtLoggerSetFile(std::tmpfile());
  std::atomic<bool> right = true;
  for (const int callerCount : {1, 8}) {
    std::vector<std::jthread> callers(callerCount);
    for (std::jthread& caller : callers) {
      caller = std::jthread([&] {
        for (int round = 0; round < 4; ++round) {
          weftLtSetThreadCount(cpu, 2 + round);
          weftLtLoggerSetLevel(round);
          // Rows are shared out in the first, and the tokens are packed together in the second.
          if (!multipliesRight(cpu, 666, 2, 700) || !multipliesRight(cpu, 70, 45, 4000))
            right = false;
        }
      });
    }
  }
  return right && teamMultipliesRight(cpu, 20, 2, 9000) ? 0 : 1;
}
