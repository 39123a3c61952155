// What Linux says of the cores behind some of its CPUs, each of which may be a hardware thread.
#pragma once

#include <sched.h>

#include <string>

#include "numeric/integer.h"

namespace weftlt {

inline constexpr const char* kCpuFolder = "/sys/devices/system/cpu";

/// The threads of one core count once, since they share its multiply-adders.
int physicalCores(const cpu_set_t& cpus, const std::string& folder = kCpuFolder);

/// In bytes, or 0 if Linux does not say.
struct CacheShares {
  Index l1 = 0;
  Index l2 = 0;
};

/// The least that one core has to itself. A hybrid CPU's small cores share an L2.
CacheShares leastCacheShares(const cpu_set_t& cpus, const std::string& folder = kCpuFolder);

}  // namespace weftlt
