// The unpackers of plain elements: how each type enters a multiply-add, in either form of kernel.
//
// A vector of the swizzled weight holds one piece, or one word, from each of several rows. `unpack`
// turns it into kSteps vectors in which each row has as many bytes, in order of k. None rounds.
#pragma once

#include <cstdint>

#include "cpu/simd/arithmetic.h"

namespace weftlt::cpu::WEFTLT_ISA {

/// kOps is roughly how many instructions all the steps of one vector take.
template <class ArithmeticType, Index kStepCount = 1, Index kOps = 0>
struct AsStored {
  using Arithmetic = ArithmeticType;
  static constexpr Index kSteps = kStepCount;
  static constexpr Index kUnpackOps = kOps;

  static constexpr bool kMayHaveScales = true;  // along K
  /// Of each row, in one vector.
  static constexpr Index kRowBytes = kPieceBytes;
  /// Whether the middle two of four rows change places, which only decode can undo.
  static constexpr bool kCrossesRows = false;

  WEFTLT_INLINE AsStored(DataType /*type*/ = {}) {}
  /// What an unpacked 1 is worth.
  static float unit(DataType /*type*/) { return 1; }
  /// Takes the zero points of a vector's rows, which begin at zeros[row].
  WEFTLT_INLINE void takeZeros(const std::uint8_t* /*zeros*/, Index /*row*/) {}
  WEFTLT_INLINE static Words unpack(Words raw, Index /*step*/) { return raw; }
};

template <class Arithmetic, Index kSteps = 1>
struct Unscaled : AsStored<Arithmetic, kSteps> {
  static constexpr bool kMayHaveScales = false;
};

template <class V>
WEFTLT_INLINE V zipHalf(Index half, V a, V b) {
  return half == 0 ? zip<0>(a, b) : zip<1>(a, b);
}

// ---- 16 bits ----

/// A shuffle across a whole vector takes time from the multiply-adds. Zipping its halves does not,
/// but that crosses the rows if there are four.
template <bool kMayCross>
struct HalfAsFloats : Unscaled<FloatProducts, 2> {
  static constexpr std::size_t kPieces = kVectorBytes / kPieceBytes;
  static constexpr bool kCrossesRows = kMayCross && kPieces == 4;

  WEFTLT_INLINE static Words unpack(Words raw, Index step) {
    using Quads = VectorOf<std::uint64_t, kPieces>;
    Quads halves{};
    if constexpr (kPieces == 2 || kCrossesRows) {
      Quads both[2] = {};
      store(both, raw);  // which GCC turns into two loads, where it can
      halves = zipHalf(step, both[0], both[1]);
    } else {
      const auto quads = bitCast<Vector<std::uint64_t>>(raw);
      halves = step == 0 ? shuffle<kPieces, everyOther<0>>(quads, quads)
                         : shuffle<kPieces, everyOther<1>>(quads, quads);
    }
    return bitCast<Words>(widenHalves(bitCast<Shorts>(halves)));
  }
};

struct BFloat16AsFloats : Unscaled<FloatProducts, 2> {
  WEFTLT_INLINE static Words unpack(Words raw, Index step) {
    return bitCast<Words>(zipHalf(step, HalfWords{}, bitCast<HalfWords>(raw)));
  }
};

// ---- int8 ----

/// Four of each piece's signed bytes, which have 128 added. As the last byte of 2^23, each is a
/// whole number already.
WEFTLT_INLINE Words offsetBytesAsFloats(Bytes bytes, Index first, Index stride = 1) {
  const Words placed = placeBytes(bytes, first, stride, bitCast<std::uint32_t>(0x1p23F));
  return bitCast<Words>(bitCast<Floats>(placed) - (0x1p23F + 128));
}

struct Int8AsUnsigned : AsStored<ByteDots<128>, 1, 1> {
  WEFTLT_INLINE static Words unpack(Words raw, Index /*step*/) { return raw ^ 0x80808080U; }
};

struct Int8AsShorts : AsStored<ShortDots, 2, 4> {
  WEFTLT_INLINE static Words unpack(Words raw, Index step) {
    const auto bytes = bitCast<Bytes>(raw);
    return bitCast<Words>(bitCast<SignedHalfWords>(zipHalf(step, bytes, bytes)) >> 8);
  }
};

struct Int8AsFloats : AsStored<FloatProducts, 4, 9> {
  WEFTLT_INLINE static Words unpack(Words raw, Index step) {
    return offsetBytesAsFloats(bitCast<Bytes>(raw ^ 0x80808080U), 4 * step);
  }
};

// ---- FP8 ----

/// An E5M2 is the high byte of a half. An E4M3 nearly is: see e4m3AsHalf.
struct Fp8AsFloats : AsStored<FloatProducts, 4, 16> {
  WEFTLT_INLINE Fp8AsFloats(DataType type = {})
      : AsStored(type), isE4M3(type == WEFTLT_R_8F_E4M3) {}
  static float unit(DataType type) { return type == WEFTLT_R_8F_E4M3 ? kE4M3OverHalf : 1; }

  WEFTLT_INLINE Words unpack(Words raw, Index step) const {
    auto halves = bitCast<HalfWords>(zipHalf(step / 2, Bytes{}, bitCast<Bytes>(raw)));
    if (isE4M3) halves = e4m3AsHalf(bitCast<HalfWords>(bitCast<SignedHalfWords>(halves) >> 1));
    return HalfAsFloats<false>::unpack(bitCast<Words>(halves), step % 2);
  }

  bool isE4M3;
};

// ---- 8 bits as bf16, by tables ----

/// The two bytes of the bf16 of each magnitude of an 8-bit type.
struct ByteTable {
  std::uint8_t bytes[2][128] = {};

