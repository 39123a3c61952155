#include "common/buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <stdexcept>
#include <string>

namespace weftlt::client {

Buffer Buffer::onHost(std::size_t size, Placement placement) {
  if (size == 0) return {};
  constexpr std::size_t kHugePage = 2 << 20;
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t alignment = size >= kHugePage ? kHugePage : page;
  const std::size_t usable = (size + page - 1) / page * page;
  const std::size_t mapped = alignment + usable + page;

  void* mapping = mmap(nullptr, mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const auto refuse = [&] {
    return std::runtime_error("out of memory for a buffer of " + std::to_string(size) + " bytes");
  };
  if (mapping == MAP_FAILED) throw refuse();
  const std::shared_ptr<void> owner(mapping, [mapped](void* start) { munmap(start, mapped); });

  std::byte* start = static_cast<std::byte*>(mapping) + alignment -
                     reinterpret_cast<std::uintptr_t>(mapping) % alignment;
  if (mprotect(start, usable, PROT_READ | PROT_WRITE) != 0) throw refuse();
  if (alignment == kHugePage) madvise(start, usable, MADV_HUGEPAGE);
  return {{owner, placement == Placement::atEnd ? start + usable - size : start}, size};
}

}  // namespace weftlt::client
