// The wall between C callers and the library's exceptions.
#pragma once

#include <weftlt/weftlt.h>

#include "core/error.h"
#include "core/log.h"

namespace weftlt::api {

/// Turns the exception being handled into this thread's last error, and returns its status.
weftLtStatus_t reportException(const char* function) noexcept;

template <class Body>
weftLtStatus_t guarded(const char* function, const Body& body) noexcept {
  try {
    logging::write(logging::Level::api, function, "called");
    body();
    return WEFTLT_STATUS_SUCCESS;
  } catch (...) {
    return reportException(function);
  }
}

template <class T>
T& nonNull(T* pointer, const char* name) {
  if (pointer == nullptr) fail(WEFTLT_STATUS_INVALID_VALUE, name, " is NULL");
  return *pointer;
}

}  // namespace weftlt::api
