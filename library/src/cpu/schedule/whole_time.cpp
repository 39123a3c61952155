#include "cpu/schedule/whole_time.h"

#include <algorithm>
#include <cmath>

#include "cpu/schedule/normal_forms.h"

namespace weftlt::cpu {
namespace {

// These count multiply-adds of single elements under AVX-512. They were fitted to the times of each
// form and loop on 1400 random shapes, on Ice Lake.
constexpr double kUnit = 1 / traitsOf(Isa::avx512).floatSpeed;

// For decode and prefill, an element of: tokens and a weight that lie along K, the same across it,
constexpr double kPacking = 21, kSwizzlingAlong = 10, kPackingAcross = 100, kSwizzlingAcross = 40;
// and of D, which is more if it is scattered.
constexpr double kFinishing = 30, kScattering = 120;
constexpr double kStartingStrip = 5500, kStartingBatch = 64e3;

// For the direct form, an element of: a copy, a weight that is read in place, and D.
constexpr double kCopying = 14, kReadingInPlace = 2, kNarrowing = 15, kTurning = 30;
constexpr double kDotProduct = 0.85, kAddingUp = 70;
/// In one span, and in several, between which the sums wait in L2.
constexpr double kOuterProduct = 1.08, kOuterProductInSpans = 1.25;
constexpr double kStartingLine = 900, kStartingPass = 2200, kStartingDirectly = 7000;
/// For each step of a tile whose tokens are in a new cache line each time.
constexpr double kStriding = 100;

double real(Index value) { return static_cast<double>(value); }

bool liesAlongK(const Matrix& matrix) { return !matrix.swizzled && matrix.innerStride == 1; }
bool liesAcrossK(const Matrix& matrix) { return !matrix.swizzled && matrix.outerStride == 1; }

/// Of one batch, but for D.
double directTime(const IsaTraits& traits, DirectLoop loop, const Matrix& weight,
                  const Matrix& tokens) {
  const Index lanes = traits.vectorBytes / Index{sizeof(float)};
  const Index passVectors = traits.registers / 8;
  const double n = real(tokens.outer), tiles = real(ceilDiv(tokens.outer, kTileTokens));
  const double depth = real(weight.inner), paddedDepth = real((weight.inner + lanes - 1) & -lanes);
  double products = 0;
  double rest = kStartingDirectly;
  Index tokenCopies = 1;
  if (loop == DirectLoop::dots) {
    const double rows = real(roundUp(weight.outer, 4));
    products =
        rows * n * (kDotProduct * paddedDepth + kAddingUp * real(ceilDiv(weight.inner, 1024)));
    const Index tileTokens = traits.registers * 3 / 16;  // for four rows
    products += kReadingInPlace * rows * paddedDepth * real(ceilDiv(tokens.outer, tileTokens));
  } else {
    constexpr double kLeastChains = 8;  // which hide a multiply-add's latency
    const Index vectors = ceilDiv(weight.outer, lanes);
    const double rows = real(vectors * lanes), passes = real(ceilDiv(vectors, passVectors)) * tiles;
    products = (weight.inner <= kMostOuterDepth ? kOuterProduct : kOuterProductInSpans) * depth *
               std::max(rows * n, passes * kLeastChains * real(lanes));
    rest += kStartingPass * passes * real(passVectors * lanes) / 64;
    rest += loop == DirectLoop::outerProducts
                ? kReadingInPlace * rows * depth * tiles
                : kCopying * rows * (liesAlongK(weight) ? paddedDepth : depth) *
                      real(ceilDiv(tokens.outer, kMostOuterTokens));
    if (readsAsTheyLie(tokens, loop) && tokens.innerStride > 16) rest += kStriding * depth * passes;
    if (weight.inner > 128) tokenCopies = ceilDiv(weight.outer, 256);
  }
  if (!readsAsTheyLie(tokens, loop)) {
    const double lines =
        tokens.innerStride != 1 && tokens.outer > 1 ? real(roundUp(tokens.outer, lanes)) : n;
    rest += kCopying * real(tokenCopies) * lines * paddedDepth + kStartingLine * n;
  }
  return products / traits.floatSpeed + rest * kUnit;
}

}  // namespace

double wholeTime(const Estimator& estimator, Form form, const Problem& problem) {
  const Matrix &weight = problem.weight, &tokens = problem.tokens, &d = problem.d;
  const Index stripRows = microkernelOf(estimator.isa, form, problem)->stripRows;
  const double strips = real(ceilDiv(problem.m(), stripRows));
  const double rows = strips * real(stripRows), n = real(problem.n());
  double copying = n * (tokens.innerStride == 1 ? kPacking : kPackingAcross);
  if (!weight.swizzled)
    copying += real(problem.m()) * (liesAlongK(weight) ? kSwizzlingAlong : kSwizzlingAcross);
  const double storing = kFinishing + (d.innerStride != 1 ? kScattering : 0);
  const double rest = copying * real(roundUp(problem.k(), kPanelRows)) + storing * rows * n +
                      kStartingStrip * strips + kStartingBatch;
  return real(problem.batches) *
         (estimator.time(form, problem, problem.n()) * rows * real(problem.k() + 1) + rest * kUnit);
}

DirectWay quickestDirectWay(Isa isa, const Problem& problem) {
  DirectWay best{DirectLoop::stagedOuterProducts, false, HUGE_VAL};
  for (const bool exchanges : {false, true}) {
    if (exchanges && !mayExchange(problem)) break;
    const Matrix& weight = exchanges ? problem.tokens : problem.weight;
    const Matrix& tokens = exchanges ? problem.weight : problem.tokens;
    const bool turns = (exchanges ? problem.d.outerStride : problem.d.innerStride) != 1;
    const double storing =
        ((turns ? kTurning : 0) + (problem.d.type != WEFTLT_R_32F ? kNarrowing : 0)) *
        real(roundUp(weight.outer, kPanelRows)) * real(tokens.outer) * kUnit;
    const auto consider = [&](DirectLoop loop) {
      const double time =
          real(problem.batches) * (directTime(traitsOf(isa), loop, weight, tokens) + storing);
      if (time < best.time) best = {loop, exchanges, time};
    };
    if (liesAlongK(weight)) consider(DirectLoop::dots);
    if (liesAcrossK(weight)) consider(DirectLoop::outerProducts);
    consider(DirectLoop::stagedOuterProducts);
  }
  return best;
}

}  // namespace weftlt::cpu
