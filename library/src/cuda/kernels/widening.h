// Turns 8-bit and 4-bit codes exactly into f16 or bf16, two with each instruction.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cuda/kernels/hardware.h"
#include "format/blocks.h"

namespace weftlt::cuda {

inline constexpr int kOctet = 8;

/// Eight codes, one in each byte. A 4-bit code has the low half, and the high half is ignored.
using Octet = Pack<std::uint32_t, 2>;

/// Of a word in the swizzled order of 4 bits.
WEFTLT_DEVICE Octet spreadNibbles(std::uint32_t word) { return {{word, word >> 4}}; }

template <DataType kType>
using CodeType = std::integral_constant<DataType, kType>;

/// These call `visit(CodeType<type>{})`.
template <class Visitor>
WEFTLT_DEVICE void visitNibbleType(DataType type, const Visitor& visit) {
  if (type == WEFTLT_R_4I) return visit(CodeType<WEFTLT_R_4I>{});
  if (type == WEFTLT_R_4U) return visit(CodeType<WEFTLT_R_4U>{});
  type == WEFTLT_R_NVFP4 ? visit(CodeType<WEFTLT_R_NVFP4>{}) : visit(CodeType<WEFTLT_R_4F_E2M1>{});
}

template <class Visitor>
WEFTLT_DEVICE void visitByteType(DataType type, const Visitor& visit) {
  if (type == WEFTLT_R_8I) return visit(CodeType<WEFTLT_R_8I>{});
  type == WEFTLT_R_8F_E4M3 ? visit(CodeType<WEFTLT_R_8F_E4M3>{})
                           : visit(CodeType<WEFTLT_R_8F_E5M2>{});
}

WEFTLT_INLINE constexpr bool hasNibbleCodes(DataType type) {
  return isNibble(type) || type == WEFTLT_R_NVFP4;
}

/// T holds the product of an NVFP4 code and its scale, so those are multiplied as they are widened.
/// The result is this much too small, which keeps the multiplier finite.
inline constexpr float kNvfp4Shortfall = 128;

/// To the 16-bit type T. 4U and NVFP4 each need a *modifier*: a pair of T for four codes.
template <class T>
class Widener {
  static constexpr bool kHalf = std::is_same_v<T, Half>;
  static constexpr int kFractionBits = kHalf ? 10 : 7;
  static constexpr int kBias = kHalf ? 15 : 127;
  static constexpr std::uint32_t kBoth = 0x10001;
  static constexpr std::uint32_t kSigns = 0x8000 * kBoth;
  /// The high byte of the power of two whose last bit is worth 1: 1024, or 128.
  static constexpr std::uint32_t kUnitByte = kHalf ? 0x64 : 0x43;

 public:
  /// The modifier of the zero point in byte `index`. In bf16 it must be under 128.
  WEFTLT_DEVICE static std::uint32_t zeroPoint(std::uint32_t zeros, int index) {
    return pickBytes(zeros, kUnitByte, 0x4040 + 0x0101 * index);
  }

  /// The low halves of two modifiers, for the first two scales in an NVFP4 block's word of them.
  WEFTLT_DEVICE static std::uint32_t nvfp4Multipliers(std::uint32_t scales) {
    // The format's scale is for doubled codes.
    constexpr float kFactor = 2 * (kHalf ? 0x1p14F : 0x1p126F) / kNvfp4Shortfall;
    return roundToPair<T>(blocks::NVFP4::scale(ScaleWord{scales}, 0) * kFactor,
                          blocks::NVFP4::scale(ScaleWord{scales}, 1) * kFactor);
  }

  /// The modifier of the first (0) or the second (1) of those.
  WEFTLT_DEVICE static std::uint32_t nvfp4Scale(std::uint32_t multipliers, int which) {
    return pickBytes(multipliers, 0, 0x1010 + 0x2222 * which);
  }

  /// 8U is widened to f16 only.
  template <DataType kType>
  WEFTLT_DEVICE static Piece widen(Octet codes, Octet modifiers) {
    Piece piece;
    WEFTLT_UNROLLED
    for (int i = 0; i < 4; ++i)
      piece.at[i] = widenPair<kType>(codes.at[i / 2], i % 2, modifiers.at[i / 2]);
    return piece;
  }

 private:
  struct ScaleWord {
    std::uint32_t bits;

    WEFTLT_INLINE std::uint32_t word(int /*offset*/) const { return bits; }
    WEFTLT_INLINE static float withBits(std::uint32_t value) { return bitCast<float>(value); }
  };

