// What every call on a GPU does before it launches anything. All of it is allowed while a stream
// is being captured.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include "core/error.h"
#include "core/kernel.h"

namespace weftlt::cuda {

void check(cudaError_t error, const char* doing);

/// Makes the handle's GPU the current one while it lives. A context of the caller's on that GPU is
/// left as it is, and a thread that had no context keeps this one.
class DeviceScope {
 public:
  explicit DeviceScope(const Context& context);
  ~DeviceScope();
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

  /// Refuses a pointer, other than null, that this GPU cannot follow.
  void requireReachable(const void* pointer, const char* name) const;
  void requireReachable(const Scales& scales) const;
  void requireReachable(const Problem& problem, const Launch& launch) const;

 private:
  int device_;
  CUcontext previous_ = nullptr;
  bool switched_ = false;
};

/// Zeroes memory before the kernel that raises it.
void clear(void* memory, Index bytes, weftLtStream_t stream);

/// A kernel's `run`, on the right GPU and with its pointers checked.
template <void (*kRun)(const Context&, const Problem&, const Launch&)>
void onDevice(const Context& context, const Problem& problem, const Launch& launch) {
  const DeviceScope scope(context);
  scope.requireReachable(problem, launch);
  problem.forEachAmax([&](std::byte* amax, Index bytes) { clear(amax, bytes, launch.stream); });
  kRun(context, problem, launch);
}

/// How many multiprocessors to plan for.
Index multiprocessorsFor(const Context& context, const Problem& problem);

/// Describes batches of lines, as bytes, to the tensor copy engine, in boxes of `lines` x 128 bytes
/// that land in its 128-byte swizzle. What lies outside the matrix reads as zero.
CUtensorMap makeTensorMap(const Matrix& matrix, Index batches, int lines);

}  // namespace weftlt::cuda
