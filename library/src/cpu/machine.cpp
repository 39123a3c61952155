#include "cpu/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <fstream>
#include <string>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "core/environment.h"
#include "core/error.h"

namespace weftlt::cpu {
namespace {

constexpr std::array kIsaNames{"scalar", "avx2", "avx512", "avx512vnni", "avx512bf16"};

Isa detectIsa() {
#if defined(WEFTLT_EMULATED)
  return Isa::avx512bf16;
#elif defined(__x86_64__)
  std::array<unsigned, 4> id{};
  __get_cpuid(1, id.data(), &id[1], &id[2], &id[3]);
  const bool f16c = (id[2] & bit_F16C) != 0;
  __builtin_cpu_init();
  if (!f16c || !__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) {
    return Isa::scalar;
  }
  if (!__builtin_cpu_supports("avx512bw") || !__builtin_cpu_supports("avx512dq") ||
      !__builtin_cpu_supports("avx512vl")) {
    return Isa::avx2;
  }
  if (!__builtin_cpu_supports("avx512vnni")) return Isa::avx512;
  const bool pairs = __builtin_cpu_supports("avx512bf16") && __builtin_cpu_supports("avx512vbmi");
  return pairs ? Isa::avx512bf16 : Isa::avx512vnni;
#else
  return Isa::scalar;
#endif
}

Index cacheBytes(int name, Index least, Index most) {
  return std::clamp<Index>(sysconf(name), least, most);
}

/// Whole cores' worth of CPU time, under control groups of version 2 or 1.
Index quotaCores() {
  Index quota = 0;
  Index period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? ceilDiv(quota, period) : kMaxThreads;
}

}  // namespace

const Caches& caches() {
  // The bounds stand in where a hypervisor reports nothing, or a cache that cores share.
  static const Caches kCaches{cacheBytes(_SC_LEVEL1_DCACHE_SIZE, 32 << 10, 64 << 10),
                              cacheBytes(_SC_LEVEL2_CACHE_SIZE, 256 << 10, 2 << 20)};
  return kCaches;
}

Isa usableIsa() {
  static const Isa kDetected = detectIsa();
  const auto limit = environmentText("WEFTLT_MAX_ISA");
  if (!limit) return kDetected;

  std::string name;
  for (const unsigned char letter : *limit) {
    if (letter != '_' && letter != '-') name += static_cast<char>(std::tolower(letter));
  }
  const auto* found = std::find(kIsaNames.begin(), kIsaNames.end(), name);
  require(found != kIsaNames.end(), "WEFTLT_MAX_ISA is \"", *limit,
          "\"; it must be scalar, avx2, avx512, avx512vnni or avx512bf16");
  return std::min(kDetected, static_cast<Isa>(found - kIsaNames.begin()));
}

const char* isaName(Isa isa) { return kIsaNames[static_cast<size_t>(isa)]; }

int usableCores() {
  static const Index kQuota = quotaCores();
  cpu_set_t mask;
  const Index cores = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask)
                                                                    : sysconf(_SC_NPROCESSORS_ONLN);
  return static_cast<int>(std::clamp<Index>(std::min(cores, kQuota), 1, kMaxThreads));
}

}  // namespace weftlt::cpu
