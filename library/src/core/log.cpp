#include "core/log.h"

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <ctime>
#include <limits>
#include <mutex>
#include <string>
#include <system_error>

#include "core/environment.h"

namespace weftlt::logging {
namespace {

constexpr int kHighestLevel = static_cast<int>(Level::api);

constexpr int maskUpTo(int level) { return (1 << level) - 1; }

std::FILE* openForAppending(std::string path) {
  if (const size_t at = path.find("%i"); at != std::string::npos) {
    path.replace(at, 2, std::to_string(getpid()));
  }
  std::FILE* file = std::fopen(path.c_str(), "ae");
  const std::string cause = std::generic_category().message(errno);
  require(file != nullptr, "the log file \"", path, "\" cannot be opened: ", cause);
  return file;
}

std::string prefixOf(Level level, const char* function) {
  constexpr std::array kNames{"Error", "Trace", "Hint", "Info", "Api"};
  const std::time_t now = std::time(nullptr);
  std::tm utc{};
  std::array<char, 32> stamp{};
  std::strftime(stamp.data(), stamp.size(), "%FT%TZ", gmtime_r(&now, &utc));
  return concat("[", stamp.data(), "][weftLt][", getpid(), "][",
                kNames[static_cast<size_t>(level) - 1], "][", function, "] ");
}

struct Logger {
  std::atomic<bool> disabled = false;
  std::atomic<weftLtLoggerCallback_t> callback = nullptr;
  std::string environmentError;

  std::mutex fileMutex;
  std::FILE* file = stdout;
  bool ownsFile = false;

  Logger() {
    int mask = 0;
    try {
      const auto level = environmentNumber("WEFTLT_LOG_LEVEL", kHighestLevel);
      const auto bits = environmentNumber("WEFTLT_LOG_MASK", std::numeric_limits<int>::max());
      if (const auto path = environmentText("WEFTLT_LOG_FILE")) {
        replaceFile(openForAppending(*path), true);
      }
      mask = bits.value_or(maskUpTo(level.value_or(0)));
    } catch (const Error& error) {
      environmentError = error.what();
    }
    possibleLevels = mask;
  }

  void replaceFile(std::FILE* replacement, bool owned) {
    const std::scoped_lock lock(fileMutex);
    if (ownsFile) std::fclose(file);
    file = replacement;
    ownsFile = owned;
  }
};

Logger& logger() {
  // Never destroyed, so that calls from other static destructors still work.
  static Logger* const instance = [] {
    auto* made = new Logger;
    // A child must not inherit the mutex from a thread that it does not have.
    constexpr auto kUnlock = [] { logger().fileMutex.unlock(); };
    pthread_atfork([] { logger().fileMutex.lock(); }, kUnlock, kUnlock);
    return made;
  }();
  return *instance;
}

/// A callback may call the library, whose lines would call it again without end.
class InCallback {
 public:
  InCallback() { active = true; }
  ~InCallback() { active = false; }
  InCallback(const InCallback&) = delete;
  InCallback& operator=(const InCallback&) = delete;

  static inline thread_local bool active = false;
};

}  // namespace

constinit std::atomic<int> possibleLevels = -1;

bool enabledForSure(int bit) {
  return !logger().disabled && (possibleLevels & bit) != 0 && !InCallback::active;
}

void writeLine(Level level, const char* function, const char* message) {
  Logger& log = logger();
  if (const auto callback = log.callback.load()) {
    const InCallback guard;
    callback(static_cast<int>(level), function, message);
    return;
  }
  const std::string prefix =
      level != Level::bench ? prefixOf(level, function) : "";  // a command stands alone
  const std::scoped_lock lock(log.fileMutex);
  std::fprintf(log.file, "%s%s\n", prefix.c_str(), message);
  std::fflush(log.file);
}

void setLevel(int level) {
  require(level >= 0 && level <= kHighestLevel, "level is ", level, "; it must be from 0 to ",
          kHighestLevel);
  setMask(maskUpTo(level));
}

void setMask(int mask) {
  require(mask >= 0, "mask is ", mask, "; it must not be negative");
  logger();  // or a later reading of the environment would undo this
  possibleLevels = mask;
}

void setCallback(weftLtLoggerCallback_t callback) { logger().callback = callback; }

void setFile(std::FILE* file) { logger().replaceFile(file != nullptr ? file : stdout, false); }

void openFile(const char* path) { logger().replaceFile(openForAppending(path), true); }

void disableForGood() { logger().disabled = true; }

void checkEnvironment() { require(logger().environmentError.empty(), logger().environmentError); }

}  // namespace weftlt::logging
