// What this CPU offers.
#pragma once

#include <string>

#include "core/context.h"
#include "numeric/integer.h"

namespace weftlt::cpu {

inline constexpr Index kCacheLineBytes = 64;

/// One core's data caches.
struct Caches {
  Index l1;  // in bytes
  Index l2;
};

const Caches& caches();

/// Where designs of core differ in what suits them.
struct CoreTraits {
  /// Whether weights are best fetched all the way into L1. That gains a sixth on Zen 5 and an
  /// eighth on Skylake, and loses a tenth on Zen 4.
  bool fetchesIntoL1 = false;
  /// Whether prefill is to fetch its operands from L2 itself. That gains a twentieth on Skylake.
  bool fetchesFromL2 = false;
  /// Whether unpacking a weight takes the ports of the multiply-adds, as on Intel's cores.
  bool sharesPorts = false;
};

const CoreTraits& coreTraits();

/// The best instruction set that both the CPU and WEFTLT_MAX_ISA allow.
Isa usableIsa();

const char* isaName(Isa isa);

/// The maker and the numbers of the core's design, as one word: AuthenticAMD-25-17.
const std::string& modelName();

}  // namespace weftlt::cpu
