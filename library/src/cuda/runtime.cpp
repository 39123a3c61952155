#include "cuda/runtime.h"

namespace weftlt::cuda {

void* findInDriver(const char* name) {
  void* function = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault, nullptr), name);
  if (function == nullptr) fail(WEFTLT_STATUS_NOT_SUPPORTED, "the driver lacks ", name);
  return function;
}

void check(cudaError_t error, const char* doing) {
  if (error == cudaSuccess) return;
  cudaGetLastError();  // clears it, if it can be cleared
  fail(WEFTLT_STATUS_EXECUTION_FAILED, "CUDA failed in ", doing, ": ", cudaGetErrorString(error));
}

DeviceScope::DeviceScope(const Context& context, weftLtStream_t stream)
    : device_(context.deviceIndex), stream_(stream) {
  int current = 0;
  check(cudaGetDevice(&current), "finding the current GPU");
  WEFTLT_DRIVER(cuCtxGetCurrent)(&previous_);
  switched_ = previous_ == nullptr || current != device_;
  if (switched_) check(cudaSetDevice(device_), "selecting the handle's GPU");
}

// Going back by cudaSetDevice would make a context on a GPU where the thread had none.
DeviceScope::~DeviceScope() {
  if (switched_ && previous_ != nullptr) WEFTLT_DRIVER(cuCtxSetCurrent)(previous_);
}

/// Some GPUs read all of the host's memory, as Grace Hopper's does. And what cudaMallocAsync gives
/// during a capture need not exist before the graph runs.
bool DeviceScope::mayReachUnknownMemory() const {
  int readsPageable = 0;
  check(cudaDeviceGetAttribute(&readsPageable, cudaDevAttrPageableMemoryAccess, device_),
        "reading the GPU's properties");
  cudaStreamCaptureStatus capture{};
  check(cudaStreamIsCapturing(stream_, &capture), "asking whether the stream is captured");
  return readsPageable != 0 || capture != cudaStreamCaptureStatusNone;
}

void DeviceScope::requireReachable(const void* pointer, const char* name) const {
  if (pointer == nullptr) return;
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, pointer), "looking up a pointer");
  require(attributes.type != cudaMemoryTypeUnregistered || mayReachUnknownMemory(), name,
          " is in host memory, but the handle is on CUDA device ", device_,
          "; pass device memory, or make a CPU handle with weftLtCreateOn");
  require(attributes.type != cudaMemoryTypeDevice || attributes.device == device_, name,
          " is on CUDA device ", attributes.device, ", but the handle is on device ", device_);
}

void DeviceScope::requireReachable(const Scales& scales) const {
  requireReachable(scales.data, "a scale");
  requireReachable(scales.zeros, "a zero point");
}

void DeviceScope::requireReachable(const Problem& problem, const Launch& launch) const {
  requireReachable(problem.weight.data, "A");
  requireReachable(problem.tokens.data, "B");
  requireReachable(problem.c.data, "C");
  requireReachable(problem.d.data, "D");
  requireReachable(problem.bias.data, "the bias");
  requireReachable(problem.deviceAlpha, "alpha");
  requireReachable(problem.deviceBeta, "beta");
  for (const Matrix& factor : problem.factors) requireReachable(factor.data, "alpha or a scale");
  requireReachable(problem.weightScales);
  requireReachable(problem.tokenScales);
  requireReachable(problem.cScale, "C's scale");
  requireReachable(problem.groups.values, "WEFTLT_MATMUL_DESC_GROUP_POINTER");
  requireReachable(launch.workspace, "the workspace");
  if (problem.composed == nullptr) return;
  for (const EpilogueOperand& operand : problem.composed->operands)
    requireReachable(operand.data, "an operand of the epilogue");
}

void clear(void* memory, Index bytes, weftLtStream_t stream) {
  check(cudaMemsetAsync(memory, 0, bytes, stream), "clearing an amax or scales");
}

Index multiprocessorsFor(const Context& context, const Problem& problem) {
  const int target = problem.multiprocessorTarget;
  return target > 0 ? lesser(target, context.multiprocessors) : context.multiprocessors;
}

}  // namespace weftlt::cuda
