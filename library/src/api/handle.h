#pragma once

#include "core/context.h"
#include "core/error.h"

struct weftLtContext : weftlt::Context {};

namespace weftlt::api {

inline Context& contextOf(weftLtHandle_t handle) {
  if (handle == nullptr) {
    fail(WEFTLT_STATUS_NOT_INITIALIZED, "handle is NULL; make one with weftLtCreate");
  }
  return *handle;
}

}  // namespace weftlt::api
