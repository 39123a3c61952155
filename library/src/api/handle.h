#pragma once

#include "core/context.h"
#include "core/error.h"

namespace weftlt::api {

/// Refuses anything but a live handle of this library.
Context& contextOf(weftLtHandle_t handle);

}  // namespace weftlt::api
