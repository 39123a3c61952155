#include "core/team.h"

#include "core/spin.h"

namespace weftlt {

bool Team::arrive(int thread) {
  const std::uint64_t turn = ++members_[thread].turns;
  if (std::uint64_t last = turn - 1; begun_.compare_exchange_strong(last, turn)) {
    leader_ = thread;
    return true;
  }
  const auto helpOrEnd = [&] {
    take(thread);
    return ended_.load(std::memory_order_acquire) >= turn;
  };
  while (!spinBriefly(helpOrEnd)) {
  }
  return false;
}

/// Runs a task, if it is posted and nobody has it.
void Team::take(int index) {
  Member& member = members_[index];
  State posted = kPosted;
  if (member.state.load(std::memory_order_relaxed) != kPosted ||
      !member.state.compare_exchange_strong(posted, kRunning, std::memory_order_acquire))
    return;
  member.task(member.taskData, index);
  member.state.store(kIdle, std::memory_order_release);
}

void Team::parallelFor(void* team, int count, weftLtTask_t task, void* taskData) {
  Team& self = *static_cast<Team*>(team);
  for (int index = 0; index < count; ++index) {
    Member& member = self.members_[index];
    member.task = task;
    member.taskData = taskData;
    member.state.store(kPosted, std::memory_order_release);
  }
  // Its own first, so that each thread has the same share of the weight in every turn.
  for (int i = 0; i < count; ++i) self.take((self.leader_ + i) % count);
  for (int index = 0; index < count; ++index) {
    const auto& state = self.members_[index].state;
    while (!spinBriefly([&] { return state.load(std::memory_order_acquire) == kIdle; })) {
    }
  }
}

}  // namespace weftlt
