#include "bench/remarks.h"

#include <fmt/format.h>

#include <cctype>

namespace weftlt::bench {

void tell(std::string_view message) {
  std::string shown;
  for (const unsigned char letter : message)
    shown += std::iscntrl(letter) != 0 ? fmt::format("\\x{:02X}", letter) : std::string(1, letter);
  fmt::print(stderr, "weftlt-bench: {}\n", shown);
}

Note Remarks::noteAt(const std::string& place) {
  return [this, place](const std::string& text) {
    if (told_.insert(text).second) print_((place.empty() ? "" : place + ": ") + "note: " + text);
  };
}

void Remarks::fail(const std::string& place, const std::string& cause) {
  ++failures_;
  const std::string message = place + ": " + cause;
  if (told_.insert(message).second) print_(message);
}

}  // namespace weftlt::bench
