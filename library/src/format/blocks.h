// GGUF's block formats, each as its row of the table and its unpacker.
//
//     value = scale * (code - kOffset) + base
//
// An unpacker reads a block's fields, by their byte offsets in GGUF, from a `Block`: that of one
// row (layout/block_order.h), or those of as many rows as a vector has lanes (cpu/unpack/blocks.h).
// So the CPU's kernels, the GPU's and weftLtDequantize all run this one definition.
#pragma once

#include <cstdint>

#include "format/block_fields.h"

namespace weftlt::blocks {

#define WEFTLT_BLOCK_TYPE(name) WEFTLT_R_##name, "WEFTLT_R_" #name

/// Each format adds kRow, `codes(block, i)`, which has the codes of the values i to i + 3 in its
/// bytes, and `scale(block, group)`. One with kHasBase also has `base(block, group)`.
template <int kLargest, int kZeroAt, int kValuesInGroup = 32>
struct Codes {
  static constexpr int kLargestCode = kLargest;
  static constexpr int kOffset = kZeroAt;
  static constexpr int kGroupLength = kValuesInGroup;
  static constexpr bool kHasBase = false;
  /// Whether every value has at most 8 significant bits.
  static constexpr bool kFitsBFloat16 = false;
};

template <int kLargest, int kValuesInGroup = 32>
struct CodesWithBase : Codes<kLargest, 0, kValuesInGroup> {
  static constexpr bool kHasBase = true;
};

// NOLINTBEGIN(readability-identifier-naming): the names are GGUF's.

struct Q4_0 : Codes<15, 8> {
  static constexpr BlockRow kRow{WEFTLT_BLOCK_TYPE(Q4_0), "q4_0", 32, 18, halves(0, 1)};
  WEFTLT_INLINE static auto codes(const auto& block, int i) { return bits<4, 16>(block, 2, i); }
  WEFTLT_INLINE static auto scale(const auto& block, int /*group*/) { return block.half(0); }
};

struct Q4_1 : CodesWithBase<15> {
  static constexpr BlockRow kRow{WEFTLT_BLOCK_TYPE(Q4_1), "q4_1", 32, 20, halves(0, 2)};
  WEFTLT_INLINE static auto codes(const auto& block, int i) { return bits<4, 16>(block, 4, i); }
  WEFTLT_INLINE static auto scale(const auto& block, int /*group*/) { return block.half(0); }
  WEFTLT_INLINE static auto base(const auto& block, int /*group*/) { return block.half(2); }
};

struct Q5_0 : Codes<31, 16> {
  static constexpr BlockRow kRow{WEFTLT_BLOCK_TYPE(Q5_0), "q5_0", 32, 22, halves(0, 1), 2};
  WEFTLT_INLINE static auto codes(const auto& block, int i) {
    return bits<4, 16>(block, 6, i) | inEachByte<1, 4>(block.dealtBits(2), i / 4);
  }
  WEFTLT_INLINE static auto scale(const auto& block, int /*group*/) { return block.half(0); }
};

struct Q5_1 : CodesWithBase<31> {
  static constexpr BlockRow kRow{WEFTLT_BLOCK_TYPE(Q5_1), "q5_1", 32, 24, halves(0, 2), 4};
  WEFTLT_INLINE static auto codes(const auto& block, int i) {
    return bits<4, 16>(block, 8, i) | inEachByte<1, 4>(block.dealtBits(4), i / 4);
  }
  WEFTLT_INLINE static auto scale(const auto& block, int /*group*/) { return block.half(0); }
  WEFTLT_INLINE static auto base(const auto& block, int /*group*/) { return block.half(2); }
};

struct Q8_0 : Codes<255, 128> {
  static constexpr BlockRow kRow{WEFTLT_BLOCK_TYPE(Q8_0), "q8_0", 32, 34, halves(0, 1)};
  WEFTLT_INLINE static auto codes(const auto& block, int i) {
    return block.word(2 + i) ^ 0x80808080U;
  }
  WEFTLT_INLINE static auto scale(const auto& block, int /*group*/) { return block.half(0); }
};

struct Q2_K : CodesWithBase<3, 16> {
  static constexpr BlockRow kRow{WEFTLT_BLOCK_TYPE(Q2_K), "q2_k", 256, 84, halves(80, 2)};
  WEFTLT_INLINE static auto codes(const auto& block, int i) { return bits<2, 32>(block, 16, i); }
  WEFTLT_INLINE static auto scale(const auto& block, int group) {
    return block.half(80) * block.real(field<4, 16>(block, 0, group));
  }
  WEFTLT_INLINE static auto base(const auto& block, int group) {
    return -block.half(82) * block.real(field<4, 16>(block, 0, 16 + group));
  }
};

struct Q3_K : Codes<7, 4, 16> {
  static constexpr BlockRow kRow{WEFTLT_BLOCK_TYPE(Q3_K), "q3_k", 256, 110, halves(108, 1)};
  WEFTLT_INLINE static auto codes(const auto& block, int i) {
    return bits<2, 32>(block, 32, i) | bits<1, 32, 2>(block, 0, i);
  }
  WEFTLT_INLINE static auto scale(const auto& block, int group) {
    const auto six = field<4, 8>(block, 96, group) | field<2, 4>(block, 104, group) << 4;
    return block.half(108) * block.real(six - 32);
  }
};

/// Three words hold eight scales (0) and eight minimums (1) of six bits. The last four of each are
/// put together from the third word and the top bits of the first four.
template <int kLargest>
struct SixBitScales : CodesWithBase<kLargest> {
  WEFTLT_INLINE static auto sixBits(const auto& block, int kind, int group) {
    const auto own = block.word(4 + 4 * kind);
    const auto four =
        group < 4 ? own : inEachByte<4, 0>(block.word(12), 4 * kind) | inEachByte<2, 4>(own, 6);
    return block.real(four >> group % 4 * 8 & 63U);
  }
  WEFTLT_INLINE static auto scale(const auto& block, int group) {
    return block.half(0) * sixBits(block, 0, group);
  }
  WEFTLT_INLINE static auto base(const auto& block, int group) {
    return -block.half(2) * sixBits(block, 1, group);
  }
};

struct Q4_K : SixBitScales<15> {
  static constexpr BlockRow kRow{WEFTLT_BLOCK_TYPE(Q4_K), "q4_k", 256, 144, halves(0, 2)};
  WEFTLT_INLINE static auto codes(const auto& block, int i) { return bits<4, 32>(block, 16, i); }
};

struct Q5_K : SixBitScales<31> {
  static constexpr BlockRow kRow{WEFTLT_BLOCK_TYPE(Q5_K), "q5_k", 256, 176, halves(0, 2)};
  WEFTLT_INLINE static auto codes(const auto& block, int i) {
    return bits<4, 32>(block, 48, i) | bits<1, 32, 4>(block, 16, i);
  }
};

struct Q6_K : Codes<63, 32, 16> {
  static constexpr BlockRow kRow{WEFTLT_BLOCK_TYPE(Q6_K), "q6_k", 256, 210, halves(208, 1)};
  WEFTLT_INLINE static auto codes(const auto& block, int i) {
    return bits<4, 64>(block, 0, i) | bits<2, 32, 4>(block, 128, i);
  }
  WEFTLT_INLINE static auto scale(const auto& block, int group) {
    // At the top of a word, a byte has its sign.
    const auto top = block.word(192 + group / 4 * 4) << (24 - group % 4 * 8) & 0xFF000000U;
    return block.half(208) * 0x1p-24F * block.real(top);
  }
};

struct UnevenCodes : Codes<255, 128> {
  WEFTLT_INLINE static auto spread(const auto& block, auto indices) {
    return block.lookUp(indices, tableOf<kOffset, -127, -104, -83, -65, -49, -35, -22, -10, 1, 13,
                                         25, 38, 53, 69, 89, 113>());
  }
};

struct IQ4_NL : UnevenCodes {
  static constexpr BlockRow kRow{WEFTLT_BLOCK_TYPE(IQ4_NL), "iq4_nl", 32, 18, halves(0, 1)};
  WEFTLT_INLINE static auto codes(const auto& block, int i) {
    return spread(block, bits<4, 16>(block, 2, i));
  }
  WEFTLT_INLINE static auto scale(const auto& block, int /*group*/) { return block.half(0); }
};

struct IQ4_XS : UnevenCodes {
  static constexpr BlockRow kRow{WEFTLT_BLOCK_TYPE(IQ4_XS), "iq4_xs", 256, 136, halves(0, 2)};
  WEFTLT_INLINE static auto codes(const auto& block, int i) {
    return spread(block, bits<4, 16>(block, 8, i));
  }
  WEFTLT_INLINE static auto scale(const auto& block, int group) {
    const auto six = field<4, 1>(block, 4, group) | (block.twoBytes(2) >> 2 * group & 3U) << 4;
    return block.half(0) * block.real(six - 32);
  }
};

/// Twice each E2M1, which is whole, under half the scale.
template <int kValuesInGroup>
struct DoubledE2M1 : Codes<24, 12, kValuesInGroup> {
  static constexpr bool kFitsBFloat16 = true;
  WEFTLT_INLINE static auto doubled(const auto& block, auto indices) {
    return block.lookUp(indices,
                        tableOf<12, 0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12>());
  }
};

struct MXFP4 : DoubledE2M1<32> {
  static constexpr BlockRow kRow{WEFTLT_BLOCK_TYPE(MXFP4), "gguf_mxfp4", 32, 17, {0, 1, 1}};
  WEFTLT_INLINE static auto codes(const auto& block, int i) {
    return doubled(block, bits<4, 16>(block, 1, i));
  }
  /// 2^(e - 128). As in ggml, 255 is no NaN.
  WEFTLT_INLINE static auto scale(const auto& block, int /*group*/) {
    const auto e = block.byte(0);
    return block.withBits(e < 2U ? (e + 1U) << 21 : (e - 1U) << 23);
  }
};

struct NVFP4 : DoubledE2M1<16> {
  static constexpr BlockRow kRow{WEFTLT_BLOCK_TYPE(NVFP4), "nvfp4", 64, 36};
  WEFTLT_INLINE static auto codes(const auto& block, int i) {
    return doubled(block, bits<4, 8>(block, 4, i));
  }
  /// Half an E4M3. As in ggml, the sign is ignored and 0x7F is 0.
  WEFTLT_INLINE static auto scale(const auto& block, int group) {
    const auto given = block.word(0);
    const auto nans = ((given & 0x7F7F7F7FU) + 0x01010101U) & ~given & 0x80808080U;
    const auto four = given ^ (nans - (nans >> 7));
    const auto normal = block.withBits((shifted(four, 8 * group, 20) & 0x7FU << 20) + (119U << 23));
    // Below the least normal the steps stay as they are, where the bits' would halve.
    const auto subnormal = normal + (normal - 0x1p-7F);
    return subnormal < normal ? subnormal : normal;
  }
};

// NOLINTEND(readability-identifier-naming)

template <class... Formats>
struct List {
  /// Calls `visit(Format{})` if the type is one of them.
  WEFTLT_INLINE static void visit(DataType type, const auto& visit) {
    (void)((isType<Formats::kRow.type>(type) && (visit(Formats{}), true)) || ...);
  }

  /// By value, since the GPU cannot refer to a constant of the host.
  template <DataType kType>
  WEFTLT_INLINE static constexpr bool isType(DataType type) {
    return type == kType;
  }
};

using All =
    List<Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q2_K, Q3_K, Q4_K, Q5_K, Q6_K, IQ4_NL, IQ4_XS, MXFP4, NVFP4>;

}  // namespace weftlt::blocks
