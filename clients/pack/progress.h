#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <mutex>
#include <string>

namespace weftlt::pack {

/// A bar on standard error, if that is a terminal. It is wiped at the end.
class Progress {
 public:
  explicit Progress(std::uint64_t total)
      : total_(total), visible_(total > 0 && isatty(STDERR_FILENO) != 0) {}
  ~Progress() {
    if (shown_ >= 0) std::fputs("\r\033[K", stderr);
  }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void advance(std::uint64_t bytes) {
    constexpr int kWidth = 50;
    const std::scoped_lock lock(mutex_);
    done_ = std::min(done_ + bytes, total_);
    if (!visible_) return;
    const auto percent = static_cast<int>(100 * done_ / total_);
    if (percent == shown_) return;
    shown_ = percent;
    std::fprintf(stderr, "\r[%-*s] %3d%%", kWidth, std::string(percent * kWidth / 100, '#').c_str(),
                 percent);
  }

 private:
  std::mutex mutex_;
  std::uint64_t total_;
  std::uint64_t done_ = 0;
  bool visible_;
  int shown_ = -1;
};

}  // namespace weftlt::pack
