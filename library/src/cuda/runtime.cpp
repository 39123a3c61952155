#include "cuda/runtime.h"

#include <array>

namespace weftlt::cuda {
namespace {

void* findInDriver(const char* name) {
  void* function = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault, nullptr), name);
  if (function == nullptr) fail(WEFTLT_STATUS_NOT_SUPPORTED, "the driver lacks ", name);
  return function;
}

// Looked up once, at run time, so that the library does not link to the driver.
#define WEFTLT_DRIVER(name)                                                                 \
  [] {                                                                                      \
    static const auto kFunction = reinterpret_cast<decltype(&(name))>(findInDriver(#name)); \
    return kFunction;                                                                       \
  }()

}  // namespace

void check(cudaError_t error, const char* doing) {
  if (error == cudaSuccess) return;
  cudaGetLastError();  // clears it, if it can be cleared
  fail(WEFTLT_STATUS_EXECUTION_FAILED, "CUDA failed in ", doing, ": ", cudaGetErrorString(error));
}

DeviceScope::DeviceScope(const Context& context) : device_(context.deviceIndex) {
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

void DeviceScope::requireReachable(const void* pointer, const char* name) const {
  if (pointer == nullptr) return;
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, pointer), "looking up a pointer");
  require(attributes.type != cudaMemoryTypeUnregistered, name,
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

CUtensorMap makeTensorMap(const Matrix& matrix, Index batches, int lines) {
  const Index bytes = elementBytes(matrix.type);
  // The stride of an axis of one is never followed, but must still be a valid one.
  const Index lineBytes =
      roundUp(bytes * (matrix.outer > 1 ? matrix.outerStride : matrix.inner), kPieceBytes);
  const bool batched = matrix.batchStride != 0;
  const auto wide = [](Index value) { return static_cast<cuuint64_t>(value); };
  const std::array sizes{wide(bytes * matrix.inner), wide(matrix.outer),
                         wide(batched ? batches : 1)};
  const std::array strides{wide(lineBytes),
                           wide(batched ? bytes * matrix.batchStride : lineBytes * matrix.outer)};
  const std::array<cuuint32_t, 3> box{128, static_cast<cuuint32_t>(lines), 1};
  const std::array<cuuint32_t, 3> steps{1, 1, 1};

  CUtensorMap map;
  const CUresult result = WEFTLT_DRIVER(cuTensorMapEncodeTiled)(
      &map, CU_TENSOR_MAP_DATA_TYPE_UINT8, 3, matrix.data, sizes.data(), strides.data(), box.data(),
      steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
      CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (result != CUDA_SUCCESS) {
    fail(WEFTLT_STATUS_EXECUTION_FAILED, "cuTensorMapEncodeTiled refused B with error ", result);
  }
  return map;
}

}  // namespace weftlt::cuda
