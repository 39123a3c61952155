#include "cuda/device.h"

#include "cuda/runtime.h"

namespace weftlt::cuda {
namespace {

constexpr int kOldestCapability = 80;

int attribute(cudaDeviceAttr which, int device) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, device), "reading the GPU's properties");
  return value;
}

int capabilityOf(int device) {
  return 10 * attribute(cudaDevAttrComputeCapabilityMajor, device) +
         attribute(cudaDevAttrComputeCapabilityMinor, device);
}

}  // namespace

std::optional<int> currentUsableDevice() {
  int count = 0;
  int device = 0;
  if (cudaGetDeviceCount(&count) != cudaSuccess || count == 0 ||
      cudaGetDevice(&device) != cudaSuccess || capabilityOf(device) < kOldestCapability) {
    return std::nullopt;
  }
  return device;
}

void openDevice(Context& context, int index) {
  int count = 0;
  if (const cudaError_t error = cudaGetDeviceCount(&count); error != cudaSuccess) {
    fail(WEFTLT_STATUS_NOT_INITIALIZED, "no CUDA device is usable: it needs a GPU and an NVIDIA ",
         "driver for CUDA ", CUDART_VERSION / 1000, ", and CUDA says \"", cudaGetErrorString(error),
         "\"");
  }
  require(index >= 0 && index < count, "index is ", index, ", but there are ", count,
          " CUDA devices");
  context.computeCapability = capabilityOf(index);
  context.multiprocessors = attribute(cudaDevAttrMultiProcessorCount, index);
  if (context.computeCapability < kOldestCapability) {
    fail(WEFTLT_STATUS_ARCH_MISMATCH, "CUDA device ", index, " is sm_", context.computeCapability,
         "; the kernels need sm_", kOldestCapability, " or later");
  }
}

}  // namespace weftlt::cuda
