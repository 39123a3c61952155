#pragma once

#include <vector>

#include "bench/job.h"

namespace weftlt::bench {

/// The distinct commands of the log that --replay names. Each gives the matmul, and `options` the
/// way to time it. One that cannot be read is left out, as a failure in `remarks`.
std::vector<Job> readReplayLog(const Options& options, Remarks& remarks);

}  // namespace weftlt::bench
