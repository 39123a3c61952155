// Arithmetic on sizes and offsets.
#pragma once

#include <cstdint>

#include "numeric/portability.h"

namespace weftlt {

using Index = std::int64_t;

WEFTLT_INLINE constexpr Index ceilDiv(Index value, Index step) { return (value + step - 1) / step; }
WEFTLT_INLINE constexpr Index roundUp(Index value, Index step) {
  return ceilDiv(value, step) * step;
}
WEFTLT_INLINE constexpr Index roundDown(Index value, Index step) { return value / step * step; }
WEFTLT_INLINE constexpr Index lesser(Index a, Index b) { return a < b ? a : b; }
WEFTLT_INLINE constexpr Index greater(Index a, Index b) { return a > b ? a : b; }

/// The indices from `begin` up to, but not including, `end`.
struct Range {
  Index begin = 0;
  Index end = 0;

  WEFTLT_INLINE constexpr Index size() const { return end - begin; }
  WEFTLT_INLINE constexpr bool empty() const { return end <= begin; }
};

/// Piece `index` of `total` items cut into pieces of `size`. Only the last is shorter.
WEFTLT_INLINE constexpr Range piece(Index index, Index size, Index total) {
  return {index * size, lesser((index + 1) * size, total)};
}

/// Share `index` of `total` items dealt into `shares` whose sizes differ by one at most.
WEFTLT_INLINE constexpr Range share(Index index, Index shares, Index total) {
  const Index size = total / shares;
  const Index larger = total % shares;
  const Index begin = index * size + lesser(index, larger);
  return {begin, begin + size + (index < larger ? 1 : 0)};
}

}  // namespace weftlt
