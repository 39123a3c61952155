// Which tokens each expert of a grouped matmul takes.
#pragma once

#include <weftlt/weftlt.h>

#include <cstdint>

#include "numeric/integer.h"

namespace weftlt {

struct Groups {
  weftLtGroupMode_t mode = WEFTLT_GROUP_MODE_NONE;
  const std::int32_t* values = nullptr;

  WEFTLT_INLINE bool present() const { return mode != WEFTLT_GROUP_MODE_NONE; }

  /// Whether the experts take turns along one matrix of tokens.
  WEFTLT_INLINE bool shareTokens() const {
    return mode == WEFTLT_GROUP_MODE_COUNTS || mode == WEFTLT_GROUP_MODE_END_OFFSETS;
  }

  /// As the caller states them. The tokens of the expert before end at `previousEnd`.
  WEFTLT_INLINE Range stated(Index expert, Index previousEnd) const {
    const Index begin = shareTokens() ? previousEnd : 0;
    return {begin, values[expert] + (mode == WEFTLT_GROUP_MODE_COUNTS ? begin : 0)};
  }

  /// The same, kept within `n` tokens whatever the values are.
  WEFTLT_INLINE Range tokens(Index expert, Index previousEnd, Index n) const {
    const Range range = stated(expert, previousEnd);
    return {range.begin, greater(range.begin, lesser(range.end, n))};
  }
};

}  // namespace weftlt
