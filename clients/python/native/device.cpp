#include "device.h"

#include <dlfcn.h>

#include <algorithm>
#include <string>

namespace weftlt::python {

Device::Device(bool cuda, int index)
    : handle_(cuda ? WEFTLT_DEVICE_CUDA : WEFTLT_DEVICE_CPU, index), cuda_(cuda), index_(index) {}

void Device::shareOpenMp(const char* path) {
  void* library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return;
  // In the dynamic linker's order, so that a preloaded runtime serves us as it serves PyTorch.
  const auto find = [&]<class Function>(Function*& function, const char* name) {
    void* global = dlsym(RTLD_DEFAULT, name);
    function = reinterpret_cast<Function*>(global != nullptr ? global : dlsym(library, name));
    return function != nullptr;
  };
  // Unlike OpenMP's own count, at::get_num_threads() is right on a thread that is new to PyTorch.
  constexpr const char* kTorchThreads = "_ZN2at15get_num_threadsEv";
  // GNU's entry point, which LLVM's and Intel's runtimes have too.
  OpenMp found;
  if (find(found.parallel, "GOMP_parallel") && find(found.mostThreads, kTorchThreads) &&
      find(found.threads, "omp_get_num_threads") && find(found.thread, "omp_get_thread_num")) {
    openMp_ = found;
    check(weftLtSetParallelFor(handle_, parallelFor, this));
  }
}

weftLtHandle_t Device::handle() const {
  constexpr int kMostThreads = 1024;
  if (openMp_.parallel != nullptr)
    check(weftLtSetThreadCount(handle_, std::min(openMp_.mostThreads(), kMostThreads)));
  return handle_;
}

void Device::parallelFor(void* device, int count, weftLtTask_t task, void* taskData) {
  struct Job {
    const OpenMp& openMp;
    int count;
    weftLtTask_t task;
    void* data;
  } job{static_cast<Device*>(device)->openMp_, count, task, taskData};
  // Always the whole team: one of another size would make the runtime end threads and start them
  // again.
  job.openMp.parallel(
      [](void* data) {
        const Job& own = *static_cast<Job*>(data);
        for (int index = own.openMp.thread(); index < own.count; index += own.openMp.threads())
          own.task(own.data, index);
      },
      &job, 0, 0);
}

void Device::forRanges(std::int64_t count, std::size_t bytes,
                       const std::function<void(std::int64_t, std::int64_t)>& work) const {
  constexpr std::size_t kLeastSharedBytes = 128 << 10;
  if (openMp_.parallel == nullptr || bytes < kLeastSharedBytes) return work(0, count);
  const int tasks = openMp_.mostThreads();
  auto task = [&](int index) { work(count * index / tasks, count * (index + 1) / tasks); };
  parallelFor(
      const_cast<Device*>(this), tasks,
      [](void* data, int index) { (*static_cast<decltype(task)*>(data))(index); }, &task);
}

void Device::requireHolds(const Input& array, const char* name) const {
  const int type = array.device_type();
  const bool onGpu = type == nb::device::cuda::value;
  const bool onHost = type == nb::device::cpu::value || type == nb::device::cuda_host::value;
  if (type == nb::device::cuda_managed::value ||
      (cuda_ ? onGpu && array.device_id() == index_ : onHost))
    return;
  throw Error(WEFTLT_STATUS_INVALID_VALUE,
              std::string(name) + " is on " +
                  (onGpu    ? "cuda:" + std::to_string(array.device_id())
                   : onHost ? "the CPU"
                            : "another device") +
                  ", but the call runs on " +
                  (cuda_ ? "cuda:" + std::to_string(index_) : "the CPU"));
}

}  // namespace weftlt::python
