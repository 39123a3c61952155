// The cores that this process may use.
#pragma once

#include <sched.h>

namespace weftlt {

/// Those of the calling thread, of the main thread, and of an OpenMP runtime's places. A runtime
/// that binds its threads leaves the main one on a single core, and only it knows the others.
cpu_set_t allowedCores();

/// As many physical ones as are allowed, or fewer if a control group's CPU quota is smaller.
int usableCores();

}  // namespace weftlt
