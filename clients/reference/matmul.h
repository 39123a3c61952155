// The oracle: a matmul in double precision, with a bound on the error that each element may have.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "reference/scales.h"
#include "reference/shape.h"

namespace weftlt::reference {

enum class Activation : std::uint8_t {
  none,
  relu,
  gelu,
  swish,
  clamp,
  swiglu,
  geglu,
  reglu,
  sigmoid
};

constexpr bool isGated(Activation activation) {
  return activation >= Activation::swiglu && activation <= Activation::reglu;
}

/// The activation of x; for a gated one, of the gate alone.
double activate(Activation activation, double x, double lower = 0, double upper = 0);

struct Operation {
  bool transA = true;
  bool transB = false;
  double alpha = 1;
  double beta = 0;
  Activation activation = Activation::none;
  float clampLower = 0;
  float clampUpper = std::numeric_limits<float>::infinity();
  weftLtGateLayout_t gateLayout = WEFTLT_GATE_LAYOUT_GATE_UP;
  weftLtComputeType_t computeType = WEFTLT_COMPUTE_32F;
  bool fastAccumulation = false;
  float scaleC = 1;
  float scaleD = 1;

  weftLtGroupMode_t groupMode = WEFTLT_GROUP_MODE_NONE;
  std::vector<std::int32_t> groupCounts;

  bool groupsShareTokens() const {
    return groupMode == WEFTLT_GROUP_MODE_COUNTS || groupMode == WEFTLT_GROUP_MODE_END_OFFSETS;
  }
};

struct Operands {
  View a;
  View b;
  View c;
  View bias;           // M x 1; no data if there is none
  View d;              // the result to judge
  View rowAlpha = {};  // M x 1; if it has data, it takes the place of alpha
  /// If these have data, D = activation * rowScale + residual.
  View rowScale = {};
  View residual = {};
  ScaleView scalesA = {};
  ScaleView scalesB = {};
  /// Whether the kernel uses FP8 tensor cores, which keep about 14 bits of a sum.
  bool shortSums = false;
  /// Whether the kernel may cut f32 operands to the bits that a FAST compute type names.
  bool cutsOperands = false;
};

struct Verdict {
  std::int64_t checked = 0;
  /// Elements further from the true value than rounding can explain.
  std::int64_t wrong = 0;
  /// Elements that are not the true value rounded once.
  std::int64_t inexact = 0;
  std::string firstWrong;
  /// Relative, in the Frobenius norm.
  double normError = 0;
  /// The least t for which every |error| <= t + t * |true value|.
  double tolerance = 0;
  /// Distances from the true value rounded once, in units of its last place.
  double mostUlps = 0;
  double totalUlps = 0;
  /// The largest true magnitude before D's scale, and how far a result may be from it.
  double amax = 0;
  double amaxError = 0;

  bool passed() const { return wrong == 0; }

  /// Takes in the counts and the errors of another matrix.
  void add(const Verdict& other);
};

/// The most columns and rows to judge. They are evenly spaced from the first to the last.
struct Sample {
  std::int64_t columns = std::numeric_limits<std::int64_t>::max();
  std::int64_t rows = std::numeric_limits<std::int64_t>::max();
};

/// Compares D with the true result.
Verdict judge(const Operation& operation, const Operands& operands, Sample sample = {});

}  // namespace weftlt::reference
