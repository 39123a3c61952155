// What every call on a GPU does before it launches anything. All of it is allowed while a stream
// is being captured.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include "core/error.h"
#include "core/kernel.h"

namespace weftlt::cuda {

void check(cudaError_t error, const char* doing);

void* findInDriver(const char* name);

// Looked up once, at run time, so that the library does not link to the driver.
#define WEFTLT_DRIVER(name)                                                                 \
  [] {                                                                                      \
    static const auto kFunction = reinterpret_cast<decltype(&(name))>(findInDriver(#name)); \
    return kFunction;                                                                       \
  }()

/// Makes the handle's GPU the current one while it lives. A context of the caller's on that GPU is
/// left as it is, and a thread that had no context keeps this one.
class DeviceScope {
 public:
  DeviceScope(const Context& context, weftLtStream_t stream);
  ~DeviceScope();
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

  /// Refuses a pointer, other than null, that this GPU cannot follow.
  void requireReachable(const void* pointer, const char* name) const;
  void requireReachable(const Scales& scales) const;
  void requireReachable(const Problem& problem, const Launch& launch) const;

 private:
  bool mayReachUnknownMemory() const;

  int device_;
  weftLtStream_t stream_;
  CUcontext previous_ = nullptr;
  bool switched_ = false;
};

/// Zeroes memory before the kernel that raises it.
void clear(void* memory, Index bytes, weftLtStream_t stream);

/// A kernel's `run`, on the right GPU and with its pointers checked.
template <void (*kRun)(const Context&, const Problem&, const Launch&)>
void onDevice(const Context& context, const Problem& problem, const Launch& launch) {
  const DeviceScope scope(context, launch.stream);
  scope.requireReachable(problem, launch);
  problem.forEachAmax([&](std::byte* amax, Index bytes) { clear(amax, bytes, launch.stream); });
  kRun(context, problem, launch);
}

/// How many multiprocessors to plan for.
Index multiprocessorsFor(const Context& context, const Problem& problem);

}  // namespace weftlt::cuda
