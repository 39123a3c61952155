#include "llama/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <fstream>
#include <limits>
#include <new>
#include <string>

namespace weftlt::llama {

Pages::Pages(std::size_t bytes, Use use) : bytes_(bytes) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (use == Use::maybeNever ? MAP_NORESERVE : 0);
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (data == MAP_FAILED) throw std::bad_alloc();
  if (use == Use::streamed) madvise(data, bytes, MADV_HUGEPAGE);
  data_ = static_cast<std::byte*>(data);
}

Pages::~Pages() { munmap(data_, bytes_); }

bool isMappedFile(std::span<const std::byte> bytes) {
  const auto first = reinterpret_cast<std::uintptr_t>(bytes.data());
  std::ifstream maps("/proc/self/maps");
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
  char dash = 0;
  for (std::string access; maps >> std::hex >> begin >> dash >> end >> access;) {
    if (begin <= first && first < end) return access == "r--s" && first + bytes.size() <= end;
    maps.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return false;
}

void release(std::span<const std::byte> bytes) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t lead = -reinterpret_cast<std::uintptr_t>(bytes.data()) % page;
  if (lead >= bytes.size()) return;
  madvise(const_cast<std::byte*>(bytes.data() + lead), (bytes.size() - lead) / page * page,
          MADV_DONTNEED);
}

}  // namespace weftlt::llama
