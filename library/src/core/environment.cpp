#include "core/environment.h"

#include <charconv>
#include <cstdlib>
#include <string_view>

#include "core/error.h"
#include "core/text_file.h"

namespace weftlt {

std::optional<std::string> environmentText(const char* name) {
  const char* value = std::getenv(name);
  const std::string_view text = trimmed(value != nullptr ? value : "");
  if (text.empty()) return std::nullopt;
  return std::string(text);
}

std::optional<int> environmentNumber(const char* name, int most) {
  const auto text = environmentText(name);
  if (!text) return std::nullopt;
  int number = 0;
  const char* end = text->data() + text->size();
  const auto [stop, error] = std::from_chars(text->data(), end, number);
  require(error == std::errc{} && stop == end && number >= 0 && number <= most, name, " is \"",
          *text, "\"; it must be a whole number from 0 to ", most);
  return number;
}

}  // namespace weftlt
