// The process's default worker threads.
#pragma once

#include <weftlt/weftlt.h>

namespace weftlt {

/// A parallel-for on the library's own pool, in which the calling thread works too.
///
/// Threads start on first use, and again in a forked child. A caller that finds the pool busy, or
/// that cannot start threads, runs the tasks itself rather than wait.
void runOnPool(int count, weftLtTask_t task, void* taskData);

}  // namespace weftlt
