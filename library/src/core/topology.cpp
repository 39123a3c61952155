#include "core/topology.h"

#include <fstream>
#include <map>
#include <set>

#include "core/error.h"

namespace weftlt {
namespace {

template <class T>
T readFrom(const std::string& path) {
  T value{};
  std::ifstream(path) >> value;
  return value;
}

/// The folder of one CPU of each core.
std::set<std::string> oneOfEachCore(const cpu_set_t& cpus, const std::string& folder) {
  std::set<std::string> cores, chosen;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &cpus)) continue;
    const std::string own = concat(folder, "/cpu", cpu);
    const auto siblings = readFrom<std::string>(own + "/topology/thread_siblings_list");
    if (siblings.empty() || cores.insert(siblings).second) chosen.insert(own);
  }
  return chosen;
}

Index leastShare(const std::set<std::string>& cores, int index) {
  std::map<std::string, Index> users;
  Index least = 0;
  for (const std::string& core : cores) {
    const std::string cache = concat(core, "/cache/index", index);
    const Index share = (readFrom<Index>(cache + "/size") << 10) /
                        ++users[readFrom<std::string>(cache + "/shared_cpu_list")];
    least = least == 0 ? share : lesser(least, share);
  }
  return least;
}

}  // namespace

int physicalCores(const cpu_set_t& cpus, const std::string& folder) {
  return static_cast<int>(oneOfEachCore(cpus, folder).size());
}

CacheShares leastCacheShares(const cpu_set_t& cpus, const std::string& folder) {
  const std::set<std::string> cores = oneOfEachCore(cpus, folder);
  return {leastShare(cores, 0), leastShare(cores, 2)};
}

}  // namespace weftlt
