#include "cpu/schedule/whole_time.h"

#include <algorithm>
#include <cmath>

#include "cpu/schedule/normal_forms.h"

namespace weftlt::cpu {
namespace {

/// They count multiply-adds of single elements under AVX-512. Each set was fitted to the times of
/// every form and loop on over a thousand random shapes.
struct Costs {
  // For decode and prefill, an element of: tokens and a weight that lie along K, the same across
  double packing, swizzlingAlong, packingAcross, swizzlingAcross;
  // it, and D, which is more if it is scattered.
  double finishing, scattering;
  double startingStrip, startingBatch;

  // For the direct form, an element of: a copy, a weight that is read in place, and D.
  double copying, readingInPlace, narrowing, turning;
  double dotProduct, addingUp;
  /// In one span, and in several, between which the sums wait in L2.
  double outerProduct, outerProductInSpans;
  double startingLine, startingPass, startingDirectly;
  /// For each step of a tile whose tokens are in a new cache line each time.
  double striding;
  /// For each token of a pass that is not full.
  double raggedLine;
};

constexpr double kUnit = 1 / traitsOf(Isa::avx512).floatSpeed;

// clang-format off
constexpr Costs kIceLake{
    .packing = 21, .swizzlingAlong = 10, .packingAcross = 100, .swizzlingAcross = 40,
    .finishing = 30, .scattering = 120, .startingStrip = 5500, .startingBatch = 64e3,
    .copying = 14, .readingInPlace = 2, .narrowing = 15, .turning = 30,
    .dotProduct = 0.85, .addingUp = 70, .outerProduct = 1.08, .outerProductInSpans = 1.25,
    .startingLine = 900, .startingPass = 2200, .startingDirectly = 7000,
    .striding = 100, .raggedLine = 0};
constexpr Costs kZen3{
    .packing = 21, .swizzlingAlong = 13, .packingAcross = 82, .swizzlingAcross = 65,
    .finishing = 61, .scattering = 120, .startingStrip = 3400, .startingBatch = 12500,
    .copying = 14, .readingInPlace = 1.15, .narrowing = 15, .turning = 32,
    .dotProduct = 0.76, .addingUp = 87, .outerProduct = 1.08, .outerProductInSpans = 1.03,
    .startingLine = 140, .startingPass = 1130, .startingDirectly = 1400,
    .striding = 12, .raggedLine = 330};
// clang-format on

const Costs& costsOf(Isa best) { return traitsOf(best).vectorBytes == 64 ? kIceLake : kZen3; }

Index lanesOf(const IsaTraits& traits) { return traits.vectorBytes / Index{sizeof(float)}; }

double real(Index value) { return static_cast<double>(value); }

bool liesAlongK(const Matrix& matrix) { return !matrix.swizzled && matrix.innerStride == 1; }
bool liesAcrossK(const Matrix& matrix) { return !matrix.swizzled && matrix.outerStride == 1; }

/// Of one batch, but for D.
double directTime(const Costs& costs, const IsaTraits& traits, DirectLoop loop,
                  const Matrix& weight, const Matrix& tokens) {
  const Index lanes = lanesOf(traits);
  const Index passVectors = traits.registers / 8;
  const double n = real(tokens.outer), tiles = real(ceilDiv(tokens.outer, kTileTokens));
  const double depth = real(weight.inner), paddedDepth = real((weight.inner + lanes - 1) & -lanes);
  double products = 0;
  double rest = costs.startingDirectly;
  Index tokenCopies = 1;
  if (loop == DirectLoop::dots) {
    const double rows = real(roundUp(weight.outer, 4));
    products =
        rows * n *
        (costs.dotProduct * paddedDepth + costs.addingUp * real(ceilDiv(weight.inner, 1024)));
    const Index tileTokens = traits.registers * 3 / 16;  // for four rows
    products += costs.readingInPlace * rows * paddedDepth * real(ceilDiv(tokens.outer, tileTokens));
  } else {
    const Index vectors = ceilDiv(weight.outer, lanes);
    const double rows = real(vectors * lanes), passes = real(ceilDiv(vectors, passVectors)) * tiles;
    const Index sideBySide = greater(kLeastChains / passVectors / greater(tokens.outer, 1), 1);
    const double chains = real(ceilDiv(vectors, passVectors * sideBySide) * kLeastChains) * tiles;
    products = (weight.inner <= kMostOuterDepth ? costs.outerProduct : costs.outerProductInSpans) *
               depth * std::max(rows * n, chains * real(lanes));
    rest += costs.startingPass * passes * real(passVectors * lanes) / 64;
    rest += loop == DirectLoop::outerProducts
                ? costs.readingInPlace * rows * depth * tiles
                : costs.copying * rows * (liesAlongK(weight) ? paddedDepth : depth) *
                      real(ceilDiv(tokens.outer, kMostOuterTokens));
    if (readsAsTheyLie(tokens, loop) && tokens.innerStride > 16)
      rest += costs.striding * depth * passes;
    if (weight.outer % (passVectors * lanes) != 0) rest += costs.raggedLine * n;
    if (weight.inner > 128) tokenCopies = ceilDiv(weight.outer, 256);
  }
  if (!readsAsTheyLie(tokens, loop)) {
    const double lines =
        tokens.innerStride != 1 && tokens.outer > 1 ? real(roundUp(tokens.outer, lanes)) : n;
    rest += costs.copying * real(tokenCopies) * lines * paddedDepth + costs.startingLine * n;
  }
  return products / traits.floatSpeed + rest * kUnit;
}

}  // namespace

double wholeTime(Isa best, const Estimator& estimator, Form form, const Problem& problem) {
  const Matrix &weight = problem.weight, &tokens = problem.tokens, &d = problem.d;
  const Costs& costs = costsOf(best);
  const Index stripRows = microkernelOf(estimator.isa, form, problem)->stripRows;
  const double strips = real(ceilDiv(problem.m(), stripRows));
  const double rows = strips * real(stripRows), n = real(problem.n());
  double copying = n * (tokens.innerStride == 1 ? costs.packing : costs.packingAcross);
  if (!weight.swizzled)
    copying +=
        real(problem.m()) * (liesAlongK(weight) ? costs.swizzlingAlong : costs.swizzlingAcross);
  const double storing = costs.finishing + (d.innerStride != 1 ? costs.scattering : 0);
  const double rest = copying * real(roundUp(problem.k(), kPanelRows)) + storing * rows * n +
                      costs.startingStrip * strips + costs.startingBatch;
  return real(problem.batches) *
         (estimator.time(form, problem, problem.n()) * rows * real(problem.k() + 1) + rest * kUnit);
}

DirectWay quickestDirectWay(Isa isa, const Problem& problem) {
  const IsaTraits& traits = traitsOf(isa);
  const Costs& costs = costsOf(isa);
  DirectWay best{DirectLoop::stagedOuterProducts, false, HUGE_VAL};
  for (const bool exchanges : {false, true}) {
    if (exchanges && !mayExchange(problem)) break;
    const Matrix& weight = exchanges ? problem.tokens : problem.weight;
    const Matrix& tokens = exchanges ? problem.weight : problem.tokens;
    const bool turns = (exchanges ? problem.d.outerStride : problem.d.innerStride) != 1;
    const double storing =
        ((turns ? costs.turning : 0) + (problem.d.type != WEFTLT_R_32F ? costs.narrowing : 0)) *
        real(roundUp(weight.outer, lanesOf(traits))) * real(tokens.outer) * kUnit;
    const auto consider = [&](DirectLoop loop) {
      const double time =
          real(problem.batches) * (directTime(costs, traits, loop, weight, tokens) + storing);
      if (time < best.time) best = {loop, exchanges, time};
    };
    if (liesAlongK(weight)) consider(DirectLoop::dots);
    if (liesAcrossK(weight)) consider(DirectLoop::outerProducts);
    consider(DirectLoop::stagedOuterProducts);
  }
  return best;
}

}  // namespace weftlt::cpu
