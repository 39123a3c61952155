// The activations, each defined once for scalars, SIMD vectors and the GPU.
//
// `Math` supplies `Real` (float or double), `exp` and `erfc`. `V` is Real or a vector of it. Every
// comparison is written so that NaN takes the branch which passes it on.
#pragma once

#include <cstdint>

#include "numeric/portability.h"

namespace weftlt {

enum class ActivationKind : std::uint8_t { none, relu, gelu, swish, clamp };

struct Activation {
  ActivationKind kind = ActivationKind::none;
  float lower = 0;  // clamp's bounds
  float upper = 0;
};

/// exp(x) is finite and normal for |x| up to this.
template <class Real>
inline constexpr Real kExpLimit = sizeof(Real) == sizeof(float) ? 87 : 708;

/// x * sigmoid(t). Far below zero the answer is 0, even where x is minus infinity.
template <class Math, class V>
WEFTLT_INLINE V timesSigmoid(V x, V t) {
  using Real = typename Math::Real;
  return t < -kExpLimit<Real> ? V{} : x / (Real{1} + Math::exp(-t));
}

template <class V>
WEFTLT_INLINE V relu(V x) {
  return x < V{} ? V{} : x;
}

template <class Math, class V>
WEFTLT_INLINE V swish(V x) {
  return timesSigmoid<Math>(x, x);
}

/// The tanh form, through 0.5 (1 + tanh u) = sigmoid(2u), which does not cancel for negative x.
template <class Math, class V>
WEFTLT_INLINE V gelu(V x) {
  using Real = typename Math::Real;
  constexpr auto kLinear = static_cast<Real>(2 * 0.7978845608028654);
  constexpr auto kCubic = static_cast<Real>(2 * 0.7978845608028654 * 0.044715);
  return timesSigmoid<Math>(x, x * (kLinear + kCubic * x * x));
}

template <class V>
WEFTLT_INLINE V clamp(V x, V lower, V upper) {
  const V capped = x > upper ? upper : x;
  return capped < lower ? lower : capped;
}

/// For bounds that come from data.
template <class V>
WEFTLT_INLINE V clampOrNan(V x, V lower, V upper) {
  // NOLINTNEXTLINE(misc-redundant-expression): true of NaN
  return lower != lower ? lower : (upper != upper ? upper : clamp(x, lower, upper));
}

template <class V>
WEFTLT_INLINE V minimum(V a, V b) {
  return a != a ? a : (a < b ? a : b);  // NOLINT(misc-redundant-expression): true of NaN
}

template <class V>
WEFTLT_INLINE V maximum(V a, V b) {
  return -minimum(-a, -b);
}

/// Through erfc, which does not cancel for negative x.
template <class Math, class V>
WEFTLT_INLINE V geluErf(V x) {
  using Real = typename Math::Real;
  const V tail = Math::erfc(x * static_cast<Real>(-0.7071067811865476));
  return tail == V{} ? V{} : Real{0.5} * x * tail;
}

/// gpt-oss's gate.
template <class Math, class V>
WEFTLT_INLINE V swigluClamped(V gate, V up) {
  using Real = typename Math::Real;
  const V limit = V{} + Real{7};
  const V capped = minimum(gate, limit);
  return timesSigmoid<Math>(capped, static_cast<Real>(1.702) * capped) *
         (clamp(up, -limit, limit) + Real{1});
}

/// Calls `visit(f)` with the activation as a function of V, so that the choice is made once for a
/// whole tile.
template <class Math, class V, class Visitor>
WEFTLT_INLINE void visitActivation(const Activation& activation, Visitor&& visit) {
  using Real = typename Math::Real;
  switch (activation.kind) {
    case ActivationKind::none: return visit([](V x) { return x; });
    case ActivationKind::relu: return visit([](V x) { return relu(x); });
    case ActivationKind::gelu: return visit([](V x) { return gelu<Math>(x); });
    case ActivationKind::swish: return visit([](V x) { return swish<Math>(x); });
    case ActivationKind::clamp:
      return visit([lower = V{} + Real{activation.lower},
                    upper = V{} + Real{activation.upper}](V x) { return clamp(x, lower, upper); });
  }
}

}  // namespace weftlt
