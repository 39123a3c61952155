#include "bench/timing.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <thread>

#include "bench/gpu.h"

namespace weftlt::bench {
namespace {

constexpr double kCpuTurnSeconds = 0.025;
constexpr double kGpuTurnSeconds = 0.003;
constexpr std::chrono::milliseconds kPause{15};

}  // namespace

Rotation::Rotation(const client::Device& device, const client::Buffer& original, std::size_t copies)
    : memory_(original), stride_((original.size() + 255) / 256 * 256), copies_(copies) {
  if (stride_ > 0 && (copies > 1 || !device.isCpu()))
    memory_ = device.replicate(original, copies, stride_);
}

std::size_t Rotation::copiesFor(std::size_t rotatingBytes, std::size_t setBytes) {
  constexpr std::size_t kLeastSetBytes = 1024;
  return 1 + (std::max<std::size_t>(rotatingBytes, 1) - 1) / std::max(setBytes, kLeastSetBytes);
}

std::byte* Rotation::next() { return memory_.data() + turn_++ % copies_ * stride_; }

double timeCalls(const client::Device& device, const Contender& contender, int coldCalls,
                 int calls) {
  for (int i = 0; i < coldCalls; ++i) contender.call();
  device.synchronize();
#ifdef WEFTLT_HAVE_CUDA
  if (!device.isCpu()) return timeOnGpu(device, contender, calls);
#endif
  return timeByTheClock(device, contender, calls);
}

double timeByTheClock(const client::Device& device, const Contender& contender, int calls) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < calls; ++i) contender.call();
  device.synchronize();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
}

int callsToTime(const client::Device& device, const Contender& contender) {
  const double turn = device.isCpu() ? kCpuTurnSeconds : kGpuTurnSeconds;
  double seconds = timeCalls(device, contender, device.isCpu() ? 0 : 1, 1);
  if (seconds < turn) seconds = timeCalls(device, contender, 1, 3);
  return static_cast<int>(std::clamp(std::ceil(turn / seconds), 1.0, 1e5));
}

double timeTurn(const client::Device& device, const Contender& contender, int calls) {
  if (device.isCpu()) std::this_thread::sleep_for(kPause);
  return timeCalls(device, contender, (calls + 2) / 4, calls);
}

Contender fastestOf(const client::Device& device, const std::vector<Contender>& contenders) {
  if (contenders.size() == 1) return contenders[0];
  constexpr int kRounds = 3;

  std::vector<double> best(contenders.size());
  std::vector<int> calls(contenders.size());
  for (int round = 0; round < kRounds; ++round) {
    for (std::size_t i = 0; i < contenders.size(); ++i) {
      if (round == 0) {
        calls[i] = callsToTime(device, contenders[i]);
        best[i] = timeTurn(device, contenders[i], calls[i]);
      } else if (best[i] < kHopeless * std::ranges::min(best)) {
        best[i] = std::min(best[i], timeTurn(device, contenders[i], calls[i]));
      }
    }
  }
  return contenders[std::ranges::min_element(best) - best.begin()];
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

}  // namespace weftlt::bench
