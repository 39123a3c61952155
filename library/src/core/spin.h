// Waiting for another thread without sleeping.
#pragma once

#include <thread>

namespace weftlt {

/// Polls for a few microseconds at most, and returns whether the condition came true.
template <class Condition>
bool spinBriefly(const Condition& condition) {
  for (int poll = 0; poll < 64; ++poll) {
    if (condition()) return true;
#ifdef __x86_64__
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }
  std::this_thread::yield();  // with more threads than cores, the awaited one may need this core
  return false;
}

}  // namespace weftlt
