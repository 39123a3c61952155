/* Preloaded, it makes any folder as plain as NFS or FUSE, and prints each sync and rename. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int open(const char* path, int flags, ...) {
  if ((flags & O_TMPFILE) == O_TMPFILE) {
    errno = EOPNOTSUPP;
    return -1;
  }
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return openat(AT_FDCWD, path, flags, mode);
}

int fsync(int descriptor) {
  puts("fsync");
  return (int)syscall(SYS_fsync, descriptor);
}

int rename(const char* from, const char* to) {
  puts("rename");
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
