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
  return right ? 0 : 1;
}
