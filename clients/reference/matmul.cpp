#include "reference/matmul.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <sstream>
#include <vector>

namespace weftlt::reference {
namespace {

/// A true value, and how far rounding may move a result from it.
struct Bounded {
  double value;
  double error;
};

/// A row of op(A) or a column of op(B).
struct Line {
  std::vector<double> values;
  std::vector<double> slack;
  double norm = 0;

  Line(const View& matrix, const ScaleView& scales, bool isColumn, std::int64_t index,
       std::int64_t batch, std::int64_t scaleBatch)
      : values(isColumn ? matrix.shape.rows : matrix.shape.cols) {
    double scale = 1;
    double zero = 0;
    for (std::int64_t k = 0; k < std::ssize(values); ++k) {
      if (k % 32 == 0) {
        scale = scales.scale(index, k, scaleBatch);
        zero = scales.zero(index, k, scaleBatch);
      }
      values[k] =
          ((isColumn ? matrix.get(k, index, batch) : matrix.get(index, k, batch)) - zero) * scale;
    }
    norm = std::sqrt(dot(*this));
  }

  /// Notes half a step of int8 for each value, under one scale for every `group`.
  void allowRounding(std::int64_t group) {
    slack.resize(values.size());
    for (std::int64_t first = 0; first < std::ssize(values); first += group) {
      const std::int64_t end = std::min(first + group, std::ssize(values));
      double most = 0;
      for (std::int64_t k = first; k < end; ++k) most = std::max(most, std::fabs(values[k]));
      std::fill(slack.begin() + first, slack.begin() + end, most / 254);
    }
  }

  /// The most that the token's rounding can move its product with this line.
  double roundingError(const Line& token) const {
    double error = 0;
    for (std::size_t k = 0; k < token.slack.size(); ++k)
      error += std::fabs(values[k]) * token.slack[k];
    return error;
  }

  double dot(const Line& other) const {
    return std::transform_reduce(values.begin(), values.end(), other.values.begin(), 0.0);
  }
};

class Judge {
 public:
  Judge(const Operation& operation, const Operands& operands)
      : operation_(operation),
        operands_(operands),
        epsilon_(spacing(isWide(operands.d.shape.type) ? WEFTLT_R_64F : WEFTLT_R_32F, 1)) {}

  void judgeBatch(std::int64_t expert, const std::vector<std::int64_t>& rows,
                  const std::vector<std::int64_t>& columns) {
    if (columns.empty()) return;
    const std::int64_t batch = tokenBatch(expert);
    const std::int64_t scaleBatch = operands_.scalesB.batches > 1 ? expert : batch;
    std::vector<Line> tokens;
    tokens.reserve(columns.size());
    for (const std::int64_t col : columns) {
      tokens.emplace_back(operands_.b, operands_.scalesB, !operation_.transB, col, batch,
                          scaleBatch);
      if (const std::int64_t group = roundedGroup()) tokens.back().allowRounding(group);
    }
    const bool gated = isGated(operation_.activation);
    for (const std::int64_t row : rows) {
      const auto [mainRow, upRow] = gated ? gateAndUpRows(row) : std::pair(row, row);
      const Line main(operands_.a, operands_.scalesA, operation_.transA, mainRow, expert, expert);
      const Line up =
          gated ? Line(operands_.a, operands_.scalesA, operation_.transA, upRow, expert, expert)
                : main;
      for (size_t i = 0; i < columns.size(); ++i) {
        Bounded result = activated(linear(main, tokens[i], mainRow, columns[i], expert));
        if (gated) result = product(result, linear(up, tokens[i], upRow, columns[i], expert));
        if (operands_.residual.data != nullptr) {
          result = product(result, {operands_.rowScale.get(row, 0), 0});
          result.value += operands_.residual.get(row, columns[i], batch);
          result.error += epsilon_ * std::fabs(result.value);
        }
        verdict_.amax = std::max(verdict_.amax, std::fabs(result.value));
        verdict_.amaxError = std::max(verdict_.amaxError, result.error);
        if (operation_.scaleD != 1) result = product(result, {operation_.scaleD, 0});
        compare(result, row, columns[i], batch);
      }
    }
  }

