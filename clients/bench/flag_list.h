#pragma once

#include <algorithm>
#include <compare>
#include <string>
#include <string_view>
#include <vector>

namespace weftlt::bench {

struct Flag {
  std::string name;        // the long one, without dashes
  std::string value = {};  // empty for a switch

  auto operator<=>(const Flag&) const = default;
};

/// In the order that they were given.
using FlagList = std::vector<Flag>;

/// Of a flag that is given twice, the last holds. Null if there is none.
inline const Flag* findFlag(const FlagList& flags, std::string_view name) {
  const auto found = std::ranges::find(flags.rbegin(), flags.rend(), name, &Flag::name);
  return found != flags.rend() ? &*found : nullptr;
}

/// Whether `word` is one of `words`, which spaces part.
inline bool isAmong(std::string_view word, std::string_view words) {
  for (std::size_t at = 0; at < words.size();) {
    const std::size_t end = std::min(words.find(' ', at), words.size());
    if (words.substr(at, end - at) == word) return true;
    at = end + 1;
  }
  return false;
}

}  // namespace weftlt::bench
