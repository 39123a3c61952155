#pragma once

#include "core/context.h"
#include "core/error.h"

namespace weftlt::api {

/// Refuses anything but a live handle of this library.
Context& contextOf(weftLtHandle_t handle);

/// Whether it is a handle of this library, live or destroyed.
bool isOwnHandle(weftLtHandle_t handle);

/// A handle on the device that weftLtCreate would choose now. It is never destroyed.
weftLtHandle_t sharedHandle();

}  // namespace weftlt::api
