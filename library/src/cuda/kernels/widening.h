// Reads 8-bit and 4-bit codes, eight of K at a time, and turns them exactly into f16 or bf16.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cuda/kernels/piece_reader.h"
#include "layout/scales.h"

namespace weftlt::cuda {

inline constexpr int kOctet = 8;

/// Eight codes as they are stored. 4-bit ones fill only the first word.
using Octet = Pack<std::uint32_t, 2>;

/// As PieceReader, for a quantised matrix.
class OctetReader {
 public:
  explicit OctetReader(const Matrix& matrix)
      : strides_{byteCount(matrix.type, matrix.offset(0, kOctet)),
                 byteCount(matrix.type, matrix.offset(0, 2 * kOctet))},
        elementStride_(matrix.innerStride),
        length_(static_cast<int>(matrix.withPadding().inner)),
        nibbles_(isNibble(matrix.type)) {}

  WEFTLT_DEVICE static const std::uint8_t* line(const Matrix& matrix, Index index, Index batch) {
    return reinterpret_cast<const std::uint8_t*>(matrix.batch(batch).at(index, 0));
  }

  /// Of a swizzled matrix that is known to be aligned, within its padding.
  WEFTLT_DEVICE Octet readAligned(const std::uint8_t* line, int octet) const {
    return nibbles_ ? Octet{{*reinterpret_cast<const std::uint32_t*>(line + Index{octet} *
                                                                                (kChunkBytes / 4)),
                             0}}
                    : *reinterpret_cast<const Octet*>(line + Index{octet / 2} * kChunkBytes +
                                                      octet % 2 * kOctet);
  }

  WEFTLT_DEVICE Octet read(const std::uint8_t* line, int octet) const {
    const std::uint8_t* bytes = line + octet / 2 * strides_[1] + octet % 2 * strides_[0];
    const int count = nibbles_ ? kOctet / 2 : length_ - octet * kOctet;
    if (nibbles_ && isAligned(bytes, 4))
      return {{*reinterpret_cast<const std::uint32_t*>(bytes), 0}};
    if (count >= kOctet && elementStride_ == 1 && isAligned(bytes, kOctet))
      return *reinterpret_cast<const Octet*>(bytes);
    std::uint64_t gathered = 0;
    WEFTLT_ROLLED
    for (int i = 0; i < kOctet && i < count; ++i)
      gathered |= std::uint64_t{bytes[i * elementStride_]} << 8 * i;
    return bitCast<Octet>(gathered);
  }

 private:
  Index strides_[2];  // in bytes, to the next octet and to the one after
  Index elementStride_;
  int length_;
  bool nibbles_;
};

/// Each function gives one pair of T from the first (0) or the last (1) two of four bytes.
template <class T>
class PairWidener {
  static constexpr bool kHalf = std::is_same_v<T, Half>;
  static constexpr std::uint32_t kBoth = 0x10001;
  static constexpr std::uint32_t kMinusZero = 0x8000 * kBoth;
  static constexpr std::uint32_t kMinusOne = (kHalf ? 0xBC00 : 0xBF80) * kBoth;
  /// The high byte of the power of two whose last bit is worth 1: 1024, or 128.
  static constexpr std::uint32_t kUnitByte = kHalf ? 0x64 : 0x43;

 public:
  /// Bytes less `zero`. In bf16 both must be under 128.
  WEFTLT_DEVICE static std::uint32_t unsignedLess(std::uint32_t bytes, int pair,
                                                  std::uint32_t zero) {
    return difference(underUnit(bytes, pair), (kUnitByte << 8 | zero) * kBoth);
  }

  WEFTLT_DEVICE static std::uint32_t int8(std::uint32_t bytes, int pair) {
    if constexpr (kHalf) return unsignedLess(bytes ^ 0x80808080, pair, 128);
    // The sign falls on the exponent's last bit, and so doubles the 128 that is taken off.
    const std::uint32_t spread = underUnit(bytes, pair);
    return difference(spread & 0xFF7F * kBoth, spread & 0xFF80 * kBoth);
  }

