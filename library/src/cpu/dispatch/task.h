// The unit of work that the schedule hands to a microkernel, and the tokens as it reads them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/machine.h"
#include "core/problem.h"

namespace weftlt::cpu {

/// A *run* is a stretch of K that is summed in registers and then, if the problem has scales along
/// K, scaled into the running sums. Such runs are this long at most; others are a whole span.
inline constexpr Index kMostRunDepth = 128;

/// One token in one run.
struct TokenRun {
  float scale;
  std::int32_t sum;          // of its integer codes
  std::int32_t wordSums[4];  // of the bytes in each word of a piece
};

/// Tokens in the order that a microkernel reads them: [span][tile][chunk], and within a chunk of a
/// tile the microkernel's own order. K is counted in the weight's chunks.
struct PackedTokens {
  std::byte* data = nullptr;
  TokenRun* runs = nullptr;  // [span][tile][run][token], if the microkernel needs them
  Range tokens;
  Index tiles = 0;
  Index fullTile = 0;  // the tokens of each tile but the last, or 0 if they are shared out evenly
  Index chunks = 0;
  Index spanChunks = 0;
  Index runChunks = 0;
  Index tokenBytes = 0;  // of one token in one chunk

  /// K = 0 still has one span, for the sake of the epilogue.
  WEFTLT_INLINE Index spans() const { return greater(ceilDiv(chunks, spanChunks), 1); }
  WEFTLT_INLINE Range span(Index index) const { return piece(index, spanChunks, chunks); }
  /// Counted from the first of `tokens`.
  WEFTLT_INLINE Range tile(Index index) const {
    return fullTile > 0 ? piece(index, fullTile, tokens.size())
                        : share(index, tiles, tokens.size());
  }

  WEFTLT_INLINE std::byte* at(Range span, Range tile) const {
    return data + (span.begin * tokens.size() + tile.begin * span.size()) * tokenBytes;
  }

  WEFTLT_INLINE TokenRun* runsAt(Range span, Range tile) const {
    if (runs == nullptr) return nullptr;
    return runs + span.begin / runChunks * tokens.size() +
           tile.begin * ceilDiv(span.size(), runChunks);
  }
};

/// Finished sums, as [token][row]. With a stacked gate, `rows` reach into the second half of the
/// weight, and `firstHalf` has the sums of the rows H before them.
struct FinishedSums {
  const std::byte* sums;
  Index stride;
  const std::byte* firstHalf;
  Index firstHalfStride;
  Range rows;
  Range tokens;
};

/// Of one finished sum: an f32, an int32 or an f64.
WEFTLT_INLINE Index finishedBytes(const Problem& problem) {
  return problem.weight.type == WEFTLT_R_64F ? sizeof(double) : sizeof(float);
}

struct Microkernel;

/// Some rows of the weight times some tokens, over one range of K.
struct Task {
  const Problem* problem = nullptr;  // of the task's batch and its range of K alone
  const Microkernel* kernel = nullptr;
  void (*finish)(const Problem&, const FinishedSums&) = nullptr;
  Range rows;
  Index nextRow = 0;  // where this worker will probably go on, to prefetch
  PackedTokens tokens;
  CoreTraits core = {};
  Index streams = 0;  // if it has them, all of K is one span

  /// Where sums wait, as [token][row], for other slices of K or for the second half of a stacked
  /// gate. A task that fills it writes its sums from here on, and stores nothing to D. A task of
  /// the second half finds here the partner of its first row.
  std::byte* stash = nullptr;
  Index stashStride = 0;  // in elements
  bool fillsStash = false;

  std::byte* runningSums = nullptr;    // between spans: [strip][token][the microkernel's own order]
  std::byte* stagedStrip = nullptr;    // for the microkernel
  std::byte* swizzledStrip = nullptr;  // one strip of a plain weight
  std::byte* stagedScales = nullptr;   // null unless the runs are scaled
};

}  // namespace weftlt::cpu