  /// The first (0) or the last (1) two of four codes.
  template <DataType kType>
  WEFTLT_DEVICE static std::uint32_t widenPair(std::uint32_t bytes, int pair,
                                               std::uint32_t modifier) {
    constexpr std::uint32_t kNibbles = 0x0F0F0F0F;
    switch (kType) {
      case WEFTLT_R_4I: return less(maskAndFlip(bytes, kNibbles, 0x08080808), pair, unitPlus(8));
      case WEFTLT_R_4U: return less(bytes & kNibbles, pair, modifier);
      case WEFTLT_R_8U: return less(bytes, pair, unitPlus(0));
      case WEFTLT_R_8I: return int8(bytes, pair);
      case WEFTLT_R_8F_E4M3: return fp8<4>(bytes, pair);
      case WEFTLT_R_8F_E5M2: return fp8<5>(bytes, pair);
      case WEFTLT_R_NVFP4: return product(tinyE2M1(bytes & kNibbles, pair), modifier);
      default: return product(tinyE2M1(bytes & kNibbles, pair), powerOfTwo(kBias - 1));
    }
  }

  WEFTLT_DEVICE static std::uint32_t less(std::uint32_t bytes, int pair, std::uint32_t zero) {
    return difference(under(kUnitByte, bytes, pair), zero);
  }

  WEFTLT_DEVICE static std::uint32_t int8(std::uint32_t bytes, int pair) {
    if constexpr (kHalf) return less(bytes ^ 0x80808080, pair, unitPlus(128));
    // The sign falls on the exponent's last bit, and so doubles the 128 that is taken off.
    const std::uint32_t spread = under(kUnitByte, bytes, pair);
    return difference(spread & 0xFF7F * kBoth, spread & 0xFF80 * kBoth);
  }

  /// With the code's exponent at the bottom of T's, so that a product must make up for the bias.
  WEFTLT_DEVICE static std::uint32_t tinyE2M1(std::uint32_t nibbles, int pair) {
    if constexpr (kHalf)
      return asHighBytes((nibbles << 1 & 0x0E0E0E0E) | (nibbles << 4 & 0x80808080), pair);
    // One copy of the code brings its magnitude into place, and another its sign.
    return under(0, nibbles, pair) * (1 << 6 | 1 << 12) & (kSigns | 7 * kBoth << 6);
  }

  template <int kExponentBits>
  WEFTLT_DEVICE static std::uint32_t fp8(std::uint32_t bytes, int pair) {
    const std::uint32_t high = asHighBytes(bytes, pair);
    constexpr int kShift = 15 - kFractionBits - kExponentBits;
    if constexpr (kShift == 0) return high;
    const std::uint32_t magnitudes = (high & 0x7F00 * kBoth) >> kShift;
    // A code that is not finite carries into the next bit, which then fills the rest of the
    // exponent.
    constexpr std::uint32_t kCarry = 0x8000 >> kShift;
    constexpr std::uint32_t kToCarry = (kExponentBits == 4 ? 0x100 : 0x400) >> kShift;
    const std::uint32_t carries = (magnitudes + kToCarry * kBoth) & kCarry * kBoth;
    const std::uint32_t tiny = carries * ((1 << kShift) - 1) + magnitudes;
    return product(tiny | (high & kSigns), powerOfTwo(kBias - (1 << (kExponentBits - 1)) + 1));
  }

  WEFTLT_DEVICE static std::uint32_t under(std::uint32_t highByte, std::uint32_t bytes, int pair) {
    return pickBytes(bytes, highByte, pair == 0 ? 0x4140 : 0x4342);
  }
  WEFTLT_DEVICE static std::uint32_t asHighBytes(std::uint32_t bytes, int pair) {
    return pickBytes(bytes, 0, pair == 0 ? 0x1404 : 0x3424);
  }
  WEFTLT_DEVICE static std::uint32_t unitPlus(std::uint32_t whole) {
    return (kUnitByte << 8 | whole) * kBoth;
  }
  WEFTLT_DEVICE static std::uint32_t powerOfTwo(int exponent) {
    return (kBias + exponent) * kBoth << kFractionBits;
  }
  WEFTLT_DEVICE static std::uint32_t difference(std::uint32_t a, std::uint32_t b) {
    return multiplyAddPairs<T>(b, powerOfTwo(0) | kSigns, a);
  }
  WEFTLT_DEVICE static std::uint32_t product(std::uint32_t a, std::uint32_t b) {
    return multiplyAddPairs<T>(a, b, kSigns);
  }
};

/// Codes as an OctetReader gives them. Byte i of `zeros` is the zero point of codes[i].
template <class T, int kCount>
WEFTLT_DEVICE void widenOctets(DataType type, const Octet (&codes)[kCount], std::uint32_t zeros,
                               Piece (&pieces)[kCount]) {
  const auto widenAll = [&]<DataType kType>(CodeType<kType>) {
    WEFTLT_UNROLLED
    for (int i = 0; i < kCount; ++i) {
      const std::uint32_t zero = Widener<T>::zeroPoint(zeros, i);
      pieces[i] = Widener<T>::template widen<kType>(
          isNibble(kType) ? spreadNibbles(codes[i].at[0]) : codes[i], {{zero, zero}});
    }
  };
  if (type == WEFTLT_R_8U) return widenAll(CodeType<WEFTLT_R_8U>{});
  isNibble(type) ? visitNibbleType(type, widenAll) : visitByteType(type, widenAll);
}

}  // namespace weftlt::cuda
