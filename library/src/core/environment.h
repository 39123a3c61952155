// Settings from environment variables. An empty variable counts as unset.
#pragma once

#include <optional>
#include <string>

namespace weftlt {

std::optional<std::string> environmentText(const char* name);

/// Throws unless the value is a whole number from 0 to `most`.
std::optional<int> environmentNumber(const char* name, int most);

}  // namespace weftlt