  Verdict verdict() const {
    Verdict verdict = verdict_;
    verdict.normError = std::sqrt(squaredNorm_ > 0 ? squaredError_ / squaredNorm_ : squaredError_);
    return verdict;
  }

 private:
  static bool isWide(weftLtDataType_t type) { return type == WEFTLT_R_64F || type == WEFTLT_R_32I; }

  /// How much of a token may be rounded under one scale. 0 if nothing may.
  std::int64_t roundedGroup() const {
    const weftLtDataType_t type = operands_.a.shape.type;
    if (operation_.computeType != WEFTLT_COMPUTE_32F_FAST_8I) return 0;
    if (blockFormatOf(type) != nullptr) return 32;
    if (type != WEFTLT_R_8I && bitsIn(type) != 4) return 0;
    return operands_.scalesA.given.scales != nullptr
               ? std::min<std::int64_t>(operands_.scalesA.groupSize(), 128)
               : 128;
  }

  std::int64_t tokenBatch(std::int64_t expert) const {
    return operation_.groupsShareTokens() ? 0 : expert;
  }

  /// Short sums are cut, not rounded, at every 32 of K, and are moved to f32 at every 128.
  double cuttingError(double depth) const {
    if (operands_.cutsOperands) {
      const weftLtComputeType_t type = operation_.computeType;
      if (type == WEFTLT_COMPUTE_32F_FAST_16BF) return 0x1p-6;
      if (type == WEFTLT_COMPUTE_32F_FAST_16F || type == WEFTLT_COMPUTE_32F_FAST_TF32)
        return 0x1p-9;
    }
    if (!operands_.shortSums) return 0;
    return 0x1p-13 * std::ceil((operation_.fastAccumulation ? depth : 128) / 32);
  }

  std::pair<std::int64_t, std::int64_t> gateAndUpRows(std::int64_t row) const {
    const std::int64_t half = operands_.d.shape.rows;
    switch (operation_.gateLayout) {
      case WEFTLT_GATE_LAYOUT_UP_GATE: return {half + row, row};
      case WEFTLT_GATE_LAYOUT_INTERLEAVED: return {2 * row, 2 * row + 1};
      default: return {row, half + row};
    }
  }

  /// The rounding errors of a sum grow as the root of its length, and no partial sum exceeds the
  /// product of the two norms.
  Bounded linear(const Line& weights, const Line& token, std::int64_t row, std::int64_t col,
                 std::int64_t batch) const {
    const auto depth = static_cast<double>(weights.values.size());
    const double alpha = operands_.rowAlpha.data != nullptr ? operands_.rowAlpha.get(row, 0, batch)
                                                            : operation_.alpha;
    const bool multiplies = depth > 0 && (operands_.rowAlpha.data != nullptr || alpha != 0);
    const double sum = multiplies ? alpha * weights.dot(token) : 0;
    const double scale = multiplies ? std::fabs(alpha) * weights.norm * token.norm : 0;
    const double c = operation_.beta != 0 ? operation_.beta * operation_.scaleC *
                                                operands_.c.get(row, col, tokenBatch(batch))
                                          : 0;
    const double bias = operands_.bias.data != nullptr ? operands_.bias.get(row, 0, batch) : 0;
    return {
        sum + c + bias,
        epsilon_ * ((2 + std::sqrt(depth)) * scale + 2 * (std::fabs(c) + std::fabs(bias))) +
            cuttingError(depth) * scale +
            (token.slack.empty() || !multiplies ? 0
                                                : std::fabs(alpha) * weights.roundingError(token))};
  }

  Bounded activated(Bounded x) const {
    constexpr double kSteepest = 1.13;  // GELU's slope at its steepest
    const double y =
        activate(operation_.activation, x.value, operation_.clampLower, operation_.clampUpper);
    return {y, kSteepest * x.error + 4 * epsilon_ * std::fabs(y)};
  }

  Bounded product(Bounded a, Bounded b) const {
    const double value = a.value * b.value;
    return {value, a.error * std::fabs(b.value) + b.error * (std::fabs(a.value) + a.error) +
                       epsilon_ * std::fabs(value)};
  }

