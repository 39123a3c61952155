// The emulator stands in for the CUDA runtime, so the library's own host code runs too.
//
// Work is queued, and runs only when the host waits. Memory from cudaMalloc faults if the host
// touches it. While a stream is captured, allocating, waiting and the default stream are errors.
#pragma once

#include <cuda_runtime_api.h>

#include <functional>

namespace weftlt::emulator {

/// Queues host code as if it were a kernel.
cudaError_t enqueue(cudaStream_t stream, std::function<void()> work);

}  // namespace weftlt::emulator