  /// The code's exponent goes to the bottom of T's, and a product makes up for the bias.
  WEFTLT_DEVICE static std::uint32_t e2m1(std::uint32_t bytes, int pair) {
    const std::uint32_t spread = underUnit(bytes, pair);
    const std::uint32_t tiny = (spread & 7 * kBoth) << (kHalf ? 9 : 6) | (spread & 8 * kBoth) << 12;
    return multiplyAddPairs<T>(tiny, (kHalf ? 0x7400 : 0x7E80) * kBoth, kMinusZero);
  }

  WEFTLT_DEVICE static std::uint32_t e5m2(std::uint32_t bytes, int pair) {
    return fromHalves(asHighBytes(bytes, pair));
  }

  /// As e4m3AsHalf, on both at once.
  WEFTLT_DEVICE static std::uint32_t e4m3(std::uint32_t bytes, int pair) {
    const std::uint32_t high = asHighBytes(bytes, pair);
    const std::uint32_t magnitudes = high >> 1 & 0x3F80 * kBoth;
    const std::uint32_t halves =
        magnitudes | ((magnitudes + 0x80 * kBoth) & 0x4000 * kBoth) | (high & kMinusZero);
    return fromHalves(multiplyAddPairs<Half>(halves, 0x5C00 * kBoth, kMinusZero));
  }

 private:
  WEFTLT_DEVICE static std::uint32_t underUnit(std::uint32_t bytes, int pair) {
    return pickBytes(bytes, kUnitByte, pair == 0 ? 0x4140 : 0x4342);
  }
  WEFTLT_DEVICE static std::uint32_t asHighBytes(std::uint32_t bytes, int pair) {
    return pickBytes(bytes, 0, pair == 0 ? 0x1404 : 0x3424);
  }
  WEFTLT_DEVICE static std::uint32_t difference(std::uint32_t a, std::uint32_t b) {
    return multiplyAddPairs<T>(b, kMinusOne, a);
  }
  WEFTLT_DEVICE static std::uint32_t fromHalves(std::uint32_t halves) {
    if constexpr (kHalf) return halves;
    return pickBytes(bitCast<std::uint32_t>(floatOfHalf(halves & 0xFFFF)),
                     bitCast<std::uint32_t>(floatOfHalf(halves >> 16)), 0x7632);
  }
};

/// Byte i of `zeros` is the zero point of codes[i]. An 8U matrix is widened to f16 only.
template <class T, int kCount>
WEFTLT_DEVICE void widenOctets(DataType type, const Octet (&codes)[kCount], std::uint32_t zeros,
                               Piece (&pieces)[kCount]) {
  using Widener = PairWidener<T>;
  const auto forEachPair = [&](const auto& widenPair) {
    WEFTLT_UNROLLED
    for (int i = 0; i < 4 * kCount; ++i)
      pieces[i / 4].at[i % 4] = widenPair(i / 4, i % 4 / 2, i % 2);
  };
  const auto nibbles = [&](int i, int half) { return codes[i].at[0] >> 4 * half & 0x0F0F0F0F; };
  if (type == WEFTLT_R_4I || type == WEFTLT_R_4U) {
    const std::uint32_t flip = type == WEFTLT_R_4I ? 0x08080808 : 0;
    forEachPair([&](int i, int half, int pair) {
      return Widener::unsignedLess(nibbles(i, half) ^ flip, pair, (zeros | flip) >> 8 * i & 0xFF);
    });
  } else if (type == WEFTLT_R_4F_E2M1) {
    forEachPair([&](int i, int half, int pair) { return Widener::e2m1(nibbles(i, half), pair); });
  } else if (type == WEFTLT_R_8I) {
    forEachPair([&](int i, int half, int pair) { return Widener::int8(codes[i].at[half], pair); });
  } else if (type == WEFTLT_R_8F_E4M3) {
    forEachPair([&](int i, int half, int pair) { return Widener::e4m3(codes[i].at[half], pair); });
  } else if (type == WEFTLT_R_8F_E5M2) {
    forEachPair([&](int i, int half, int pair) { return Widener::e5m2(codes[i].at[half], pair); });
  } else {
    forEachPair([&](int i, int half, int pair) {
      return Widener::unsignedLess(codes[i].at[half], pair, 0);
    });
  }
}

}  // namespace weftlt::cuda
