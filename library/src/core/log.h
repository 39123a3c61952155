// The process-wide log. weftlt.h describes its levels and settings.
#pragma once

#include <weftlt/weftlt.h>

#include <atomic>
#include <cstdint>
#include <cstdio>

#include "core/error.h"

namespace weftlt::logging {

enum class Level : std::uint8_t { error = 1, trace, hint, info, api, bench };

/// Has every bit until the environment has been read, and then the mask's.
extern constinit std::atomic<int> possibleLevels;
bool enabledForSure(int bit);

inline bool enabled(Level level) {
  const int bit = 1 << (static_cast<int>(level) - 1);
  return (possibleLevels.load(std::memory_order_relaxed) & bit) != 0 && enabledForSure(bit);
}

void writeLine(Level level, const char* function, const char* message);

/// Logs `compose()`. Whatever goes wrong in that, or in the user's callback, costs only the line.
template <class Compose>
void writeComposed(Level level, const char* function, const Compose& compose) noexcept {
  try {
    if (enabled(level)) [[unlikely]] {
      writeLine(level, function, compose().c_str());
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): the log must not change what a call does.
  }
}

template <class... Parts>
void write(Level level, const char* function, const Parts&... parts) noexcept {
  writeComposed(level, function, [&] { return concat(parts...); });
}

void setLevel(int level);
void setMask(int mask);
void setCallback(weftLtLoggerCallback_t callback);
void setFile(std::FILE* file);
void openFile(const char* path);
void disableForGood();

/// Throws if the log's environment variables could not be followed.
void checkEnvironment();

}  // namespace weftlt::logging
