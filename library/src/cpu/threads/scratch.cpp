#include "cpu/threads/scratch.h"

#include <sys/mman.h>

#include <utility>

#include "core/error.h"

namespace weftlt::cpu {
namespace {

constexpr Index kPageBytes = 4 << 10;
constexpr Index kHugePageBytes = 2 << 20;

}  // namespace

Scratch::Buffer* Scratch::threadBuffer() {
  thread_local bool destroyed = false;
  struct Holder : Buffer {
    ~Holder() { destroyed = true; }
  };
  if (destroyed) return nullptr;
  thread_local Holder holder;
  return &holder;
}

Scratch::Scratch(Index bytes) {
  if (Buffer* kept = threadBuffer()) buffer_ = std::exchange(*kept, {});
  if (buffer_.bytes >= bytes) return;

  // Huge pages keep blocks that were sized for L2 from colliding in it.
  const Index alignment = bytes >= kHugePageBytes / 4 ? kHugePageBytes : kPageBytes;
  buffer_.data.reset();
  buffer_.bytes = roundUp(bytes, alignment);
  buffer_.data.reset(static_cast<std::byte*>(std::aligned_alloc(alignment, buffer_.bytes)));
  if (!buffer_.data) {
    fail(WEFTLT_STATUS_ALLOC_FAILED, "out of memory for ", bytes, " bytes of scratch");
  }
  if (alignment == kHugePageBytes) madvise(data(), buffer_.bytes, MADV_HUGEPAGE);
}

Scratch::~Scratch() {
  if (Buffer* kept = threadBuffer()) *kept = std::move(buffer_);
}

}  // namespace weftlt::cpu
