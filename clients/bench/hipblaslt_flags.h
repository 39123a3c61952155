// hipblaslt-bench's flags and values that are not weftLt's own.
#pragma once

#include <span>

#include "bench/flag_list.h"
#include "bench/remarks.h"

namespace weftlt::bench {

/// A flag that is taken, but has no effect here.
struct IgnoredFlag {
  const char* name;
  /// The value that asks for nothing, besides 0. Null for a switch.
  const char* idle;
  const char* why;
};

std::span<const IgnoredFlag> ignoredFlags();

/// The same request in weftLt's own flags. It notes all that it drops or stands in for, and throws
/// what weftLt lacks.
FlagList inOwnTerms(const FlagList& flags, const Note& note);

}  // namespace weftlt::bench
