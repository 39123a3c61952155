#include "pack/output.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>
#include <system_error>

#include "common/require.h"

namespace weftlt::pack {

using client::require;

Output::Output(std::filesystem::path path, const std::vector<TensorInfo>& tensors,
               const Metadata& metadata)
    : path_(std::move(path)),
      temporary_(path_.parent_path() /
                 fmt::format(".weftlt-{}-{}.part", getpid(), fmt::ptr(this))) {
  require(!exists(path_) || is_regular_file(path_),
          "{} is not a regular file; name a .safetensors file to write", path_.string());
  const std::string header = layOut(tensors, metadata);
  try {
    open();
    errno = posix_fallocate(descriptor_, 0, static_cast<off_t>(size_));
    requireSuccess(errno == 0, "written");
    const std::uint64_t length = header.size();
    writeAt(0, std::as_bytes(std::span(&length, 1)));
    writeAt(sizeof length, std::as_bytes(std::span(header)));
  } catch (...) {
    discard();
    throw;
  }
}

Output::~Output() { discard(); }

std::string Output::layOut(const std::vector<TensorInfo>& tensors, const Metadata& metadata) {
  constexpr std::uint64_t kPage = 4096;
  std::multimap<int, TensorInfo, std::greater<>> byAlignment;
  for (const TensorInfo& tensor : tensors)
    byAlignment.emplace(std::countr_zero(tensor.size() | 1024U), tensor);
  nlohmann::json header = nlohmann::json::object();
  if (!metadata.empty()) header["__metadata__"] = metadata;
  for (const auto& [alignment, tensor] : byAlignment) {
    require(offsets_.emplace(tensor.name, size_).second, "two tensors would be named \"{}\"",
            tensor.name);
    header[tensor.name] = {{"dtype", tensor.dtype},
                           {"shape", tensor.shape},
                           {"data_offsets", {size_, size_ + tensor.size()}}};
    size_ += tensor.size();
  }
  std::string text = header.dump();
  headerBytes_ = (sizeof size_ + text.size() + kPage - 1) / kPage * kPage;
  text.resize(headerBytes_ - sizeof size_, ' ');
  require(text.size() <= client::kMaxHeaderBytes,
          "the header would have {} bytes, and the format's limit is {}", text.size(),
          client::kMaxHeaderBytes);
  size_ += headerBytes_;
  return text;
}

/// A file with no name leaves nothing behind even after a kill. Not every file system has them.
void Output::open() {
  const std::filesystem::path folder = path_.has_parent_path() ? path_.parent_path() : ".";
  if (access("/proc/self/fd", F_OK) == 0)
    descriptor_ = ::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
  if (descriptor_ >= 0) return;
  descriptor_ = ::open(temporary_.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666);
  requireSuccess(descriptor_ >= 0, "created");
  named_ = true;
}

void Output::discard() {
  if (descriptor_ >= 0) close(descriptor_);
  if (named_) unlink(temporary_.c_str());
}

void Output::requireSuccess(bool succeeded, const char* doing) const {
  const int error = errno;
  if (!succeeded)
    throw std::system_error(error, std::generic_category(),
                            fmt::format("{} cannot be {}", path_.string(), doing));
}

void Output::writeAt(std::uint64_t offset, std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    requireSuccess(count > 0, "written");
    bytes = bytes.subspan(count);
    offset += count;
  }
}

void Output::write(const std::string& name, std::uint64_t offset,
                   std::span<const std::byte> bytes) const {
  writeAt(headerBytes_ + offsets_.at(name) + offset, bytes);
}

std::byte* Output::map(const std::string& name) {
  if (mapping_.data() == nullptr) {
    void* data = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, 0);
    requireSuccess(data != MAP_FAILED, "mapped");
    mapping_ = {
        {static_cast<std::byte*>(data), [size = size_](std::byte* start) { munmap(start, size); }},
        size_};
  }
  return mapping_.data() + headerBytes_ + offsets_.at(name);
}

void Output::release() const {
  if (mapping_.data() != nullptr) madvise(mapping_.data(), mapping_.size(), MADV_DONTNEED);
}

void Output::commit() {
  mapping_ = {};
  if (!named_) {
    const std::string self = fmt::format("/proc/self/fd/{}", descriptor_);
    requireSuccess(
        linkat(AT_FDCWD, self.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) == 0,
        "created");
    named_ = true;
  }
  requireSuccess(close(std::exchange(descriptor_, -1)) == 0, "written");
  requireSuccess(rename(temporary_.c_str(), path_.c_str()) == 0, "created");
  named_ = false;
}

}  // namespace weftlt::pack
