// Failures travel as exceptions inside the library, and become a status at the API.
#pragma once

#include <weftlt/weftlt.h>

#include <locale>
#include <sstream>
#include <stdexcept>
#include <string>

namespace weftlt {

class Error : public std::runtime_error {
 public:
  Error(weftLtStatus_t status, const std::string& message)
      : std::runtime_error(message), status_(status) {}

  weftLtStatus_t status() const { return status_; }

 private:
  weftLtStatus_t status_;
};

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(weftLtStatus_t status, const Parts&... parts) {
  throw Error(status, concat(parts...));
}

/// Refuses a wrong argument. The message is built only on failure.
template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) [[unlikely]] {
    fail(WEFTLT_STATUS_INVALID_VALUE, parts...);
  }
}

}  // namespace weftlt
