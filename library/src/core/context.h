// What a handle holds: settings only, and no scratch, so that threads and streams can share it.
#pragma once

#include <weftlt/weftlt.h>

#include <atomic>
#include <memory>

#include "core/machine.h"

namespace weftlt {

inline constexpr int kMaxThreads = 1024;

struct Tuning;

struct Context {
  weftLtDeviceKind_t device = WEFTLT_DEVICE_CPU;
  int deviceIndex = 0;

  int computeCapability = 0;  // 90 for sm_90
  int multiprocessors = 0;

  Machine machine;
  std::atomic<int> threads = 1;
  weftLtParallelFor_t parallelFor = nullptr;
  void* parallelForData = nullptr;

  std::shared_ptr<const Tuning> tuning;  // null if there is no file
};

}  // namespace weftlt
