// All that an instruction set has besides its microkernels.
#pragma once

#include "core/elementwise.h"
#include "cpu/dispatch/direct_task.h"
#include "cpu/dispatch/microkernel.h"

namespace weftlt::cpu {

struct IsaUnit {
  /// Converts `count` contiguous elements of any type but a 4-bit one to an arithmetic type.
  void (*convert)(const std::byte* source, DataType sourceType, std::byte* target,
                  DataType targetType, Index count);
  /// Turns `count` floats, a multiple of 32, into integer codes. It rounds them under a new scale
  /// if `rounds`; if not, they are whole already.
  TokenRun (*encode)(const float* values, Index count, bool rounds, TokenCoding coding,
                     std::byte* codes);
  /// Runs the epilogue, and stores to D. It may read a panel past the last sum.
  void (*finish)(const Problem&, const FinishedSums&);
  /// Runs the program on `count` contiguous elements of each slot's array. A sole step can
  /// stream its output past the cache.
  void (*evaluate)(const Elementwise& work, std::byte* const* arrays, Index count, bool streams);
  void (*multiplyDirectly)(const DirectTask&);
};

const IsaUnit& isaUnit(Isa isa);

}  // namespace weftlt::cpu
