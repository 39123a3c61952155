// Exponentials and the like, on vectors.
#pragma once

#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>

#include "cpu/simd/simd.h"
#include "numeric/activation.h"

namespace weftlt::cpu::WEFTLT_ISA {

/// The `Math` of numeric/activation.h for vectors.
template <class RealType>
struct VectorMath {
  using Real = RealType;
  using V = Vector<Real>;

  /// exp(x) = 2^n exp(r), where n is x / ln 2 rounded. x is first held within kExpLimit.
  WEFTLT_INLINE static V exp(V x) {
    x = limited(x, broadcast(kExpLimit<Real>));
    const V shifted = multiplyAdd(x, broadcast(std::numbers::log2e_v<Real>), broadcast(kRounder));
    const V n = shifted - kRounder;
    const V r = multiplyAdd(n, broadcast(-kLn2Low), multiplyAdd(n, broadcast(-kLn2High), x));
    const auto exponent = bitCast<Vector<Bits>>(shifted) << kFractionBits;
    return series<0>(r, 1) * bitCast<V>(exponent);
  }

  WEFTLT_INLINE static V sqrt(V x) { return squareRoot(x); }

  static V erfc(V x) {
    if constexpr (kSingle) {
      // erfc(z) = t exp(P(t) - z^2) with t = 2 / (2 + z). P interpolates at Chebyshev nodes, for z
      // up to 10.
      constexpr float kFit[] = {0.152279485F,  -0.720417715F,  1.248709F,    -0.816819142F,
                                0.0176640696F, -0.0496802737F, 0.051508149F, 0.383202547F,
                                0.999020346F,  -1.26546641F};
      const V z = x < V{} ? -x : x;
      const V t = 2.0F / (2.0F + z);
      V fit{};
      WEFTLT_UNROLL
      for (const float coefficient : kFit) fit = multiplyAdd(fit, t, broadcast(coefficient));
      const V tail = z > 9.0F ? V{} : t * exp(multiplyAdd(-z, z, fit));
      return x < V{} ? 2.0F - tail : tail;
    } else {
      for (Index lane = 0; lane < kLanes<Real>; ++lane) x[lane] = __builtin_erfc(x[lane]);
      return x;
    }
  }

 private:
  static constexpr bool kSingle = sizeof(Real) == sizeof(float);
  using Bits = std::conditional_t<kSingle, std::uint32_t, std::uint64_t>;
  static constexpr int kFractionBits = std::numeric_limits<Real>::digits - 1;
  static constexpr Bits kExponentBias = std::numeric_limits<Real>::max_exponent - 1;

  /// Adding this leaves a number's integer part, as a biased exponent, in the low bits of the sum.
  static constexpr auto kRounder =
      static_cast<Real>((Bits{3} << (kFractionBits - 1)) + kExponentBias);
  /// ln 2 in two parts, the first short enough that n times it is exact.
  static constexpr Real kLn2High = 0.693359375;
  static constexpr auto kLn2Low = static_cast<Real>(-2.12194440054690582768e-4);
  /// For |r| <= ln 2 / 2, the next term of the series is below the type's precision.
  static constexpr int kDegree = kSingle ? 7 : 13;

  /// The Taylor series from term kTerm on, whose coefficient is given, in Horner's form.
  template <int kTerm>
  WEFTLT_INLINE static V series(V r, double coefficient) {
    const V term = broadcast(static_cast<Real>(coefficient));
    if constexpr (kTerm == kDegree) {
      return term;
    } else {
      return multiplyAdd(series<kTerm + 1>(r, coefficient / (kTerm + 1)), r, term);
    }
  }
};

}  // namespace weftlt::cpu::WEFTLT_ISA
