// The boundary between the driver, which is built once, and the code built per instruction set.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/context.h"
#include "core/elementwise.h"
#include "core/problem.h"
#include "cpu/machine.h"

namespace weftlt::cpu {

/// The two shapes of kernel. docs/design.md compares them.
enum class Form : std::uint8_t { decode, prefill };

/// The most tokens in a register tile.
inline constexpr Index kGroupTokens = 6;

/// A *run* is a stretch of K that is summed in registers and then, if the problem has scales along
/// K, scaled into the running sums. Such runs are this long at most; others are a whole block of K.
inline constexpr Index kMostRunDepth = 128;

/// One token in one run.
struct TokenRun {
  float scale;
  std::int32_t sum;          // of its integer codes
  std::int32_t wordSums[4];  // of the bytes in each word of a piece
};

/// Tokens in the order that the kernels read them: [block of K][group][step][token][16 bytes].
///
/// A group is the tokens of one register tile. K is counted in the weight's chunks, each of which
/// takes one or more steps.
struct PackedTokens {
  std::byte* data = nullptr;
  TokenRun* runs = nullptr;  // [block of K][group][run][token], if the kernel needs them
  Range tokens;
  Index groups = 0;
  Index chunks = 0;
  Index blockChunks = 0;
  Index runChunks = 0;
  Index tokenBytes = 0;  // of one token in one chunk

  /// K = 0 still has one block, for the sake of the epilogue.
  WEFTLT_INLINE Index blocks() const { return greater(ceilDiv(chunks, blockChunks), 1); }
  WEFTLT_INLINE Range block(Index index) const { return piece(index, blockChunks, chunks); }
  /// Counted from the first of `tokens`.
  WEFTLT_INLINE Range group(Index index) const { return share(index, groups, tokens.size()); }

  WEFTLT_INLINE std::byte* at(Range block, Range group) const {
    return data + (block.begin * tokens.size() + group.begin * block.size()) * tokenBytes;
  }

  WEFTLT_INLINE TokenRun* runsAt(Range block, Range group) const {
    if (runs == nullptr) return nullptr;
    return runs + block.begin / runChunks * tokens.size() +
           group.begin * ceilDiv(block.size(), runChunks);
  }
};

/// One tile's finished sums, as [token][row]. With a stacked gate, `rows` reach into the second
/// half of the weight, and `firstHalf` has the sums of the rows H before them.
struct TileSums {
  const std::byte* sums;
  Index stride;
  const std::byte* firstHalf;
  Index firstHalfStride;
  Range rows;
  Range tokens;
};

/// Some rows of the weight times some tokens, over all of K.
struct Block {
  const Problem* problem = nullptr;  // of one batch
  void (*finish)(const Problem&, const TileSums&) = nullptr;
  Range rows;
  Index nextRow = 0;  // where this worker will probably go on, to prefetch
  PackedTokens tokens;
  CoreTraits core = {};

  /// With a stacked gate, the sums of first-half rows wait here, [token][row], for the second
  /// half. A block of the first half writes its sums from here on, and stores nothing to D. A block
  /// of the second half finds here the partner of its first row.
  std::byte* stash = nullptr;
  Index stashStride = 0;  // in elements
  bool fillsStash = false;

  std::byte* runningSums = nullptr;    // between blocks of K: [strip][token][the form's own order]
  std::byte* stagedStrip = nullptr;    // for the form
  std::byte* swizzledStrip = nullptr;  // one strip of a plain weight
  std::byte* stagedScales = nullptr;   // null unless the runs are scaled
};

/// How a kernel wants its tokens.
enum class TokenCoding : std::uint8_t { floats, shorts, bytes };

/// One form of kernel for one type of weight.
struct Routine {
  void (*multiply)(const Block&) = nullptr;  // null if there is no such kernel
  Index stripRows = 0;                       // rows that it takes at a time
  Index sumBytes = 0;                        // of running sums, for one row and one token
  /// Up to this many tokens, it reads a swizzled weight once, in order of address, and
  /// leaves the prefetching to the hardware.
  Index streamedTokens = 0;
  Index steps = 0;      // for each chunk
  Index unpackOps = 0;  // for each vector of the weight
  TokenCoding coding = TokenCoding::floats;
  DataType tokenType = WEFTLT_R_32F;  // if they are floats
  float unit = 1;                     // what an unpacked 1 is worth
};

Routine routineOf(Isa isa, Form form, const Problem& problem);

/// Whether the kernels that can do so multiply the problem's operands as integers.
WEFTLT_INLINE bool multipliesIntegers(const Problem& problem) {
  const DataType tokens = problem.tokens.type;
  const bool rounds = problem.mayRoundTokens && isSingle(tokens) && !problem.tokenScales.present;
  return problem.integerSums ||
         ((problem.weight.type == WEFTLT_R_8I || isNibble(problem.weight.type)) &&
          (rounds || tokens == WEFTLT_R_8I));
}

/// All that an instruction set has besides its multiply loops.
struct IsaUnit {
  /// Converts `count` contiguous elements of any type but a 4-bit one to an arithmetic type.
  void (*convert)(const std::byte* source, DataType sourceType, std::byte* target,
                  DataType targetType, Index count);
  /// Turns `count` floats, a multiple of 32, into integer codes. It rounds them under a new scale
  /// if `rounds`; if not, they are whole already.
  TokenRun (*encode)(const float* values, Index count, bool rounds, TokenCoding coding,
                     std::byte* codes);
  /// Runs the epilogue, and stores to D.
  void (*finish)(const Problem&, const TileSums&);
  /// Runs the program on `count` contiguous elements of each slot's array. A sole step can
  /// stream its output past the cache.
  void (*evaluate)(const Elementwise& work, std::byte* const* arrays, Index count, bool streams);
};

const IsaUnit& isaUnit(Isa isa);

}  // namespace weftlt::cpu
