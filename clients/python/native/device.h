#pragma once

#include <cstdint>
#include <functional>

#include "arrays.h"

namespace weftlt::python {

class Device {
 public:
  Device(bool cuda, int index);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  /// Runs on the OpenMP threads of PyTorch's loaded library at this path, as many as that would
  /// use. Does nothing if it has none.
  void shareOpenMp(const char* path);

  /// For the calling thread's next call.
  weftLtHandle_t handle() const;

  /// Calls `work(begin, end)` on parts of [0, count), on several threads if `bytes` is worth it.
  void forRanges(std::int64_t count, std::size_t bytes,
                 const std::function<void(std::int64_t, std::int64_t)>& work) const;

  /// Refuses an array that lives elsewhere, which a CPU handle could not tell.
  void requireHolds(const Input& array, const char* name) const;

 private:
  struct OpenMp {
    void (*parallel)(void (*)(void*), void*, unsigned threads, unsigned flags) = nullptr;
    int (*mostThreads)() = nullptr;
    int (*threads)() = nullptr;
    int (*thread)() = nullptr;
  };

  static void parallelFor(void* device, int count, weftLtTask_t task, void* taskData);

  Handle handle_;
  bool cuda_;
  int index_;
  OpenMp openMp_;
};

}  // namespace weftlt::python
