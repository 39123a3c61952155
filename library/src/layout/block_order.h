// The swizzled order of the block formats. docs/layout.md draws it.
//
// A panel has its 16 rows' first blocks, then their second, and so on. Among such 16 blocks the
// fields keep their order, and each is there for all the rows in turn. A field is a word, unless
// the format says that it is narrower.
#pragma once

#include <cstdint>
#include <type_traits>

#include "format/blocks.h"
#include "layout/matrix.h"
#include "numeric/convert.h"

namespace weftlt {

/// Where a row has the field that lies `offset` bytes into a block.
WEFTLT_INLINE constexpr Index swizzledFieldOffset(Index row, Index offset, Index width) {
  return offset * kPanelRows + row * width;
}

/// Each round moves the even bits to the low half, and so turns a bit's index right by one. Two
/// deal bit i to byte i % 4, and three more bring it back.
WEFTLT_INLINE constexpr std::uint32_t dealBits(std::uint32_t word, int rounds) {
  const auto exchange = [&word](std::uint32_t mask, int distance) {
    const std::uint32_t differing = (word ^ word >> distance) & mask;
    word ^= differing | differing << distance;
  };
  for (; rounds > 0; --rounds) {
    exchange(0x22222222, 1);
    exchange(0x0C0C0C0C, 2);
    exchange(0x00F000F0, 4);
    exchange(0x0000FF00, 8);
  }
  return word;
}

/// One block of one row, in either order and at any alignment.
class RowBlock {
 public:
  /// The one that has this element.
  WEFTLT_INLINE RowBlock(const Matrix& matrix, Index batch, Index line, Index element)
      : row_(line % kPanelRows), swizzled_(matrix.swizzled) {
    data_ = matrix.batch(batch).at(swizzled_ ? line - row_ : line, element & -matrix.blockLength());
  }

  /// `data` is the block's own, or if swizzled, that of the whole panel's.
  WEFTLT_INLINE RowBlock(std::byte* data, Index row, bool swizzled)
      : data_(data), row_(row), swizzled_(swizzled) {}

  template <class T>
  WEFTLT_INLINE T get(int offset) const {
    T value;
    __builtin_memcpy(&value, at(offset, sizeof value), sizeof value);
    return value;
  }

  template <class T>
  WEFTLT_INLINE void set(int offset, T value) const {
    __builtin_memcpy(at(offset, sizeof value), &value, sizeof value);
  }

  // For the unpackers.

  WEFTLT_INLINE std::uint32_t word(int offset) const { return get<std::uint32_t>(offset); }
  WEFTLT_INLINE std::uint32_t twoBytes(int offset) const { return get<std::uint16_t>(offset); }
  WEFTLT_INLINE std::uint32_t byte(int offset) const { return get<std::uint8_t>(offset); }
  WEFTLT_INLINE float half(int offset) const { return widenHalf<float>(twoBytes(offset)); }
  WEFTLT_INLINE std::uint32_t dealtBits(int offset) const {
    return dealBits(word(offset), swizzled_ ? 0 : 2);
  }
  WEFTLT_INLINE static float real(std::uint32_t whole) {
    return static_cast<float>(static_cast<std::int32_t>(whole));
  }
  WEFTLT_INLINE static float withBits(std::uint32_t bits) { return bitCast<float>(bits); }
  WEFTLT_INLINE static std::uint32_t lookUp(std::uint32_t indices, blocks::Table table) {
    std::uint32_t found = 0;
    for (int shift = 0; shift < 32; shift += 8) {
      const std::uint32_t index = indices >> shift & 15;
      found |= ((index < 8 ? table.low : table.high) >> index % 8 * 8 & 255) << shift;
    }
    return found;
  }

  /// The values i to i + 3.
  template <class Format>
  WEFTLT_INLINE void unpack(int i, float (&values)[4]) const {
    const int group = i / Format::kGroupLength;
    const std::uint32_t codes = Format::codes(*this, i);
    const float scale = Format::scale(*this, group);
    for (int j = 0; j < 4; ++j) {
      values[j] = scale * real((codes >> 8 * j & 255) - Format::kOffset);
      if constexpr (Format::kHasBase) values[j] += Format::base(*this, group);
    }
  }

  /// Takes every bit of another block, or zeros if there is none.
  template <class Format>
  WEFTLT_INLINE void copy(const RowBlock* source) const {
    constexpr blocks::NarrowFields kNarrow = Format::kRow.narrow;
    constexpr int kNarrowEnd = kNarrow.offset + kNarrow.count * kNarrow.width;
    constexpr int kBytes = Format::kRow.bytes;
    constexpr int kBitsOffset = Format::kRow.bitsOffset;
    using Narrow = std::conditional_t<kNarrow.width == 1, std::uint8_t, std::uint16_t>;
    copyFields<std::uint32_t>(source, 0, kNarrow.offset);
    copyFields<Narrow>(source, kNarrow.offset, kNarrowEnd);
    copyFields<std::uint32_t>(source, kNarrowEnd, kBytes);
    if (kBitsOffset >= 0 && source != nullptr)
      set(kBitsOffset, dealBits(source->dealtBits(kBitsOffset), swizzled_ ? 0 : 3));
  }

 private:
  WEFTLT_INLINE std::byte* at(int offset, int width) const {
    return data_ + (swizzled_ ? swizzledFieldOffset(row_, offset, width) : offset);
  }

  template <class T>
  WEFTLT_INLINE void copyFields(const RowBlock* source, int begin, int end) const {
    for (int offset = begin; offset < end; offset += sizeof(T))
      set(offset, source != nullptr ? source->get<T>(offset) : T{});
  }

  std::byte* data_;
  Index row_;
  bool swizzled_;
};

}  // namespace weftlt
