#include "bench/locked_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <system_error>

#include "common/require.h"

namespace weftlt::bench {
namespace {

[[noreturn]] void cannotWrite(const std::filesystem::path& path, int error) {
  throw std::system_error(error, std::generic_category(), path.string() + " cannot be written");
}

bool stillNames(const std::filesystem::path& path, int descriptor) {
  struct stat named{};
  struct stat opened{};
  return stat(path.c_str(), &named) == 0 && fstat(descriptor, &opened) == 0 &&
         named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

bool writeAll(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0) return false;
    bytes.remove_prefix(written);
  }
  return true;
}

bool copyOwnerAndMode(int from, int to) {
  struct stat old{};
  if (fstat(from, &old) != 0) return false;
  // Only root can give a file away, but any member of its group can keep that.
  [[maybe_unused]] const bool kept =
      fchown(to, old.st_uid, old.st_gid) == 0 || fchown(to, -1, old.st_gid) == 0;
  return fchmod(to, old.st_mode & ALLPERMS) == 0;
}

}  // namespace

LockedFile::LockedFile(const std::filesystem::path& path) {
  client::require(!exists(path) || is_regular_file(path), "{} is not a regular file",
                  path.string());
  // Whoever held the lock may have put another file in this one's place.
  while (!stillNames(path_, descriptor_)) {
    if (descriptor_ >= 0) close(descriptor_);
    placeholder_ = !exists(path);
    descriptor_ = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, DEFFILEMODE);
    if (descriptor_ < 0) cannotWrite(path, errno);
    path_ = weakly_canonical(absolute(path));
    if (flock(descriptor_, LOCK_EX) != 0) {
      const int error = errno;
      release();
      cannotWrite(path, error);
    }
  }
}

LockedFile::~LockedFile() { release(); }

void LockedFile::release() const {
  if (placeholder_ && stillNames(path_, descriptor_) && lseek(descriptor_, 0, SEEK_END) == 0)
    unlink(path_.c_str());
  close(descriptor_);
}

std::string LockedFile::read() const {
  std::string contents(file_size(path_), '\0');
  client::require(std::ifstream(path_).read(contents.data(), std::ssize(contents)).good(),
                  "{} cannot be read", path_.string());
  return contents;
}

void LockedFile::replace(const std::string& contents) const {
  std::string part = path_.string() + ".part-XXXXXX";
  const int written = mkostemp(part.data(), O_CLOEXEC);
  if (written < 0) cannotWrite(path_, errno);
  const bool replaced = writeAll(written, contents) && copyOwnerAndMode(descriptor_, written) &&
                        fsync(written) == 0 && std::rename(part.c_str(), path_.c_str()) == 0;
  const int error = errno;
  close(written);
  if (!replaced) {
    unlink(part.c_str());
    cannotWrite(path_, error);
  }
  const int folder = open(path_.parent_path().c_str(), O_RDONLY | O_CLOEXEC);
  if (folder < 0) return;
  fsync(folder);
  close(folder);
}

}  // namespace weftlt::bench
