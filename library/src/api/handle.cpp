#include "api/handle.h"

#include <memory>

#include "api/guard.h"
#include "plan/devices.h"
#include "plan/tuning.h"

using namespace weftlt;
using namespace weftlt::api;

namespace {

template <class Open>
void create(weftLtHandle_t* handle, const Open& open) {
  nonNull(handle, "handle");
  logging::checkEnvironment();
  auto context = std::make_unique<weftLtContext>();
  open(*context);
  plan::loadTuning(*context);
  *handle = context.release();
}

}  // namespace

weftLtStatus_t weftLtCreate(weftLtHandle_t* handle) {
  return guarded(__func__, [&] { create(handle, plan::openDefaultDevice); });
}

weftLtStatus_t weftLtCreateOn(weftLtHandle_t* handle, weftLtDeviceKind_t kind, int index) {
  return guarded(__func__, [&] {
    create(handle, [&](Context& context) { plan::openDevice(context, kind, index); });
  });
}

weftLtStatus_t weftLtDestroy(weftLtHandle_t handle) {
  return guarded(__func__, [&] { delete handle; });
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
  return guarded(__func__, [&] { nonNull(threads, "threads") = contextOf(handle).threads; });
}

weftLtStatus_t weftLtSetParallelFor(weftLtHandle_t handle, weftLtParallelFor_t parallelFor,
                                    void* userData) {
  return guarded(__func__, [&] {
    Context& context = contextOf(handle);
    context.parallelFor = parallelFor;
    context.parallelForData = userData;
  });
}
