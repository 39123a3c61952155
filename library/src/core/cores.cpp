#include "core/cores.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "core/context.h"
#include "core/topology.h"
#include "numeric/integer.h"

namespace weftlt {
namespace {

template <class Function>
Function* findLoaded(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

void addOpenMpPlaces(cpu_set_t& cores) {
  const auto binding = findLoaded<int()>("omp_get_proc_bind");
  if (binding == nullptr || binding() == 0) return;
  const auto placeCount = findLoaded<int()>("omp_get_num_places");
  const auto sizeOf = findLoaded<int(int)>("omp_get_place_num_procs");
  const auto coresOf = findLoaded<void(int, int*)>("omp_get_place_proc_ids");
  if (placeCount == nullptr || sizeOf == nullptr || coresOf == nullptr) return;
  for (int place = 0; place < placeCount(); ++place) {
    std::vector<int> ids(sizeOf(place));
    coresOf(place, ids.data());
    for (const int id : ids) CPU_SET(id, &cores);
  }
}

bool listsCpu(const std::string& commaSeparated) {
  return ("," + commaSeparated + ",").find(",cpu,") != std::string::npos;
}

/// Whole cores' worth of CPU time that the control group in this folder allows.
Index quotaIn(const std::string& folder) {
  Index quota = 0;
  Index period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? ceilDiv(quota, period) : kMaxThreads;
}

/// The least quota of `group` and of those above it, in a mount that shows the group `root`.
Index quotaAlong(std::string_view group, std::string_view root, const std::string& mountPoint) {
  if (root == "/") root = {};
  // A container may be told a path that its mount does not show. The mount is then its own group.
  const bool shown = (std::string(group) + "/").starts_with(std::string(root) + "/");
  Index least = quotaIn(mountPoint);
  for (std::string_view path = shown ? group.substr(root.size()) : ""; path.size() > 1;
       path = path.substr(0, path.rfind('/'))) {
    least = std::min(least, quotaIn(mountPoint + std::string(path)));
  }
  return least;
}

/// Version 2 has one hierarchy, and version 1 has one for the CPU. A system may mount both.
Index quotaCores() {
  std::string unifiedGroup = "/";
  std::string cpuGroup = "/";
  std::ifstream groups("/proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    if (controllers.empty()) unifiedGroup = path;
    if (listsCpu(controllers)) cpuGroup = path;
  }

  Index least = kMaxThreads;
  std::ifstream mounts("/proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    const bool unified = line.find(" - cgroup2 ") != std::string::npos;
    if (!unified && line.find(" - cgroup ") == std::string::npos) continue;
    // The fourth field is the root, the fifth the mount point, and the last the options.
    std::istringstream text(line);
    const std::vector<std::string> fields{std::istream_iterator<std::string>(text), {}};
    if (fields.size() > 5 && (unified || listsCpu(fields.back())))
      least = std::min(least, quotaAlong(unified ? unifiedGroup : cpuGroup, fields[3], fields[4]));
  }
  return least;
}

}  // namespace

cpu_set_t allowedCores() {
  cpu_set_t cores{};
  for (const pid_t thread : {pid_t{0}, getpid()}) {
    cpu_set_t its;
    if (sched_getaffinity(thread, sizeof its, &its) == 0) CPU_OR(&cores, &cores, &its);
  }
  // Asking a runtime starts it, so it is asked only where it could add something.
  if (CPU_COUNT(&cores) < sysconf(_SC_NPROCESSORS_ONLN)) addOpenMpPlaces(cores);
  return cores;
}

int usableCores() {
  const cpu_set_t allowed = allowedCores();
  const Index cores =
      CPU_COUNT(&allowed) > 0 ? physicalCores(allowed) : sysconf(_SC_NPROCESSORS_ONLN);
  return static_cast<int>(std::clamp<Index>(std::min(cores, quotaCores()), 1, kMaxThreads));
}

}  // namespace weftlt
