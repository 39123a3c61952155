// What the CPU back end knows of the processor. A handle holds one, and nothing else asks the
// hardware, so a test can stand in for any CPU.
#pragma once

#include <cstdint>

#include "numeric/integer.h"

namespace weftlt {

inline constexpr Index kCacheLineBytes = 64;

/// One bit for each extension that some microkernel needs.
enum Feature : std::uint32_t {
  kAvx2 = 1 << 0,    // with FMA and F16C
  kAvx512 = 1 << 1,  // F, BW, DQ and VL
  kAvx512Vnni = 1 << 2,
  kAvx512Bf16 = 1 << 3,  // with VBMI
  kNeon = 1 << 4,
  kNeonDot = 1 << 5,
  kNeonBf16 = 1 << 6,
  kAmx = 1 << 7,  // for bf16 and int8, and with the system's permission
  kAvxVnni = 1 << 8,
  kNeonI8mm = 1 << 9
};
using Features = std::uint32_t;

/// One core's data caches, in bytes. The defaults are the least that we plan for.
struct Caches {
  Index l1 = 32 << 10;
  Index l2 = 256 << 10;
};

/// Where designs of core differ in what suits them.
struct CoreTraits {
  /// Whether weights are best fetched all the way into L1. That gains a sixth on Zen 5 and an
  /// eighth on Skylake, and loses a tenth on Zen 4.
  bool fetchesIntoL1 = false;
  /// Whether prefill is to fetch its operands from L2 itself. That gains a twentieth on Skylake.
  bool fetchesFromL2 = false;
  /// Whether unpacking a weight takes the ports of the multiply-adds, as on Intel's cores.
  bool sharesPorts = false;
  /// Whether the bf16 dot product does less than half as much as a multiply-add in the same time.
  bool hasSlowBFloat16Dots = false;
};

struct Machine {
  Features features = 0;
  Caches caches = {};
  CoreTraits core = {};

  bool has(Features needed) const { return (features & needed) == needed; }
};

}  // namespace weftlt
