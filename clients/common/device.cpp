#include "common/device.h"

#include "common/api.h"

namespace weftlt::client {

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
}

bool Device::isCpu() const {
  weftLtDeviceKind_t kind{};
  check(weftLtGetDevice(*this, &kind, nullptr));
  return kind == WEFTLT_DEVICE_CPU;
}

int Device::threads() const {
  int threads = 0;
  check(weftLtGetThreadCount(*this, &threads));
  return threads;
}

Buffer Device::allocate(std::size_t size, Placement placement) const {
  return Buffer::onHost(size, placement);
}

void Device::synchronize() const {}

}  // namespace weftlt::client
