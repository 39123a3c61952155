#include "cuda/estimates.h"

#include <algorithm>
#include <array>

#include "cuda/runtime.h"

namespace weftlt::cuda {
namespace {

/// A GPU that is not here goes by the row before its place.
constexpr std::array kRates{
    Rates{80, 17e3, 45e3, 2.9e6, 2.9e6},    // A100
    Rates{86, 8.3e3, 35e3, 1.7e6, 1.7e6},   // A10
    Rates{89, 6.1e3, 45e3, 2.5e6, 2.5e6},   // L40S
    Rates{90, 23e3, 70e3, 4.2e6, 6.7e6},    // H100
    Rates{100, 50e3, 90e3, 4.2e6, 12e6},    // B200
    Rates{120, 9.5e3, 45e3, 2.6e6, 2.6e6},  // RTX PRO 6000
};

constexpr Index kMostParts = 8;
constexpr Index kLeastPartDepth = 512;

/// To fill and drain a ring of stages, and for a split K to pass its sums through L2.
constexpr double kTileLatency = 0.5;
constexpr double kSplitLatency = 1.5;
constexpr double kOutputsFinished = 20e3;  // in a microsecond

double real(Index value) { return static_cast<double>(value); }

const char* depthRefusal(const Problem& problem) {
  return problem.k() == 0 || problem.k() > Index{1} << 30 ? "it needs K from 1 to 2^30" : nullptr;
}

bool hasTooManyScales(const Scales& scales, const Matrix& matrix) {
  return scales.offset(roundUp(matrix.outer, 128), matrix.inner) > INT32_MAX;
}

}  // namespace

const char* tensorCoreRefusal(const Problem& problem) {
  const bool alike =
      elementBytes(problem.weight.type) == 2 && problem.weight.type == problem.tokens.type;
  if (!alike && (!isQuantised(problem.weight.type) || elementBytes(problem.tokens.type) > 2))
    return "it needs A and B both in f16 or both in bf16, or a quantised A and a B of 16 bits or "
           "fewer";
  return depthRefusal(problem);
}

const char* streamingRefusal(const Problem& problem) {
  if (hasTooManyScales(scalesOfWeight(problem), problem.weight) ||
      hasTooManyScales(problem.tokenScales, problem.tokens))
    return "A or B has more than 2^31 scales";
  const bool nvfp4 =
      problem.weight.type == WEFTLT_R_NVFP4 && elementBytes(problem.tokens.type) <= 2;
  return nvfp4 ? depthRefusal(problem) : tensorCoreRefusal(problem);
}

const char* fp8Refusal(const Problem& problem) {
  if (!isFp8(problem.weight.type) || !isFp8(problem.tokens.type))
    return "it needs A and B both in FP8";
  return problem.pedantic ? "its FP8 sums are short, and the compute type is pedantic" : nullptr;
}

Scales scalesOfWeight(const Problem& problem) {
  const Matrix& weight = problem.weight;
  if (weight.type != WEFTLT_R_NVFP4) return problem.weightScales;
  const auto words = [&](Index values) { return weight.bytesOf(values) / Index{sizeof(float)}; };
  return {.data = weight.data,
          .present = true,
          .lineShift = 0,
          .depthShift = weight.blockShift,
          .lineStride = 1,
          .panelStride = words(kPanelRows * weight.outerStride),
          .groupStride = words(kPanelRows * weight.blockLength()),
          .batchStride = words(weight.batchStride)};
}

const Rates& ratesOf(const Context& context) {
  return std::ranges::upper_bound(kRates, context.computeCapability, {},
                                  &Rates::computeCapability)[-1];
}

Index countTiles(const Problem& problem, Index rows, Index tokens) {
  // Each expert that has tokens may end in a short tile.
  const Index tokenTiles = problem.groups.shareTokens()
                               ? (problem.n() + problem.mostBusyBatches() * (tokens - 1)) / tokens
                               : ceilDiv(problem.n(), tokens) * problem.batches;
  return ceilDiv(problem.m(), rows) * tokenTiles;
}

Estimate estimate(const Context& context, const Problem& problem, const TileShape& tile,
                  Index workspaceBytes) {
  const Rates& rates = ratesOf(context);
  const Index multiprocessors = multiprocessorsFor(context, problem);
  const Index rowBytes = problem.weight.bytesOf(problem.k());
  const double streaming = real(rowBytes) * real(problem.m() * problem.mostBusyBatches()) /
                           (rates.memoryBytes * context.multiprocessors);

  const Index tiles = ceilDiv(problem.m(), tile.rows) * problem.mostBusyBatches() *
                      ceilDiv(problem.typicalTokens(), tile.tokens);
  const Index tokens = lesser(tile.tokens, problem.typicalTokens());
  const double outputs = real(tile.rows * tokens);
  const double fetched =
      real(tile.rows) * real(rowBytes) + real(tokens * problem.tokens.bytesOf(problem.k()));
  const double wholeTile = std::max(
      real(2 * tile.rows * tile.tokens) * real(problem.k()) / tile.flops, fetched / rates.l2Bytes);
  const auto timeWith = [&](Index parts) {
    const double working = real(ceilDiv(tiles * parts, multiprocessors)) *
                           (wholeTile / real(parts) + kTileLatency + outputs / kOutputsFinished);
    const double gathering =
        kSplitLatency + real(parts + 1) * outputs * sizeof(float) / rates.l2Bytes;
    // The lesser of the two is not wholly hidden, and so breaks ties.
    return std::max(working, streaming) + std::min(working, streaming) / 10 +
           (parts > 1 ? gathering : 0);
  };

  Estimate best{tile, timeWith(1)};
  if (problem.batchInvariant || problem.groups.present() || problem.empty() ||
      tiles >= multiprocessors)
    return best;
  for (Index parts = 2; parts <= lesser(kMostParts, problem.k() / kLeastPartDepth); ++parts) {
    const Index bytes =
        ticketBytes(tiles) + tiles * parts * tile.rows * tile.tokens * Index{sizeof(float)};
    if (bytes <= workspaceBytes && timeWith(parts) < best.time)
      best = {tile, timeWith(parts), parts, bytes};
  }
  return best;
}

}  // namespace weftlt::cuda
