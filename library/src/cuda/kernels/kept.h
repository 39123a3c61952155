// Ways to keep values in registers, against the compiler's judgement.
#pragma once

#include <cstdint>

#include "cuda/kernels/hardware.h"

namespace weftlt::cuda {

/// The compiler can neither work out again what has been through a shuffle, as it does in each turn
/// of a loop with what follows from the thread's index, nor move it out of a loop. Whole warps call
/// it.
template <class T>
WEFTLT_DEVICE T kept(T value) {
  return shuffle(value, laneIndex());
}

/// Keeps a value in its branch. The compiler would merge branches that differ only in which element
/// of an array they take, and so move that array from registers to memory.
WEFTLT_DEVICE float inBranch(float value) {
#ifndef WEFTLT_EMULATED
  asm volatile("" : "+f"(value));
#endif
  return value;
}

/// A place in shared memory.
template <class T>
class KeptPlace {
 public:
  WEFTLT_DEVICE explicit KeptPlace(const T& object) : address_(kept(sharedAddress(&object))) {}

  /// What lies so many bytes further on.
  WEFTLT_DEVICE T& operator[](std::uint32_t bytes) const {
    return *reinterpret_cast<T*>(sharedPointer(address_ + bytes));
  }

 private:
  std::uint32_t address_;
};

}  // namespace weftlt::cuda
