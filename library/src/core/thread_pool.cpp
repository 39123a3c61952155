#include "core/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <exception>
#include <thread>

#include "core/context.h"
#include "core/cores.h"
#include "core/spin.h"

namespace weftlt {
namespace {

// Long enough to bridge the gap between a model's matmuls, where a wake-up would cost about 50 us.
constexpr std::chrono::microseconds kSpinTime{200};

/// Polls for kSpinTime at most, and returns whether the condition came true.
template <class Condition>
bool spinUntil(const Condition& condition) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    if (spinBriefly(condition)) return true;
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

/// In a virtual machine Linux often wakes a thread on its waker's core while others idle, and
/// leaves the two there for seconds. This moves the calling thread off, without pinning it.
void leaveCore(int core, int threads) {
  cpu_set_t allowed;
  if (core < 0 || sched_getcpu() != core) return;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) < threads) return;
  cpu_set_t others = allowed;
  CPU_CLR(core, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0)
    sched_setaffinity(0, sizeof allowed, &allowed);
}

/// One thread and its mailbox. It lives as long as the process.
class alignas(128) Worker {
 public:
  explicit Worker(int index) : index_(index) {
    // The thread would otherwise inherit the affinity of a caller that is bound to one core.
    std::thread([this, cores = allowedCores()] {
      sched_setaffinity(0, sizeof cores, &cores);
      serve();
    }).detach();
  }

  void post(weftLtTask_t task, void* taskData, int callerCore) {
    callerCore_.store(callerCore, std::memory_order_relaxed);
    task_ = task;
    taskData_ = taskData;
    enter(kPosted);
  }

  /// Takes the task back if the thread has not started it, which beats waiting for a wake-up.
  bool retract() { return leavePosted(kIdle); }

  void join() {
    if (!spinUntil([this] { return state_ != kRunning; })) state_.wait(kRunning);
  }

 private:
  static constexpr int kIdle = 0;
  static constexpr int kPosted = 1;
  static constexpr int kRunning = 2;

  void enter(int state) {
    state_ = state;
    state_.notify_all();
  }

  bool leavePosted(int state) {
    int expected = kPosted;
    return state_.compare_exchange_strong(expected, state);
  }

  [[noreturn]] void serve() {
    // The application's signals are for the application's threads.
    sigset_t signals;
    sigfillset(&signals);
    for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGPROF}) sigdelset(&signals, fault);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    pthread_setname_np(pthread_self(), "weftlt");

    while (true) {
      if (!spinUntil([this] { return state_ == kPosted; })) state_.wait(kIdle);
      leaveCore(callerCore_.load(std::memory_order_relaxed), index_ + 1);
      if (!leavePosted(kRunning)) continue;
      task_(taskData_, index_);
      enter(kIdle);
    }
  }

  std::atomic<int> state_ = kIdle;
  std::atomic<int> callerCore_ = -1;
  int index_;
  weftLtTask_t task_ = nullptr;
  void* taskData_ = nullptr;
};

/// Worker i runs task i + 1. Whoever sets `busy` owns the rest.
struct Pool {
  std::atomic<bool> busy = false;
  int size = 0;
  std::array<Worker*, kMaxThreads> workers{};
};

constinit Pool pool;

// A forked child has none of the parent's threads.
[[maybe_unused]] const int kForkHandler = pthread_atfork(nullptr, nullptr, [] {
  pool.size = 0;
  pool.busy = false;
});

/// Returns how many of the wanted workers there are.
int growPool(int wanted) {
  try {
    for (; pool.size < wanted; ++pool.size) pool.workers[pool.size] = new Worker(pool.size + 1);
  } catch (const std::exception&) {
    return pool.size;
  }
  return wanted;
}

}  // namespace

void runOnPool(int count, weftLtTask_t task, void* taskData) {
  const bool ownsPool = !pool.busy.exchange(true, std::memory_order_acquire);
  const int helpers = ownsPool ? growPool(count - 1) : 0;

  const int core = sched_getcpu();
  for (int i = 0; i < helpers; ++i) pool.workers[i]->post(task, taskData, core);
  task(taskData, 0);
  for (int i = helpers + 1; i < count; ++i) task(taskData, i);
  for (int i = 0; i < helpers; ++i) {
    if (pool.workers[i]->retract()) task(taskData, i + 1);
  }
  for (int i = 0; i < helpers; ++i) pool.workers[i]->join();

  if (ownsPool) pool.busy.store(false, std::memory_order_release);
}

}  // namespace weftlt
