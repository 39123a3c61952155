// Adds entries to a tuning file, and keeps all else that it has.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace weftlt::bench {

class TuningFile {
 public:
  /// Throws if the file is there and the library would not read it, or if it cannot be written.
  explicit TuningFile(const std::filesystem::path& path);

  /// Takes the place of any entry for the same hardware and problem.
  void put(const std::string& entry);

  /// Replaces the file whole, or not at all.
  void save() const;

  /// An entry less its kernel, in one spelling.
  static std::string problemOf(const std::string& entry);

 private:
  std::filesystem::path path_;
  std::vector<std::string> lines_;
};

}  // namespace weftlt::bench
