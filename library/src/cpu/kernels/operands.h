// How each type of weight enters a multiply-add. Both forms of kernel are written over these.
//
// A vector of the swizzled weight holds one piece from each of several rows. `unpack` turns it into
// kSteps vectors in which each row has 16 bytes, in order of k, ready for `accumulate`. The tokens
// are packed as kTokenType, which gives them 16 bytes for each step too.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cpu/kernels/simd.h"

namespace weftlt::cpu::WEFTLT_ISA {

template <class RealType, DataType kType>
struct NativeOperand {
  using Real = RealType;
  /// The bits that meet one lane of the sums.
  using Word = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;
  static constexpr DataType kTokenType = kType;
  static constexpr Index kSteps = 1;

  WEFTLT_INLINE static Words unpack(Words raw, Index /*step*/) { return raw; }

  WEFTLT_INLINE static Vector<Real> accumulate(Words weights, Words tokens, Vector<Real> sums) {
    return multiplyAdd(bitCast<Vector<Real>>(weights), bitCast<Vector<Real>>(tokens), sums);
  }
};

using FloatOperand = NativeOperand<float, WEFTLT_R_32F>;
using DoubleOperand = NativeOperand<double, WEFTLT_R_64F>;

struct HalfOperand : FloatOperand {
  static constexpr Index kSteps = 2;

  WEFTLT_INLINE static Words unpack(Words raw, Index step) {
    const auto quads = bitCast<Vector<std::uint64_t>>(raw);
    constexpr std::size_t kPieces = kVectorBytes / kPieceBytes;
    const auto halves = step == 0 ? shuffle<kPieces, everyOther<0>>(quads, quads)
                                  : shuffle<kPieces, everyOther<1>>(quads, quads);
    return bitCast<Words>(widenHalves(bitCast<Shorts>(halves)));
  }
};

struct BFloat16Operand : FloatOperand {
  static constexpr Index kSteps = 2;

  WEFTLT_INLINE static Words unpack(Words raw, Index step) {
    const auto values = bitCast<Vector<std::uint16_t>>(raw);
    const Vector<std::uint16_t> zero{};
    return bitCast<Words>(step == 0 ? zip<0>(zero, values) : zip<1>(zero, values));
  }
};

/// bf16 weights and tokens, multiplied in pairs with no widening.
struct BFloat16PairOperand : NativeOperand<float, WEFTLT_R_16BF> {
  WEFTLT_INLINE static Floats accumulate(Words weights, Words tokens, Floats sums) {
    return dotPairs(weights, tokens, sums);
  }
};

}  // namespace weftlt::cpu::WEFTLT_ISA
