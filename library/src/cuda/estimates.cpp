#include "cuda/estimates.h"

#include <algorithm>

#include "cuda/runtime.h"

namespace weftlt::cuda {
namespace {

// For one multiprocessor in one microsecond, on an H100 and on an A100.
struct Rates {
  double bytes;
  double flops;
};

Rates ratesOf(const Context& context) {
  return context.computeCapability == 90 ? Rates{23e3, 6e6} : Rates{16e3, 2.9e6};
}

}  // namespace

const char* tensorCoreRefusal(const Context& /*context*/, const Problem& problem) {
  const bool alike =
      elementBytes(problem.weight.type) == 2 && problem.weight.type == problem.tokens.type;
  if (!alike && (!isQuantised(problem.weight.type) || elementBytes(problem.tokens.type) > 2))
    return "it needs A and B both in f16 or both in bf16, or a quantised A and a B of 16 bits or "
           "fewer";
  if (problem.k() == 0 || problem.k() > Index{1} << 30) return "it needs K from 1 to 2^30";
  return nullptr;
}

double streamingTime(const Context& context, const Problem& problem) {
  const double bytes =
      static_cast<double>(byteCount(problem.weight.type, problem.m() * problem.k())) *
      static_cast<double>(problem.mostBusyBatches());
  return bytes / (ratesOf(context).bytes * context.multiprocessors);
}

double tiledTime(const Context& context, const Problem& problem, Index rows, Index tokens,
                 double efficiency) {
  constexpr double kTileOverhead = 2;
  const auto tiles = ceilDiv(problem.m(), rows) * ceilDiv(problem.typicalTokens(), tokens) *
                     problem.mostBusyBatches();
  const auto waves = static_cast<double>(ceilDiv(tiles, multiprocessorsFor(context, problem)));
  const auto tileFlops = static_cast<double>(2 * rows * tokens * problem.k());
  const double computing = waves * tileFlops / (efficiency * ratesOf(context).flops);
  return std::max(computing, streamingTime(context, problem)) + waves * kTileOverhead;
}

}  // namespace weftlt::cuda
