#include "common/device.h"

#include <algorithm>

#include "common/api.h"

#ifdef WEFTLT_HAVE_CUDA
#include "common/cuda.h"
#endif

namespace weftlt::client {
namespace {

#ifdef WEFTLT_HAVE_CUDA

std::shared_ptr<CUstream_st> makeStream(int gpu) {
  cudaStream_t stream = nullptr;
  check(cudaSetDevice(gpu));
  check(cudaStreamCreate(&stream));
  return {stream, cudaStreamDestroy};
}

std::shared_ptr<std::byte> allocateOnGpu(int gpu, std::size_t size, bool managed) {
  void* memory = nullptr;
  check(cudaSetDevice(gpu));
  check(managed ? cudaMallocManaged(&memory, size) : cudaMalloc(&memory, size));
  return {static_cast<std::byte*>(memory), cudaFree};
}

void waitForGpu(int gpu) {
  check(cudaSetDevice(gpu));
  check(cudaDeviceSynchronize());
}

void copyOnGpu(int gpu, std::byte* target, const std::byte* source, std::size_t size) {
  waitForGpu(gpu);
  check(cudaMemcpy(target, source, size, cudaMemcpyDefault));
  waitForGpu(gpu);
}

#else

[[noreturn]] void lackCuda() { throw std::runtime_error("this program was built without CUDA"); }

std::shared_ptr<CUstream_st> makeStream(int) { lackCuda(); }
std::shared_ptr<std::byte> allocateOnGpu(int, std::size_t, bool) { lackCuda(); }
void waitForGpu(int) { lackCuda(); }
void copyOnGpu(int, std::byte*, const std::byte*, std::size_t) { lackCuda(); }

#endif

}  // namespace

Backend parseBackend(const std::string& name) {
  if (name == "auto") return Backend::automatic;
  if (name == "cpu") return Backend::cpu;
  if (name == "cuda") return Backend::cuda;
  throw std::invalid_argument("--backend is \"" + name + "\"; it must be auto, cpu or cuda");
}

Device::Device(Backend backend, int index) {
  weftLtHandle_t handle = nullptr;
  if (backend == Backend::automatic && index == 0) {
    check(weftLtCreate(&handle));
  } else {
    check(weftLtCreateOn(&handle, backend == Backend::cpu ? WEFTLT_DEVICE_CPU : WEFTLT_DEVICE_CUDA,
                         index));
  }
  handle_.reset(handle, weftLtDestroy);

  weftLtDeviceKind_t kind{};
  check(weftLtGetDevice(handle, &kind, &index_));
  if (kind == WEFTLT_DEVICE_CUDA) stream_ = makeStream(index_);
}

int Device::threads() const {
  int threads = 0;
  check(weftLtGetThreadCount(*this, &threads));
  return threads;
}

Buffer Device::allocate(std::size_t size, Placement placement) const {
  if (isCpu() || size == 0) return Buffer::onHost(size, placement);
  // CUDA aligns to 256 bytes, so that is where compute-sanitizer and the emulator notice an
  // overrun.
  const std::size_t slack = placement == Placement::atEnd ? (0 - size) % 256 : 0;
  const auto owner = allocateOnGpu(index_, size + slack, true);
  return {{owner, owner.get() + slack}, size};
}

Buffer Device::allocateResident(std::size_t size) const {
  if (isCpu() || size == 0) return Buffer::onHost(size);
  return {allocateOnGpu(index_, size, false), size};
}

Buffer Device::replicate(const Buffer& original, std::size_t copies, std::size_t stride) const {
  if (stride == 0) stride = original.size();
  Buffer memory = allocateResident(copies * stride);
  for (std::size_t i = 0; i < copies; ++i) {
    copy(memory.data() + i * stride, i == 0 ? original.data() : memory.data(), original.size());
  }
  return memory;
}

void Device::copy(std::byte* target, const std::byte* source, std::size_t size) const {
  if (!isCpu()) return copyOnGpu(index_, target, source, size);
  std::copy_n(source, size, target);
}

void Device::synchronize() const {
  if (!isCpu()) waitForGpu(index_);
}

}  // namespace weftlt::client
