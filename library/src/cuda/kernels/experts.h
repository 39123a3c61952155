// Finds which expert and which tokens a tile of a grouped matmul has. A warp does it together, each
// lane taking a run of the experts.
#pragma once

#include "core/problem.h"
#include "cuda/kernels/hardware.h"

namespace weftlt::cuda {

struct ExpertTokens {
  Index expert = 0;
  Range tokens;
};

/// The values of all the lanes before this one, combined. 0 must change nothing.
template <class T, class Combine>
WEFTLT_DEVICE T combineEarlierLanes(T value, const Combine& combine) {
  WEFTLT_UNROLLED
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    const T earlier = shuffle(value, (laneIndex() - distance) & (kWarpSize - 1));
    if (laneIndex() >= distance) value = combine(earlier, value);
  }
  value = shuffle(value, (laneIndex() - 1) & (kWarpSize - 1));
  return laneIndex() > 0 ? value : 0;
}

/// Only tiles that have tokens are counted. Past the last, the result has none.
template <int kTokens>
WEFTLT_DEVICE ExpertTokens findTokenTile(const Problem& problem, unsigned index) {
  const Groups& groups = problem.groups;
  const Range experts = piece(laneIndex(), ceilDiv(problem.batches, kWarpSize), problem.batches);
  const auto walk = [&](Index start, const auto& visit) {
    WEFTLT_ROLLED
    for (Index expert = experts.begin; expert < experts.end; ++expert) {
      const Range tokens = groups.tokens(expert, start, problem.n());
      visit(expert, tokens, static_cast<unsigned>(ceilDiv(tokens.size(), kTokens)));
      start = tokens.end;
    }
    return start;
  };

  // Where this run's tokens start follows from where each run's would end if it were the first.
  const Index start = combineEarlierLanes(walk(0, [](auto...) {}), [&](Index a, Index b) {
    return groups.mode == WEFTLT_GROUP_MODE_COUNTS ? lesser(a + b, problem.n()) : greater(a, b);
  });
  unsigned tiles = 0;
  walk(start, [&](Index /*expert*/, Range /*tokens*/, unsigned count) { tiles += count; });
  unsigned first = combineEarlierLanes(tiles, [](unsigned a, unsigned b) { return a + b; });

  ExpertTokens found;
  walk(start, [&](Index expert, Range tokens, unsigned count) {
    const Index begin = tokens.begin + Index{index - first} * kTokens;
    if (index - first < count) found = {expert, {begin, lesser(begin + kTokens, tokens.end)}};
    first += count;
  });
  const int finder = firstLaneWith(!found.tokens.empty());
  if (finder < 0) return {};
  return {shuffle(found.expert, finder),
          {shuffle(found.tokens.begin, finder), shuffle(found.tokens.end, finder)}};
}

}  // namespace weftlt::cuda
