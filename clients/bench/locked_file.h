// A file that several processes may each want to read and then replace.
#pragma once

#include <filesystem>
#include <string>

namespace weftlt::bench {

class LockedFile {
 public:
  /// Waits until no other process holds the file. It follows links, and a missing file is empty.
  explicit LockedFile(const std::filesystem::path& path);
  ~LockedFile();
  LockedFile(const LockedFile&) = delete;
  LockedFile& operator=(const LockedFile&) = delete;

  std::string read() const;

  /// Whole or not at all, even through a power cut, and with the same mode. Call it last, since
  /// the lock stays with the old file.
  void replace(const std::string& contents) const;

 private:
  void release() const;

  std::filesystem::path path_;
  int descriptor_ = -1;
  bool placeholder_ = false;  // made only so that there is something to lock
};

}  // namespace weftlt::bench
