#include "api/handle.h"

#include <map>
#include <memory>
#include <mutex>

#include "api/guard.h"
#include "api/registry.h"
#include "plan/devices.h"
#include "plan/tuning.h"

using namespace weftlt;
using namespace weftlt::api;

namespace {

constinit Registry<Context, weftLtContext> handles;

[[noreturn]] void refuse(weftLtHandle_t handle) {
  if (handle == nullptr)
    fail(WEFTLT_STATUS_NOT_INITIALIZED, "handle is NULL; make one with weftLtCreate");
  fail(WEFTLT_STATUS_NOT_INITIALIZED, "handle is ", handle,
       ", which does not come from weftLtCreate, or has been destroyed");
}

template <class Open>
void create(weftLtHandle_t* handle, const Open& open) {
  nonNull(handle, "handle");
  logging::checkEnvironment();
  auto context = std::make_unique<Context>();
  open(*context);
  plan::loadTuning(*context);
  *handle = handles.add(std::move(context));
}

}  // namespace

Context& api::contextOf(weftLtHandle_t handle) {
  Context* context = handles.find(handle);
  if (context == nullptr) refuse(handle);
  return *context;
}

bool api::isOwnHandle(weftLtHandle_t handle) { return handles.issued(handle); }

weftLtHandle_t api::sharedHandle() {
  static std::mutex mutex;
  static auto* const shared = new std::map<std::optional<int>, weftLtHandle_t>;
  const std::optional<int> gpu = plan::defaultGpu();
  // A thread seldom changes its device, so it seldom takes the lock.
  thread_local weftLtHandle_t lastHandle = nullptr;
  thread_local std::optional<int> lastGpu;
  if (lastHandle != nullptr && lastGpu == gpu) return lastHandle;

  const std::scoped_lock lock(mutex);
  weftLtHandle_t& handle = (*shared)[gpu];
  if (handle == nullptr) create(&handle, plan::openDefaultDevice);
  lastHandle = handle;
  lastGpu = gpu;
  return handle;
}

weftLtStatus_t weftLtCreate(weftLtHandle_t* handle) {
  return guarded(__func__, [&] { create(handle, plan::openDefaultDevice); });
}

weftLtStatus_t weftLtCreateOn(weftLtHandle_t* handle, weftLtDeviceKind_t kind, int index) {
  return guarded(__func__, [&] {
    create(handle, [&](Context& context) { plan::openDevice(context, kind, index); });
  });
}

weftLtStatus_t weftLtDestroy(weftLtHandle_t handle) {
  return guarded(__func__, [&] {
    if (handle != nullptr && handles.remove(handle) == nullptr) refuse(handle);
  });
}

weftLtStatus_t weftLtGetDevice(weftLtHandle_t handle, weftLtDeviceKind_t* kind, int* index) {
  return guarded(__func__, [&] {
    const Context& context = contextOf(handle);
    if (kind != nullptr) *kind = context.device;
    if (index != nullptr) *index = context.deviceIndex;
  });
}

weftLtStatus_t weftLtSetThreadCount(weftLtHandle_t handle, int threads) {
  return guarded(__func__, [&] {
    Context& context = contextOf(handle);
    require(threads >= 0 && threads <= kMaxThreads, "threads is ", threads,
            "; it must be from 1 to ", kMaxThreads, ", or 0 for all usable cores");
    plan::setThreadCount(context, threads);
  });
}

weftLtStatus_t weftLtGetThreadCount(weftLtHandle_t handle, int* threads) {
  return guarded(__func__, [&] {
    const Context& context = contextOf(handle);
    nonNull(threads, "threads") = context.threads;
  });
}

weftLtStatus_t weftLtSetParallelFor(weftLtHandle_t handle, weftLtParallelFor_t parallelFor,
                                    void* userData) {
  return guarded(__func__, [&] {
    Context& context = contextOf(handle);
    context.parallelFor = parallelFor;
    context.parallelForData = userData;
  });
}
