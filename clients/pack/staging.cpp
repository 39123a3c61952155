#include "pack/staging.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <random>
#include <utility>

#include "file/message.h"

namespace weftlt::pack {
namespace {

namespace fs = std::filesystem;
using file::refuse;
using file::require;

/// What a signal must remove, in the order in which it was made.
std::array<std::atomic<const char*>, 1024> leftovers;
std::atomic<bool> committing = false;

void track(const fs::path& path) {
  for (auto& slot : leftovers) {
    if (const char* empty = nullptr; slot.compare_exchange_strong(empty, path.c_str())) return;
  }
  refuse("more than ", leftovers.size(), " files would be written");
}

void untrack(const fs::path& path) {
  for (auto& slot : leftovers) {
    if (slot == path.c_str()) slot = nullptr;
  }
}

void removeLeftovers(int signal) {
  if (committing) return;
  for (std::size_t slot = leftovers.size(); slot-- > 0;) {
    if (const char* path = leftovers[slot]; path != nullptr && unlink(path) != 0) rmdir(path);
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

/// Also where the last link leads to nothing yet.
fs::path followLinks(fs::path path) {
  constexpr int kMostLinks = 40;  // as in Linux
  for (int links = 0; is_symlink(path); ++links) {
    require(links < kMostLinks, path.string(), " is a link in a loop");
    path = path.parent_path() / read_symlink(path);
  }
  return weakly_canonical(absolute(path));
}

/// Some file systems cannot sync at all, and say so with EINVAL.
bool sync(int descriptor) { return fsync(descriptor) == 0 || errno == EINVAL; }

}  // namespace

StagedFile::StagedFile(const fs::path& path, std::uint64_t size)
    : path_(followLinks(path)),
      temporary_(path_.parent_path() /
                 file::text(".weftlt-", getpid(), "-", std::random_device()(), ".part")) {
  track(temporary_);
  try {
    open(size);
  } catch (...) {
    discard();
    throw;
  }
}

StagedFile::~StagedFile() { discard(); }

/// A file with no name leaves nothing behind even after a kill. Not every file system has them.
void StagedFile::open(std::uint64_t size) {
  struct stat old{};
  const bool replaces = stat(path_.c_str(), &old) == 0;
  const mode_t mode = replaces ? old.st_mode & 0777 : 0666;
  if (access("/proc/self/fd", F_OK) == 0)
    descriptor_ = ::open(path_.parent_path().c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
  if (descriptor_ < 0) {
    descriptor_ = ::open(temporary_.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
    requireSuccess(descriptor_ >= 0, "created");
    named_ = true;
  }
  if (replaces) {
    // Where these are not allowed, the new file is no more open than the old one was.
    const bool sameGroup = fchown(descriptor_, old.st_uid, old.st_gid) == 0 ||
                           fchown(descriptor_, -1, old.st_gid) == 0;
    fchmod(descriptor_, sameGroup ? mode : mode & ~S_IRWXG);
  }
  errno = size > 0 ? posix_fallocate(descriptor_, 0, static_cast<off_t>(size)) : 0;
  requireSuccess(errno == 0, "written");
}

void StagedFile::discard() {
  if (descriptor_ >= 0) close(descriptor_);
  if (named_) unlink(temporary_.c_str());
  untrack(temporary_);
}

void StagedFile::requireSuccess(bool succeeded, const char* doing) const {
  if (!succeeded) refuse(path_.native(), " cannot be ", doing, ": ", std::strerror(errno));
}

void StagedFile::write(std::uint64_t offset, std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    requireSuccess(count > 0, "written");
    // The disk starts now, so that little is left to wait for at the end.
    if (count >= 1 << 18)
      sync_file_range(descriptor_, static_cast<off_t>(offset), count, SYNC_FILE_RANGE_WRITE);
    bytes = bytes.subspan(count);
    offset += count;
  }
}

void StagedFile::flush() { requireSuccess(sync(descriptor_), "written"); }

void StagedFile::rename() {
  if (!named_) {
    const std::string self = file::text("/proc/self/fd/", descriptor_);
    requireSuccess(
        linkat(AT_FDCWD, self.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) == 0,
        "created");
    named_ = true;
  }
  requireSuccess(close(std::exchange(descriptor_, -1)) == 0, "written");
  requireSuccess(::rename(temporary_.c_str(), path_.c_str()) == 0, "created");
  named_ = false;
  descriptor_ = ::open(path_.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  requireSuccess(descriptor_ < 0 || sync(descriptor_), "written");
}

Staging::~Staging() {
  files_.clear();
  if (!madeFolder_.empty()) rmdir(madeFolder_.c_str());  // which fails once it has files
  untrack(madeFolder_);
}

void Staging::makeFolder(const fs::path& folder) {
  if (is_directory(folder)) return;
  if (mkdir(folder.c_str(), 0777) != 0)
    refuse(folder.native(), " cannot be made a folder: ", std::strerror(errno));
  madeFolder_ = folder;
  track(madeFolder_);
}

StagedFile& Staging::add(const fs::path& path, std::uint64_t size) {
  StagedFile& added = files_.emplace_back(path, size);
  for (const StagedFile& other : files_)
    require(&other == &added || other.path_ != added.path_, "two outputs lead to ",
            added.path_.native());
  return added;
}

void Staging::flush() {
  for (StagedFile& staged : files_) staged.flush();
}

void Staging::commit() {
  committing = true;
  for (StagedFile& staged : files_) staged.rename();
}

void discardStagedFilesOnSignals() {
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGXCPU}) {
    if (std::signal(signal, removeLeftovers) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

}  // namespace weftlt::pack
