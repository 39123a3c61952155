#include "cpu/threads/parallel.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "core/machine.h"
#include "core/thread_pool.h"

namespace weftlt::cpu {
namespace {

// The register with the rounding and flush modes, its default, and those of its bits that are
// modes.
#ifdef __x86_64__
constexpr unsigned kDefaultMode = _MM_MASK_MASK;
constexpr unsigned kModeBits = ~unsigned{_MM_EXCEPT_MASK};
unsigned floatMode() { return _mm_getcsr(); }
void setFloatMode(unsigned mode) { _mm_setcsr(mode); }
#else
constexpr unsigned kDefaultMode = 0;
constexpr unsigned kModeBits = ~0U;
#ifdef __aarch64__
unsigned floatMode() {
  std::uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void setFloatMode(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
unsigned floatMode() { return kDefaultMode; }
void setFloatMode(unsigned /*mode*/) {}
#endif
#endif

/// Rounds to nearest and keeps subnormals while it lives. Threads differ in these settings, and
/// the bits of a result must not depend on which thread computed it.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    if (differs()) setFloatMode(kDefaultMode);
  }
  ~DefaultFloatMode() {
    if (differs()) setFloatMode(saved_);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
  bool differs() const { return (saved_ & kModeBits) != kDefaultMode; }
  unsigned saved_ = floatMode();
};

struct alignas(kCacheLineBytes) Share {
  Index next;
  Index end;
};

/// The shares live on the stack. Beyond this many workers, several begin on one share.
constexpr int kMaxShares = 256;

struct Job {
  ItemFunction function;
  const void* data;
  Share* shares;
  int shareCount;
};

void work(void* jobData, int worker) {
  const Job job = *static_cast<const Job*>(jobData);
  const DefaultFloatMode mode;
  for (int visited = 0; visited < job.shareCount; ++visited) {
    Share& share = job.shares[(worker + visited) % job.shareCount];
    const std::atomic_ref next(share.next);
    while (next.load(std::memory_order_relaxed) < share.end) {
      const Index item = next.fetch_add(1, std::memory_order_relaxed);
      if (item < share.end) job.function(job.data, worker, item);
    }
  }
}

}  // namespace

int workersFor(const Context& context, double work, double workPerWorker) {
  const int threads = context.threads.load(std::memory_order_relaxed);
  return static_cast<int>(std::clamp<double>(work / workPerWorker, 1, threads));
}

void forEachItem(const Context& context, int workers, Index items, ItemFunction function,
                 const void* data) {
  if (workers == 1 || items <= 1) {
    const DefaultFloatMode mode;
    for (Index item = 0; item < items; ++item) function(data, 0, item);
    return;
  }

  workers = static_cast<int>(lesser(workers, items));
  std::array<Share, kMaxShares> shares;
  Job job{function, data, shares.data(), std::min(workers, kMaxShares)};
  for (int i = 0; i < job.shareCount; ++i) {
    const Range range = share(i, job.shareCount, items);
    shares[i] = {range.begin, range.end};
  }
  if (context.parallelFor != nullptr) {
    context.parallelFor(context.parallelForData, workers, work, &job);
  } else {
    runOnPool(workers, work, &job);
  }
}

}  // namespace weftlt::cpu
