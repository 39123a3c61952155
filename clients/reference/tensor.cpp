#include "reference/tensor.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "reference/matmul.h"

namespace weftlt::reference {
namespace {

double geluErf(double x) {
  return std::isinf(x) ? std::max(x, 0.0) : x * std::erfc(-x / std::numbers::sqrt2) / 2;
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

}  // namespace

Position rowMajorStrides(const Position& extents) {
  Position strides(extents.size(), 1);
  for (auto dim = std::ssize(extents) - 1; dim > 0; --dim)
    strides[dim - 1] = strides[dim] * extents[dim];
  return strides;
}

void forEachPosition(const Position& extents,
                     const std::function<void(const Position&)>& function) {
  if (std::ranges::count(extents, 0) > 0) return;
  Position position(extents.size());
  for (auto dim = std::ssize(extents); dim >= 0;) {
    function(position);
    for (dim = std::ssize(extents) - 1; dim >= 0 && ++position[dim] == extents[dim]; --dim)
      position[dim] = 0;
  }
}

std::byte* TensorView::at(const Position& position) const {
  std::int64_t offset = 0;
  for (std::size_t dim = 0; dim < extents.size(); ++dim) {
    if (extents[dim] > 1) offset += position[position.size() - extents.size() + dim] * strides[dim];
  }
  return data + offset * static_cast<std::int64_t>(sizeOf(type));
}

int arityOf(weftLtElementwiseOp_t op) {
  return op <= WEFTLT_ELEMENTWISE_SIGMOID ? 1 : op == WEFTLT_ELEMENTWISE_CLAMP ? 3 : 2;
}

double apply(weftLtElementwiseOp_t op, std::span<const double> arguments) {
  const double a = arguments[0];
  const double b = arguments.size() > 1 ? arguments[1] : 0;
  if (std::ranges::any_of(arguments, [](double x) { return std::isnan(x); })) return std::nan("");
  switch (op) {
    case WEFTLT_ELEMENTWISE_IDENTITY: return a;
    case WEFTLT_ELEMENTWISE_SQRT: return std::sqrt(a);
    case WEFTLT_ELEMENTWISE_SQUARE: return a * a;
    case WEFTLT_ELEMENTWISE_RELU: return activate(Activation::relu, a);
    case WEFTLT_ELEMENTWISE_GELU: return activate(Activation::gelu, a);
    case WEFTLT_ELEMENTWISE_GELU_ERF: return geluErf(a);
    case WEFTLT_ELEMENTWISE_SILU: return activate(Activation::swish, a);
    case WEFTLT_ELEMENTWISE_SIGMOID: return sigmoid(a);
    case WEFTLT_ELEMENTWISE_ADD: return a + b;
    case WEFTLT_ELEMENTWISE_SUB: return a - b;
    case WEFTLT_ELEMENTWISE_MUL: return a * b;
    case WEFTLT_ELEMENTWISE_DIV: return a / b;
    case WEFTLT_ELEMENTWISE_MIN: return std::min(a, b);
    case WEFTLT_ELEMENTWISE_MAX: return std::max(a, b);
    case WEFTLT_ELEMENTWISE_CLAMP: return std::fmax(b, std::fmin(a, arguments[2]));
    case WEFTLT_ELEMENTWISE_SWIGLU: return activate(Activation::swish, a) * b;
    case WEFTLT_ELEMENTWISE_GEGLU: return activate(Activation::gelu, a) * b;
    case WEFTLT_ELEMENTWISE_GEGLU_ERF: return geluErf(a) * b;
    case WEFTLT_ELEMENTWISE_REGLU: return activate(Activation::relu, a) * b;
    case WEFTLT_ELEMENTWISE_SWIGLU_CLAMPED: {
      const double gate = std::min(a, 7.0);
      return (std::isinf(gate) ? 0 : gate * sigmoid(1.702 * gate)) * (std::clamp(b, -7.0, 7.0) + 1);
    }
  }
  return std::nan("");
}

bool isRight(weftLtElementwiseOp_t op, std::span<const double> arguments,
             weftLtDataType_t computeType, weftLtDataType_t type, double actual) {
  const double expected = apply(op, arguments);
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::isinf(expected)) return actual == expected;

  // A few roundings. An activation's sigmoid is off by as many in absolute terms, which the other
  // factors scale. In its far tail it may give 0 for what is below 1e-35.
  const bool activates = (op >= WEFTLT_ELEMENTWISE_GELU && op <= WEFTLT_ELEMENTWISE_SIGMOID) ||
                         op >= WEFTLT_ELEMENTWISE_SWIGLU;
  const double roundings = op == WEFTLT_ELEMENTWISE_IDENTITY ? 0 : 4 * spacing(computeType, 1);
  double error = roundings * std::fabs(expected);
  if (activates) {
    const double up = arguments.size() > 1 && std::isfinite(arguments[1]) ? arguments[1] : 1;
    const double factor = std::fabs(op == WEFTLT_ELEMENTWISE_SWIGLU_CLAMPED ? up + 1 : up);
    error += factor *
             (arguments[0] > -100 ? roundings * std::min(std::fabs(arguments[0]), 1.0) / 4 : 1e-35);
  }
  return actual >= rounded(type, expected - error) && actual <= rounded(type, expected + error);
}

}  // namespace weftlt::reference
