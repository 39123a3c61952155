#include "api/names.h"

#include <algorithm>
#include <string>

#include "core/error.h"

namespace weftlt::api {

const char* nameOf(Names names, int value) {
  const auto found = std::ranges::find(names, value, &Named::value);
  return found != names.end() ? found->name : "unknown";
}

void requireOneOf(Names names, int value, const char* what) {
  if (std::ranges::find(names, value, &Named::value) != names.end()) return;
  std::string list;
  for (const Named& named : names) {
    list += concat(list.empty() ? "" : ", ", named.name, " (", named.value, ")");
  }
  fail(WEFTLT_STATUS_INVALID_VALUE, what, " is ", value, "; it must be ",
       names.size() > 1 ? "one of " : "", list);
}

}  // namespace weftlt::api
