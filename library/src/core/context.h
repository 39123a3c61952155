// What a handle holds: settings only, and no scratch, so that threads and streams can share it.
#pragma once

#include <weftlt/weftlt.h>

#include <atomic>
#include <cstdint>
#include <memory>

namespace weftlt {

/// CPU instruction sets. cpu/isa.h describes them.
enum class Isa : std::uint8_t {
  scalar,
  avx2,
  avx512,
  avx512vnni,
  avx512bf16,
  neon,
  neondot,
  neonbf16
};

inline constexpr int kMaxThreads = 1024;

struct Tuning;

struct Context {
  weftLtDeviceKind_t device = WEFTLT_DEVICE_CPU;
  int deviceIndex = 0;

  int computeCapability = 0;  // 90 for sm_90
  int multiprocessors = 0;

  Isa isa = Isa::scalar;
  std::atomic<int> threads = 1;
  weftLtParallelFor_t parallelFor = nullptr;
  void* parallelForData = nullptr;

  std::shared_ptr<const Tuning> tuning;  // null if there is no file
};

}  // namespace weftlt
