// Makes a parallel-for of threads that the caller is running already.
//
// Each of them calls run() once for each turn. The first to arrive leads: it does the turn's work,
// and the others take the tasks that it posts. The leader takes what nobody else has, so no thread
// waits for one that has not arrived.
#pragma once

#include <weftlt/weftlt.h>

#include <atomic>
#include <cstdint>
#include <vector>

#include "core/machine.h"

namespace weftlt {

class Team {
 public:
  explicit Team(int threads) : members_(threads) {}

  int threads() const { return static_cast<int>(members_.size()); }

  /// Returns when the turn is over. Only the leader calls `work`, and so only it can throw.
  template <class Work>
  void run(int thread, const Work& work) {
    if (!arrive(thread)) return;
    const Ending ending{*this};
    work();
  }

  /// A weftLtParallelFor_t for the leader, with at most a task for each thread.
  static void parallelFor(void* team, int count, weftLtTask_t task, void* taskData);

 private:
  enum State : std::uint8_t { kIdle, kPosted, kRunning };

  /// A thread's place, and that of the task with its number.
  struct alignas(kCacheLineBytes) Member {
    std::atomic<State> state = kIdle;
    std::uint64_t turns = 0;
    weftLtTask_t task = nullptr;
    void* taskData = nullptr;
  };

  struct Ending {
    Team& team;
    ~Ending() { team.ended_.fetch_add(1, std::memory_order_release); }
  };

  /// True for the leader. The others return when the turn is over.
  bool arrive(int thread);
  void take(int index);

  std::vector<Member> members_;
  int leader_ = 0;
  alignas(kCacheLineBytes) std::atomic<std::uint64_t> begun_ = 0;
  std::atomic<std::uint64_t> ended_ = 0;
};

}  // namespace weftlt
