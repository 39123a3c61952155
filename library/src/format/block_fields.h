// What describes a block format, and the ways in which GGUF lays small fields out in bytes.
#pragma once

#include <cstdint>

#include "numeric/element.h"

namespace weftlt::blocks {

/// `count` fields of `width` bytes, from `offset` on. All the rest of a block is words.
struct NarrowFields {
  int offset = 0;
  int count = 0;
  int width = 2;
};

constexpr NarrowFields halves(int offset, int count) { return {offset, count, 2}; }

struct BlockRow {
  DataType type;
  const char* typeName;
  const char* name;
  int length;  // in values: a power of two, from 32 up
  int bytes;
  NarrowFields narrow = {};
  /// Of a word that has one bit of each value, or -1. Swizzling deals its bits round its bytes.
  int bitsOffset = -1;
};

/// With bit `from` moved to bit `to`.
WEFTLT_INLINE auto shifted(auto word, int from, int to) {
  return from >= to ? word >> (from - to) : word << (to - from);
}

/// In each byte, the kWidth bits at `from`, moved to kTo.
template <int kWidth, int kTo>
WEFTLT_INLINE auto inEachByte(auto word, int from) {
  return shifted(word, from, kTo) & (((1U << kWidth) - 1) << kTo) * 0x01010101U;
}

/// GGUF packs an array of kWidth-bit fields kRun at a time: the first kRun take the lowest bits of
/// kRun bytes, the next kRun the bits above those, and so on until those bytes are full.
template <int kWidth, int kRun>
struct FieldPlace {
  WEFTLT_INLINE static int byte(int i) { return i / (kRun * 8 / kWidth) * kRun + i % kRun; }
  WEFTLT_INLINE static int bit(int i) { return i / kRun % (8 / kWidth) * kWidth; }
};

/// The fields i to i + 3 of the array at `offset`, one in each byte, at bit kTo.
template <int kWidth, int kRun, int kTo = 0>
WEFTLT_INLINE auto bits(const auto& block, int offset, int i) {
  using Place = FieldPlace<kWidth, kRun>;
  return inEachByte<kWidth, kTo>(block.word(offset + Place::byte(i)), Place::bit(i));
}

/// Field i alone.
template <int kWidth, int kRun>
WEFTLT_INLINE auto field(const auto& block, int offset, int i) {
  using Place = FieldPlace<kWidth, kRun>;
  const int byte = Place::byte(i);
  return block.word(offset + byte / 4 * 4) >> (byte % 4 * 8 + Place::bit(i)) & ((1U << kWidth) - 1);
}

/// Sixteen bytes.
struct Table {
  std::uint64_t low = 0;
  std::uint64_t high = 0;
};

template <int kAdded, int... kValues>
WEFTLT_INLINE constexpr Table tableOf() {
  static_assert(sizeof...(kValues) == sizeof(Table));
  Table table;
  ((table = {table.low >> 8 | table.high << 56,
             table.high >> 8 | std::uint64_t{kValues + kAdded} << 56}),
   ...);
  return table;
}

}  // namespace weftlt::blocks
