// The unit of work of the direct form, which never packs the tokens.
#pragma once

#include <cstdint>

#include "core/problem.h"

namespace weftlt::cpu {

enum class DirectLoop : std::uint8_t {
  /// Along K, for a plain weight whose rows are contiguous.
  dots,
  /// Across the rows, for a plain weight that is contiguous that way.
  outerProducts,
  /// The same, on a copy in f32 of a weight in any order.
  stagedOuterProducts
};

/// So many vectors of sums hide a multiply-add's latency.
inline constexpr Index kLeastChains = 8;

struct IsaUnit;

/// Some rows times some tokens, in each of some batches.
struct DirectTask {
  const Problem* problem;
  DirectLoop loop;
  Range batches;
  Range rows;
  Range tokens;
  Index spanDepth;
  /// As [token][row], and a panel more. With one span of outer products they are one tile's.
  float* sums;
  Index sumStride;
  float* tokenCopy;   // of one span, for tokens that cannot be read as they lie
  float* weightCopy;  // of one span, for the rows rounded up to four panels
  /// Runs the unit's epilogue on the sums of these tokens.
  void (*finish)(const DirectTask&, Index batch, Range tokens, const float* sums);
  const IsaUnit* unit;
};

WEFTLT_INLINE bool readsAsTheyLie(const Matrix& tokens, DirectLoop loop) {
  return tokens.type == WEFTLT_R_32F && !tokens.swizzled &&
         (tokens.innerStride == 1 || loop != DirectLoop::dots);
}

}  // namespace weftlt::cpu
