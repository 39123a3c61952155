// Files that take their names together, once they are all whole and on the disk.
#pragma once

#include <filesystem>
#include <list>
#include <span>
#include <string>

namespace weftlt::pack {

class StagedFile {
 public:
  /// Reserves `size` bytes. It follows a link at `path`, and keeps the mode of a file there.
  StagedFile(const std::filesystem::path& path, std::uint64_t size);
  ~StagedFile();
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;

  void write(std::uint64_t offset, std::span<const std::byte> bytes) const;

 private:
  friend class Staging;

  void open(std::uint64_t size);
  void flush();
  void rename();
  void discard();
  void requireSuccess(bool succeeded, const char* doing) const;

  std::filesystem::path path_;
  std::filesystem::path temporary_;
  bool named_ = false;  // whether `temporary_` exists
  int descriptor_ = -1;
};

/// Unless it is committed, it leaves nothing behind.
class Staging {
 public:
  Staging() = default;
  ~Staging();
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;

  void makeFolder(const std::filesystem::path& folder);
  StagedFile& add(const std::filesystem::path& path, std::uint64_t size);

  /// Waits for the disk. Only commit() changes what the names lead to.
  void flush();
  void commit();

 private:
  std::filesystem::path madeFolder_;
  std::list<StagedFile> files_;
};

/// Has the signals that end a program remove what is staged. For a program that then exits, since
/// they are ignored once a commit has begun.
void discardStagedFilesOnSignals();

}  // namespace weftlt::pack
