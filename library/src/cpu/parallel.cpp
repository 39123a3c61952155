#include "cpu/parallel.h"

#include <algorithm>
#include <array>
#include <atomic>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "core/thread_pool.h"
#include "cpu/machine.h"

namespace weftlt::cpu {
namespace {

/// Rounds to nearest and keeps subnormals while it lives. Threads differ in these settings, and
/// the bits of a result must not depend on which thread computed it.
class DefaultFloatMode {
 public:
#ifdef __x86_64__
  DefaultFloatMode() {
    if (differs()) _mm_setcsr(kDefault);
  }
  ~DefaultFloatMode() {
    if (differs()) _mm_setcsr(saved_);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
  static constexpr unsigned kDefault = _MM_MASK_MASK;
  bool differs() const { return (saved_ & ~unsigned{_MM_EXCEPT_MASK}) != kDefault; }
  unsigned saved_ = _mm_getcsr();
#endif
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
  [[maybe_unused]] const DefaultFloatMode floatMode;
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
    [[maybe_unused]] const DefaultFloatMode floatMode;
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
