#include "tests/allocation_count.h"

#include <malloc.h>

#include <atomic>
#include <cstdlib>
#include <new>

namespace {

std::atomic<std::size_t> count = 0;
std::atomic<int> untilFailure = -1;

bool mayAllocate() {
  ++count;
  if (untilFailure < 0) return true;
  return untilFailure-- > 0;
}

}  // namespace

std::size_t weftlt::test::allocationCount() { return count; }

void weftlt::test::failAllocationAfter(int successes) { untilFailure = successes; }

void* operator new(std::size_t size) {
  void* memory = mayAllocate() ? std::malloc(size > 0 ? size : 1) : nullptr;
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

extern "C" void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return mayAllocate() ? memalign(alignment, size) : nullptr;
}
