// Which element of a matrix each register of each lane holds, as the PTX manual draws them.
// cute_test.cpp checks all of this against CuTe.
#pragma once

#include <cstdint>

namespace weftlt::emulator {

struct Coordinate {
  int row;
  int col;

  bool operator==(const Coordinate&) const = default;
};

// `value` counts a lane's elements, two to a register for 16-bit ones.

/// A in registers, of mma for one warp and of wgmma for four, as (m, k).
constexpr Coordinate mmaA(int thread, int value) {
  return {thread / 32 * 16 + thread % 32 / 4 + value / 2 % 2 * 8,
          thread % 4 * 2 + value % 2 + value / 4 * 8};
}

/// mma.m16n8k16's B, as (n, k).
constexpr Coordinate mmaB(int lane, int value) {
  return {lane / 4, lane % 4 * 2 + value % 2 + value / 2 * 8};
}

/// mma.m16n8k32's operands are those bytes, each an element.
template <Coordinate (*kPairs)(int, int)>
constexpr Coordinate asBytes(int lane, int value) {
  const Coordinate pair = kPairs(lane, value / 2);
  return {pair.row, 2 * pair.col + value % 2};
}

/// The sums of mma for one warp, and of wgmma for four, as (m, n).
constexpr Coordinate sumOf(int thread, int value) {
  return {thread / 32 * 16 + thread % 32 / 4 + value / 2 % 2 * 8,
          thread % 4 * 2 + value % 2 + value / 4 * 8};
}

/// Where ldmatrix.x4 gets a register: (the lane that named the 16 bytes, the word among them).
constexpr Coordinate ldmatrixSource(int lane, int reg) { return {reg * 8 + lane / 4, lane % 4}; }

/// Where stmatrix.x4.trans puts half a register: (the lane that named the 16 bytes, the element
/// among them).
constexpr Coordinate transposedTarget(int lane, int value) {
  return {value / 2 * 8 + lane % 4 * 2 + value % 2, lane / 4};
}

/// The 128-byte swizzle, which the copy engine and wgmma both apply to addresses in shared memory.
constexpr std::uint32_t swizzle128(std::uint32_t address) {
  return address ^ (address >> 7 & 7) << 4;
}

/// A wgmma descriptor of an operand with K along its lines.
struct Descriptor {
  std::uint64_t bits;

  constexpr std::uint32_t field(int shift) const { return (bits >> shift & 0x3FFF) << 4; }
  constexpr bool swizzled() const { return bits >> 62 == 1; }

  /// Whether it uses only the fields and modes that are modelled.
  constexpr bool modelled() const { return (bits & ~0x4000'3FFF'3FFF'3FFFULL) == 0; }

  constexpr std::uint32_t address(int line, int byte) const {
    const std::uint32_t eightLines = field(0) + line / 8 * field(32);
    return swizzled() ? swizzle128(eightLines + line % 8 * 128 + byte)
                      : eightLines + byte / 16 * field(16) + line % 8 * 16 + byte % 16;
  }
};

}  // namespace weftlt::emulator
