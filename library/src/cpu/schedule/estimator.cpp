#include "cpu/schedule/estimator.h"

#include <algorithm>

#include "cpu/schedule/partition.h"

namespace weftlt::cpu {
namespace {

/// A tile of decode reloads its tokens for each vector of rows, where prefill's is square.
constexpr double kReloading = 1.005;
/// The same where the loop also widens 16 bits, or its loads compete with the multiply-adds.
constexpr double kBusyReloading = 1.035;
/// Each vector of f16 is converted on a port of the multiply-adds, once for six of them.
constexpr double kConvertingHalves = 1.25;
/// With 16 registers a panel takes several passes, which costs most if they convert f16.
constexpr double kSeveralPasses = 1.14;
constexpr double kSeveralPassesOfHalves = 1.4;
/// A plain weight is swizzled again for each column.
constexpr double kSwizzling = 0.03;
/// A row's partial sums take as long to add up as this many chunks.
constexpr double kAddingUpChunks = 4;
/// From this many chunks on, a column overflows L2. That costs a tenth at five times as many.
constexpr double kChunksInL2 = 1024;
constexpr double kOverflowing = 0.1;

/// Staging a floating weight takes as long as multiplying it by this many tokens.
constexpr double kStagingTokens = 6;
/// The instructions' worth of time that a vector takes to arrive, which few tokens cannot hide.
constexpr double kReading = 20;
/// Nor does it hide all of their products, so the lighter loop is still the better.
constexpr double kExposed = 0.01;
/// What a core that has slow bf16 dot products takes for one.
constexpr double kSlowDots = 4;

/// What prefill pays for so many. A square takes as long as a dot product, but for its shuffles.
double prefillTokens(Isa isa, Index tokens) {
  constexpr double kSquare = 1.2;
  return traitsOf(isa).hasSquares ? kSquare * static_cast<double>(ceilDiv(tokens, 2))
                                  : static_cast<double>(tokens);
}

/// For one vector of the weight. Decode stages it for each tile, but only prefill's leaves the
/// core.
double plateInstructions(const Microkernel& kernel, Index tokens) {
  const Index stagings = kernel.stagedBytes > 0 ? 1 : ceilDiv(tokens, kernel.tileTokens);
  constexpr Index kKeepingOps = 4;
  const Index count = stagings * (kernel.unpackOps + kernel.stageOps) +
                      kKeepingOps * kernel.stagedBytes / kPieceBytes +
                      ceilDiv(tokens, kernel.tokenGrain()) * kernel.productOps;
  return static_cast<double>(count);
}

}  // namespace

/// What decode pays for each token of a floating weight, where prefill pays 1.
double Estimator::decodeRate(const Problem& problem) const {
  const IsaTraits& traits = traitsOf(isa);
  const bool widens =
      traits.kind == IsaTraits::general && elementBytes(expandedType(problem.weight.type)) == 2;
  double rate = widens || core.sharesPorts ? kBusyReloading : kReloading;
  const bool halves = problem.weight.type == WEFTLT_R_16F;
  if (core.sharesPorts && halves) rate = kConvertingHalves;
  if (traits.registers < 32) rate = halves ? kSeveralPassesOfHalves : kSeveralPasses;
  const auto chunks =
      static_cast<double>(problem.k() + 1) / static_cast<double>(problem.weight.pieceLength());
  return rate + (problem.weight.swizzled ? 0 : kSwizzling) + kAddingUpChunks / chunks +
         kOverflowing * std::clamp((chunks / kChunksInL2 - 1) / 4, 0.0, 1.0);
}

/// For one vector of a quantised weight.
double Estimator::instructions(const Microkernel& kernel, const Problem& problem,
                               Index tokenCount) const {
  const auto tokens = static_cast<double>(tokenCount);
  const bool nibbles = isNibble(problem.weight.type);
  // Shifts and lookups have ports of their own, except on Intel's cores. Widening bytes half has.
  const double unpackingRate = !nibbles ? 0.5 : core.sharesPorts ? 1 : 0.25;
  const double unpacking = unpackingRate * static_cast<double>(kernel.unpackOps);
  const auto products = static_cast<double>(kernel.productOps);
  // A run ends with two more instructions for each vector of sums.
  const Index runDepth = scaledRunDepth(problem, kernel);
  const double scaling = runDepth > 0 ? 2.0 * static_cast<double>(problem.weight.pieceLength()) /
                                            static_cast<double>(runDepth)
                                      : 0;
  if (kernel.stagedBytes > 0) {
    const double staging = tokenCount > kernel.streamedTokens ? kernel.stageOps : 0;
    const double multiplying = prefillTokens(isa, tokenCount) * products + tokens * scaling / 4;
    return unpacking + staging + std::max(multiplying, kReading + kExposed * multiplying);
  }
  // In place it scales four partial sums of each row, or fewer where the lanes are rows.
  constexpr double kNarrowTile = 1.05;
  return static_cast<double>(ceilDiv(tokenCount, kernel.tileTokens)) * unpacking +
         tokens * kNarrowTile * (products + (nibbles ? scaling / 2 : scaling));
}

double Estimator::time(Form form, const Problem& problem, Index tokens) const {
  IsaTraits traits = traitsOf(isa);
  const bool floats = isArithmetic(expandedType(problem.weight.type));
  if (traits.kind == IsaTraits::plates) {
    // For a vector of 16-bit weights, the unit below is two multiply-adds.
    return plateInstructions(*microkernelOf(isa, form, problem), tokens) /
           (floats ? 2 * traits.floatSpeed : traits.vectorSpeed);
  }
  if (traits.kind == IsaTraits::bfloat16Pairs && core.hasSlowBFloat16Dots) {
    traits.floatSpeed /= kSlowDots;
    traits.vectorSpeed /= kSlowDots;
  }
  if (!floats)
    return instructions(*microkernelOf(isa, form, problem), problem, tokens) / traits.vectorSpeed;
  const auto count = static_cast<double>(tokens);
  return (form == Form::decode ? decodeRate(problem) * count
                               : prefillTokens(isa, tokens) + kStagingTokens) /
         traits.floatSpeed;
}

}  // namespace weftlt::cpu
