// The peers' grouped layouts, whose sizes and matrices are in arrays with an entry for each group.
#pragma once

#include <cstdint>
#include <vector>

#include "compat/matmul.h"

namespace weftlt::compat {

/// Both peers' number for the batch mode.
inline constexpr std::int32_t kGrouped = 2;

inline bool isGrouped(const Call& call) { return call.d.batchMode == kGrouped; }

inline Layout newGroups(std::int32_t type, int groups, const void* rows, const void* cols,
                        const void* lds) {
  return {.type = type,
          .batchCount = groups,
          .batchMode = kGrouped,
          .groupRows = rows,
          .groupCols = cols,
          .groupLds = lds};
}

/// Refuses what only groups take in any other call, and what neither peer's groups take.
void checkGroups(const Call& call);

/// What the heuristic can know of a call. The sizes of groups may change before it runs.
Call foreseen(weftLtHandle_t handle, const Call& call);

/// One call for each group of a grouped one. A NULL array of sizes leaves the layout's own size to
/// every group, and an ld of 0 then leaves no gaps.
std::vector<Call> groupsOf(weftLtHandle_t handle, const Call& call);

}  // namespace weftlt::compat
