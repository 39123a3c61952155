// Versions, statuses and the last error.
#include <algorithm>
#include <array>
#include <cstdio>
#include <new>

#include "api/guard.h"

namespace weftlt::api {
namespace {

// A fixed buffer, so that running out of memory can be reported too.
thread_local std::array<char, 1024> lastError{};

struct StatusText {
  weftLtStatus_t status;
  const char* name;
  const char* words;
};

StatusText textOf(weftLtStatus_t status) {
#define WEFTLT_TEXT(name, words) \
  StatusText { name, #name, words }
  constexpr std::array kTexts{
      WEFTLT_TEXT(WEFTLT_STATUS_SUCCESS, "success"),
      WEFTLT_TEXT(WEFTLT_STATUS_NOT_INITIALIZED, "there is no valid handle or device"),
      WEFTLT_TEXT(WEFTLT_STATUS_ALLOC_FAILED, "out of memory"),
      WEFTLT_TEXT(WEFTLT_STATUS_INVALID_VALUE, "an argument is invalid"),
      WEFTLT_TEXT(WEFTLT_STATUS_ARCH_MISMATCH, "the device is too old"),
      WEFTLT_TEXT(WEFTLT_STATUS_MAPPING_ERROR, "memory could not be mapped"),
      WEFTLT_TEXT(WEFTLT_STATUS_EXECUTION_FAILED, "a kernel failed to run"),
      WEFTLT_TEXT(WEFTLT_STATUS_INTERNAL_ERROR, "an internal error occurred"),
      WEFTLT_TEXT(WEFTLT_STATUS_NOT_SUPPORTED, "the operation is not supported"),
      WEFTLT_TEXT(WEFTLT_STATUS_LICENSE_ERROR, "a licence is missing")};
#undef WEFTLT_TEXT
  const auto* found = std::ranges::find(kTexts, status, &StatusText::status);
  return found != kTexts.end() ? *found : StatusText{status, "<unknown>", "an unknown status"};
}

weftLtStatus_t report(weftLtStatus_t status, const char* function, const char* message) {
  logging::write(logging::Level::error, function, message);  // first, since a callback may fail too
  std::snprintf(lastError.data(), lastError.size(), "%s: %s", function, message);
  return status;
}

int versionPart(weftLtLibraryPropertyType_t type) {
  switch (type) {
    case WEFTLT_MAJOR_VERSION: return WEFTLT_VER_MAJOR;
    case WEFTLT_MINOR_VERSION: return WEFTLT_VER_MINOR;
    case WEFTLT_PATCH_LEVEL: return WEFTLT_VER_PATCH;
  }
  fail(WEFTLT_STATUS_INVALID_VALUE, "type is ", type, "; it must be from 0 to 2");
}

}  // namespace

weftLtStatus_t reportException(const char* function) noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return report(error.status(), function, error.what());
  } catch (const std::bad_alloc&) {
    return report(WEFTLT_STATUS_ALLOC_FAILED, function, "out of memory");
  } catch (const std::exception& error) {
    return report(WEFTLT_STATUS_INTERNAL_ERROR, function, error.what());
  } catch (...) {
    return report(WEFTLT_STATUS_INTERNAL_ERROR, function, "an exception of unknown type");
  }
}

}  // namespace weftlt::api

using namespace weftlt::api;

size_t weftLtGetVersion() { return WEFTLT_VERSION; }

weftLtStatus_t weftLtGetProperty(weftLtLibraryPropertyType_t type, int* value) {
  return guarded(__func__, [&] { nonNull(value, "value") = versionPart(type); });
}

const char* weftLtGetStatusName(weftLtStatus_t status) { return textOf(status).name; }

const char* weftLtGetStatusString(weftLtStatus_t status) { return textOf(status).words; }

const char* weftLtGetLastErrorMessage() { return lastError.data(); }
