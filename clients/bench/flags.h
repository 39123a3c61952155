// The flags, with their help.
#pragma once

#include <iosfwd>

#include "bench/flag_list.h"

namespace weftlt::bench {

struct FlagTraits {
  bool takesValue = false;
  /// Whether it says what the matmul is, and not how to run it.
  bool ofProblem = false;
  std::string fallback = {};
};

/// Null if there is no such flag.
const FlagTraits* traitsOf(std::string_view name);

FlagList splitIntoFlags(const std::vector<std::string>& words);

void printFlags(std::ostream& stream);

}  // namespace weftlt::bench
