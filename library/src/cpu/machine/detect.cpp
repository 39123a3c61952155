#include "cpu/machine/detect.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <fstream>
#include <string>

#ifdef __x86_64__
#include <cpuid.h>
#elif defined(__aarch64__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

#include "core/cores.h"
#include "core/environment.h"
#include "core/error.h"
#include "core/text_file.h"
#include "core/topology.h"
#include "cpu/machine/isa.h"

namespace weftlt::cpu {
namespace {

Features detectFeatures() {
#if defined(WEFTLT_SCALAR_ONLY)
  return 0;
#elif defined(WEFTLT_EMULATED)
  return traitsOf(Isa::amx).needs | kAvxVnni;
#elif defined(__x86_64__)
  std::array<unsigned, 4> id{};
  __get_cpuid(1, id.data(), &id[1], &id[2], &id[3]);
  __builtin_cpu_init();
  Features features = 0;
  if ((id[2] & bit_F16C) != 0 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    features |= kAvx2;
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl"))
    features |= kAvx512;
  if (__builtin_cpu_supports("avx512vnni")) features |= kAvx512Vnni;
  if (__builtin_cpu_supports("avx512bf16") && __builtin_cpu_supports("avx512vbmi"))
    features |= kAvx512Bf16;
  constexpr unsigned kAmxBf16TilesAndInt8 = 1U << 22 | 1U << 24 | 1U << 25;
  if (__get_cpuid_count(7, 0, id.data(), &id[1], &id[2], &id[3]) != 0 &&
      (~id[3] & kAmxBf16TilesAndInt8) == 0)
    features |= kAmx;
  constexpr unsigned kAvxVnniBit = 1U << 4;
  if (__get_cpuid_count(7, 1, id.data(), &id[1], &id[2], &id[3]) != 0 && (id[0] & kAvxVnniBit) != 0)
    features |= kAvxVnni;
  return features;
#elif defined(__aarch64__)
  Features features = kNeon;
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) features |= kNeonDot;
  if ((getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0) features |= kNeonI8mm;
  if ((getauxval(AT_HWCAP2) & HWCAP2_BF16) != 0) features |= kNeonBf16;
  return features;
#else
  return 0;
#endif
}

CoreTraits detectCoreTraits() {
#ifdef __x86_64__
  std::array<unsigned, 4> id{};
  __get_cpuid(1, id.data(), &id[1], &id[2], &id[3]);
  const unsigned family = (id[0] >> 8 & 0xF) + (id[0] >> 20 & 0xFF);
  __builtin_cpu_init();
  if (__builtin_cpu_is("intel"))
    return {.fetchesIntoL1 = true,
            .fetchesFromL2 = true,
            .sharesPorts = true,
            .hasSlowBFloat16Dots = true};
  constexpr unsigned kZen5 = 26;
  return {.fetchesIntoL1 = __builtin_cpu_is("amd") && family >= kZen5};
#elif defined(__aarch64__)
  std::uint64_t id = 0;
  if ((getauxval(AT_HWCAP) & HWCAP_CPUID) != 0) asm volatile("mrs %0, midr_el1" : "=r"(id));
  constexpr unsigned kApple = 0x61;
  return {.hasSlowBFloat16Dots = (id >> 24 & 0xFF) == kApple};
#else
  return {};
#endif
}

/// The bounds stand in where a hypervisor reports nothing, or nonsense.
Caches detectCaches() {
  const Caches least;
  const CacheShares shares = leastCacheShares(allowedCores());
  return {std::clamp<Index>(shares.l1 > 0 ? shares.l1 : sysconf(_SC_LEVEL1_DCACHE_SIZE), least.l1,
                            64 << 10),
          std::clamp<Index>(shares.l2 > 0 ? shares.l2 : sysconf(_SC_LEVEL2_CACHE_SIZE), least.l2,
                            2 << 20)};
}

/// Linux grants it to the whole process, unless it is too old or a signal stack is too small.
bool mayUseAmx() {
#if defined(__x86_64__) && !defined(WEFTLT_EMULATED)
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  static const bool kGranted = syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
  return kGranted;
#else
  return true;
#endif
}

Features allowedFeatures() {
  const auto limit = environmentText("WEFTLT_MAX_ISA");
  if (!limit) return ~Features{};

  std::string name;
  for (const unsigned char letter : *limit) {
    if (letter != '_' && letter != '-') name += static_cast<char>(std::tolower(letter));
  }
  const auto* found = std::ranges::find(kIsas, name, &IsaTraits::name);
  if (found == kIsas.end()) {
    std::string names;
    for (const IsaTraits& traits : kIsas) names += concat(" ", traits.name);
    fail(WEFTLT_STATUS_INVALID_VALUE, "WEFTLT_MAX_ISA is \"", *limit, "\"; it must be one of",
         names);
  }
  return found->needs;
}

}  // namespace

Machine usableMachine() {
  static const Machine kDetected{detectFeatures(), detectCaches(), detectCoreTraits()};
  Machine machine = kDetected;
  machine.features &= allowedFeatures();
  if (machine.has(kAmx) && !mayUseAmx()) machine.features &= ~kAmx;
  return machine;
}

const std::string& modelName() {
  static const std::string kName = [] {
    constexpr std::array kFields{"vendor_id", "cpu family", "model", "CPU implementer", "CPU part"};
    std::ifstream file("/proc/cpuinfo");
    std::string name;
    for (std::string line; std::getline(file, line) && !line.empty();) {
      const std::size_t colon = line.find(':');
      const std::string_view text = line;
      if (colon == std::string::npos ||
          std::ranges::count(kFields, trimmed(text.substr(0, colon))) == 0)
        continue;
      if (!name.empty()) name += '-';
      for (const unsigned char letter : text.substr(colon)) {
        if (std::isalnum(letter) != 0) name += static_cast<char>(letter);
      }
    }
    return name.empty() ? "unknown" : name;
  }();
  return kName;
}

}  // namespace weftlt::cpu
