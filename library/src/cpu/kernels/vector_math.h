#pragma once

#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>

#include "cpu/kernels/simd.h"
#include "numeric/activation.h"

namespace weftlt::cpu::WEFTLT_ISA {

/// The `Math` of numeric/activation.h for vectors.
template <class RealType>
struct VectorMath {
  using Real = RealType;
  using V = Vector<Real>;

  /// exp(x) = 2^n exp(r), where n is x / ln 2 rounded. x is first held within kExpLimit.
  WEFTLT_INLINE static V exp(V x) {
    x = clamp(x, broadcast(-kExpLimit<Real>), broadcast(kExpLimit<Real>));
    const V shifted = multiplyAdd(x, broadcast(std::numbers::log2e_v<Real>), broadcast(kRounder));
    const V n = shifted - kRounder;
    const V r = multiplyAdd(n, broadcast(-kLn2Low), multiplyAdd(n, broadcast(-kLn2High), x));
    const auto exponent = (bitCast<Vector<Bits>>(shifted) + kExponentBias) << kFractionBits;
    return series<0>(r, 1) * bitCast<V>(exponent);
  }

 private:
  static constexpr bool kSingle = sizeof(Real) == sizeof(float);
  using Bits = std::conditional_t<kSingle, std::uint32_t, std::uint64_t>;
  static constexpr int kFractionBits = std::numeric_limits<Real>::digits - 1;
  static constexpr Bits kExponentBias = std::numeric_limits<Real>::max_exponent - 1;

  /// Adding this leaves a number's integer part in the low bits of the sum.
  static constexpr auto kRounder = static_cast<Real>(Bits{3} << (kFractionBits - 1));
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
