// Adds entries to a tuning file, and keeps all else that it has.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "bench/locked_file.h"

namespace weftlt::bench {

class TuningFile {
 public:
  /// Throws if the file is there and the library would not read it, or if it cannot be written.
  explicit TuningFile(const std::filesystem::path& path);

  /// Each entry takes the place of any for the same hardware and problem. The file is replaced
  /// whole or not at all, and keeps what other processes have added meanwhile.
  void add(const std::vector<std::string>& entries);

  /// An entry less its kernel, in one spelling.
  static std::string problemOf(const std::string& entry);

 private:
  struct Line {
    std::string text;
    std::string problem;
  };

  /// Parses the file, unless it is as this last saw it.
  void catchUp(const LockedFile& file);

  std::filesystem::path path_;
  std::string contents_;
  std::vector<Line> lines_;
};

}  // namespace weftlt::bench