  void compare(Bounded expected, std::int64_t row, std::int64_t col, std::int64_t batch) {
    const weftLtDataType_t type = operands_.d.shape.type;
    const double actual = operands_.d.get(row, col, batch);
    const double nearest = rounded(type, expected.value);
    ++verdict_.checked;

    const double error = std::fabs(actual - (bitsIn(type) == 8 ? nearest : expected.value));
    if (std::isfinite(error)) {
      squaredError_ += error * error;
      squaredNorm_ += expected.value * expected.value;
      verdict_.tolerance = std::max(verdict_.tolerance, error / (1 + std::fabs(expected.value)));
    }
    if (actual == nearest || (std::isnan(actual) && std::isnan(nearest))) return;
    ++verdict_.inexact;
    if (std::isfinite(actual - nearest)) {
      const double ulps = std::fabs(actual - nearest) / spacing(type, nearest);
      verdict_.mostUlps = std::max(verdict_.mostUlps, ulps);
      verdict_.totalUlps += ulps;
    }

    // Rounding never reverses an order, so the result lies between the rounded ends of the bound.
    if (std::isfinite(expected.error) && actual >= rounded(type, expected.value - expected.error) &&
        actual <= rounded(type, expected.value + expected.error)) {
      return;
    }
    if (verdict_.wrong++ == 0) {
      std::ostringstream text;
      text.precision(9);
      text << "D(" << row << ", " << col << ") of batch " << batch << " is " << actual
           << "; it should be " << expected.value << " within " << expected.error;
      verdict_.firstWrong = text.str();
    }
  }

  const Operation& operation_;
  const Operands& operands_;
  double epsilon_;
  Verdict verdict_;
  double squaredError_ = 0;
  double squaredNorm_ = 0;
};

std::vector<std::int64_t> evenlySpaced(std::int64_t first, std::int64_t count, std::int64_t most) {
  std::vector<std::int64_t> indices(std::min(count, most), first);
  for (std::int64_t i = 1; i < std::ssize(indices); ++i)
    indices[i] += i * (count - 1) / (std::ssize(indices) - 1);
  return indices;
}

}  // namespace

double activate(Activation activation, double x, double lower, double upper) {
  if (std::isnan(x)) return x;
  const bool vanishes = x == -std::numeric_limits<double>::infinity();
  switch (activation) {
    case Activation::none: return x;
    case Activation::clamp: return std::max(lower, std::min(x, upper));
    case Activation::sigmoid: return 1 / (1 + std::exp(-x));
    case Activation::relu:
    case Activation::reglu: return std::max(x, 0.0);
    case Activation::swish:
    case Activation::swiglu: return vanishes ? 0 : x / (1 + std::exp(-x));
    case Activation::gelu:
    case Activation::geglu: {
      const double inner = std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
      return vanishes ? 0 : 0.5 * x * (1 + std::tanh(inner));
    }
  }
  return x;
}

void Verdict::add(const Verdict& other) {
  if (passed()) firstWrong = other.firstWrong;
  checked += other.checked;
  wrong += other.wrong;
  inexact += other.inexact;
  totalUlps += other.totalUlps;
  mostUlps = std::max(mostUlps, other.mostUlps);
  normError = std::max(normError, other.normError);
  tolerance = std::max(tolerance, other.tolerance);
}

Verdict judge(const Operation& operation, const Operands& operands, Sample sample) {
  Judge judge(operation, operands);
  std::int64_t first = 0;
  for (std::int64_t batch = 0; batch < operands.a.shape.batches; ++batch) {
    const bool grouped = operation.groupMode != WEFTLT_GROUP_MODE_NONE;
    const std::int64_t count = grouped ? operation.groupCounts[batch] : operands.d.shape.cols;
    judge.judgeBatch(batch, evenlySpaced(0, operands.d.shape.rows, sample.rows),
                     evenlySpaced(first, count, sample.columns));
    if (operation.groupsShareTokens()) first += count;
  }
  return judge.verdict();
}

}  // namespace weftlt::reference
