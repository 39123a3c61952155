// Parses JSON from files that may be hostile or broken.
#pragma once

#include <nlohmann/json.hpp>
#include <string_view>
#include <vector>

namespace weftlt::file {

struct JsonLimits {
  std::size_t depth;
  std::size_t listLength;
  /// As people edit it: with comments, and with a key that may stand twice.
  bool handWritten = false;
};

/// Checks the limits before it builds anything, so a refusal takes little memory. The text must be
/// one object.
nlohmann::json parseObject(std::string_view text, const JsonLimits& limits);

/// Throws unless the object has such a list under `key`.
std::vector<std::uint64_t> wholeNumbers(const nlohmann::json& object, const char* key);

}  // namespace weftlt::file
