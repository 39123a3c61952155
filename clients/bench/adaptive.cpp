#include "bench/adaptive.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "bench/timing.h"

namespace weftlt::bench {
namespace {

double meanOf(std::span<const double> values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

/// The standard deviation over the mean.
double variationOf(std::span<const double> values) {
  const double mean = meanOf(values);
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return squares > 0 ? std::sqrt(squares / static_cast<double>(values.size() - 1)) / mean : 0;
}

/// The interquartile range over the median.
double spreadOf(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[values.size() * 3 / 4] - values[values.size() / 4]) / median(values);
}

/// Returns how many calls make a sample.
int warmUp(const AdaptiveTiming& timing, const std::function<double(int)>& timeCalls) {
  const double most = timing.mostCalls > 0 ? std::min(timing.mostCalls, 1 << 20) : 1 << 20;
  int calls = 1;
  double spent = 0;
  do {
    const double seconds = std::max(timeCalls(calls), 1e-9);
    spent += seconds * calls;
    calls = static_cast<int>(std::clamp(std::ceil(timing.sample / seconds), 1.0, most));
  } while (spent < timing.warmUp);
  return calls;
}

/// Null while the run must go on.
const char* settledAs(const AdaptiveTiming& timing, const std::vector<double>& samples,
                      std::span<const double> spreads) {
  constexpr std::size_t kLeastSamples = 10;
  if (timing.noise == 0 || samples.size() < kLeastSamples) return nullptr;
  if (variationOf(samples) / std::sqrt(samples.size()) < timing.noise) return "converged";
  if (std::ssize(spreads) < timing.window) return nullptr;
  return variationOf(spreads.last(timing.window)) < timing.stability ? "stable" : nullptr;
}

}  // namespace

Distribution timeAdaptively(const AdaptiveTiming& timing,
                            const std::function<double(int)>& timeCalls) {
  const int batch = warmUp(timing, timeCalls);
  std::vector<double> samples, spreads;
  double spent = 0;
  std::int64_t calls = 0;
  const char* status = nullptr;
  while (status == nullptr) {
    samples.push_back(std::max(timeCalls(batch), 1e-9));
    spent += samples.back() * batch;
    calls += batch;
    if (samples.size() % timing.interval == 0) spreads.push_back(spreadOf(samples));
    if (spent >= timing.leastTime && calls >= timing.leastCalls)
      status = settledAs(timing, samples, spreads);
    const bool atCeiling = (timing.mostTime > 0 && spent >= timing.mostTime) ||
                           (timing.mostCalls > 0 && calls + batch > timing.mostCalls);
    if (status == nullptr && atCeiling) status = timing.noise > 0 ? "noisy" : "-";
  }
  return {median(samples),
          {{"batch", batch},
           {"samples", samples.size()},
           {"hot_iters", calls},
           {"mean_us", meanOf(samples) * 1e6},
           {"min_us", std::ranges::min(samples) * 1e6},
           {"cv", variationOf(samples)},
           {"rel_iqr", spreadOf(samples)},
           {"status", status}}};
}

}  // namespace weftlt::bench
