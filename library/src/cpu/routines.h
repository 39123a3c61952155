// The boundary between the driver, which is built once, and the code built per instruction set.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/context.h"
#include "core/elementwise.h"
#include "core/problem.h"

namespace weftlt::cpu {

/// The two shapes of kernel. docs/design.md compares them.
enum class Form : std::uint8_t { decode, prefill };

/// The most tokens in a register tile.
inline constexpr Index kGroupTokens = 6;

/// Tokens in the order that the kernels read them: [block of K][group][chunk][token][k].
///
/// A group is the tokens of one register tile. K is counted in the weight's chunks.
struct PackedTokens {
  std::byte* data = nullptr;
  Range tokens;
  Index groups = 0;
  Index chunks = 0;
  Index blockChunks = 0;
  Index tokenBytes = 0;  // of one token in one chunk

  /// K = 0 still has one block, for the sake of the epilogue.
  WEFTLT_INLINE Index blocks() const { return greater(ceilDiv(chunks, blockChunks), 1); }
  WEFTLT_INLINE Range block(Index index) const { return piece(index, blockChunks, chunks); }
  /// Counted from the first of `tokens`.
  WEFTLT_INLINE Range group(Index index) const { return share(index, groups, tokens.size()); }

  WEFTLT_INLINE std::byte* at(Range block, Range group) const {
    return data + (block.begin * tokens.size() + group.begin * block.size()) * tokenBytes;
  }
};

/// Some rows of the weight times some tokens, over all of K.
struct Block {
  const Problem* problem = nullptr;  // of one batch
  Range rows;
  Index nextRow = 0;  // where this worker will probably go on, to prefetch
  PackedTokens tokens;

  /// With a stacked gate, the sums of first-half rows wait here, [token][row], for the second
  /// half. A block of the first half writes its sums from here on, and stores nothing to D. A block
  /// of the second half finds here the partner of its first row.
  std::byte* stash = nullptr;
  Index stashStride = 0;  // in elements
  bool fillsStash = false;

  std::byte* runningSums = nullptr;    // between blocks of K: [strip][token][the form's own order]
  std::byte* stagedStrip = nullptr;    // for the form
  std::byte* swizzledStrip = nullptr;  // one strip of a plain weight
};

/// One form of kernel for one type of weight.
struct Routine {
  Index stripRows;  // rows that it takes at a time
  Index sumBytes;   // of running sums, for one row and one token
  /// Up to this many tokens, it reads a swizzled weight once, in order of address, and
  /// leaves the prefetching to the hardware.
  Index streamedTokens;
  DataType tokenType;
  void (*multiply)(const Block&);
};

struct IsaUnit {
  Routine (*routine)(Form form, DataType weightType);
  /// Converts `count` contiguous elements between two arithmetic types.
  void (*convert)(const std::byte* source, DataType sourceType, std::byte* target,
                  DataType targetType, Index count);
  /// Runs the program on `count` contiguous elements of each slot's array. A sole step can
  /// stream its output past the cache.
  void (*evaluate)(const Elementwise& work, std::byte* const* arrays, Index count, bool streams);
};

const IsaUnit& isaUnit(Isa isa);

}  // namespace weftlt::cpu
