// Parses JSON from files that may be hostile or broken.
#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace weftlt::client {

struct JsonLimits {
  std::size_t depth;
  std::size_t listLength;
  /// As people edit it: with comments, and with a key that may stand twice.
  bool handWritten = false;
};

/// Checks the limits before it builds anything, so a refusal takes little memory. The text must be
/// one object.
nlohmann::json parseObject(std::string_view text, const JsonLimits& limits);

}  // namespace weftlt::client