  consteval explicit ByteTable(DataType type) {
    for (std::uint32_t code = 0; code < 128; ++code) {
      const float value = type == WEFTLT_R_8I                      ? static_cast<float>(code)
                          : type == WEFTLT_R_8F_E4M3 && code < 127 ? widenE4M3<float>(code)
                                                                   : widenHalf<float>(code << 8);
      bytes[0][code] = bitCast<std::uint32_t>(value) >> 16;
      bytes[1][code] = bitCast<std::uint32_t>(value) >> 24;
    }
  }
};

template <bool kIntegers>
struct BytesAsBFloat16 : AsStored<BFloat16Dots, 2, kIntegers ? 8 : 5> {
  WEFTLT_INLINE BytesAsBFloat16(DataType type = {}) {
    static constexpr ByteTable kTables[] = {ByteTable(WEFTLT_R_8I), ByteTable(WEFTLT_R_8F_E4M3),
                                            ByteTable(WEFTLT_R_8F_E5M2)};
    const ByteTable& table = kTables[kIntegers ? 0 : type == WEFTLT_R_8F_E4M3 ? 1 : 2];
    WEFTLT_UNROLL
    for (Index i = 0; i < 4; ++i)
      tables[i] = load<Bytes>(&table.bytes[i / 2][i % 2 * kVectorBytes]);
  }

  WEFTLT_INLINE Words unpack(Words raw, Index step) const {
    const Bytes indices = kIntegers ? magnitudes(bitCast<Bytes>(raw)) : bitCast<Bytes>(raw);
    Bytes high = lookUp(tables[2], tables[3], indices);
    // 128 finds the entry of 0, whose low byte it shares.
    if constexpr (kIntegers) high = indices == 128 ? Bytes{} + 0x43 : high;
    return bitCast<Words>(zipHalf(step, lookUp(tables[0], tables[1], indices),
                                  bitCast<Bytes>(bitCast<Words>(high) | (raw & 0x80808080U))));
  }

  Bytes tables[4];
};

// ---- 4 bits. A table turns any of the types into small whole numbers. ----

struct NibbleValues {
  std::int8_t ofType[3][16] = {};

  consteval NibbleValues() {
    for (int code = 0; code < 16; ++code) {
      ofType[0][code] = static_cast<std::int8_t>((code ^ 8) - 8);
      ofType[1][code] = static_cast<std::int8_t>(code);
      ofType[2][code] = static_cast<std::int8_t>(doubledE2M1(code));
    }
  }
};

/// The table's entries have kAdded added.
template <class Arithmetic, Index kSteps, Index kOps, std::uint8_t kAdded, bool kZeros>
struct Nibbles : AsStored<Arithmetic, kSteps, kOps> {
  static constexpr Index kRowBytes = kNibblesPerWord / 2;

  WEFTLT_INLINE Nibbles(DataType type = {}) {
    static constexpr NibbleValues kValues;
    const std::int8_t* values = kValues.ofType[type == WEFTLT_R_4I   ? 0
                                               : type == WEFTLT_R_4U ? 1
                                                                     : 2];
    table = bitCast<Bytes>(broadcastPiece(reinterpret_cast<const std::byte*>(values))) + kAdded;
  }

  static float unit(DataType type) { return type == WEFTLT_R_4F_E2M1 ? 0.5 : 1; }

  WEFTLT_INLINE void takeZeros(const std::uint8_t* zeros, Index row) {
    if constexpr (kZeros)
      added = kAdded -
              bitCast<Bytes>(extendBytes(load<VectorOf<std::uint8_t, kLanes<float>>>(zeros + row)) *
                             0x01010101U);
  }

  /// The first (0) or the last (1) four values of each word. Only 4U has zero points.
  WEFTLT_INLINE Bytes values(Words raw, Index half) const {
    const auto codes = bitCast<Bytes>(raw >> 4 * half & 0x0F0F0F0FU);
    return kZeros ? codes + added : lookUpInPiece(table, codes);
  }

  Bytes table;
  Bytes added{};
};

template <bool kZeros>
struct NibblesAsBytes : Nibbles<ByteDots<16>, 2, 5, 16, kZeros> {
  WEFTLT_INLINE Words unpack(Words raw, Index step) const {
    return bitCast<Words>(this->values(raw, step));
  }
};

template <bool kZeros>
struct NibblesAsFloats : Nibbles<FloatProducts, 8, 21, 128, kZeros> {
  WEFTLT_INLINE Words unpack(Words raw, Index step) const {
    return offsetBytesAsFloats(this->values(raw, step / 4), step % 4, 4);
  }
};

constexpr std::size_t bfloat16OfIndexLess16(std::size_t index) {
  return bitCast<std::uint32_t>(static_cast<float>(index) - 16) >> 16;
}

/// Gives each half of a word one of the first (0) or the last (1) two of its bytes.
template <std::size_t kPair>
constexpr std::size_t spreadPair(std::size_t byte) {
  return byte % kPieceBytes / 4 * 4 + 2 * kPair + byte / 2 % 2;
}

template <bool kZeros>
struct NibblesAsBFloat16 : Nibbles<BFloat16Dots, 4, 13, 16, kZeros> {
  WEFTLT_INLINE Words unpack(Words raw, Index step) const {
    const Bytes spread = lookUpInPiece(
        this->values(raw, step / 2),
        step % 2 == 0 ? tabulate<Bytes, spreadPair<0>>() : tabulate<Bytes, spreadPair<1>>());
    return bitCast<Words>(
        lookUp(tabulate<HalfWords, bfloat16OfIndexLess16>(), bitCast<HalfWords>(spread)));
  }
};

}  // namespace weftlt::cpu::WEFTLT_ISA
