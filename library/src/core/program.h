// An expression, compiled to steps on a few registers, and the one interpreter that every back end
// runs it with.
#pragma once

#include <cstdint>

#include "numeric/operation.h"

namespace weftlt {

inline constexpr int kRegisters = 16;

// The tensors of a program are numbered: the caller's operands, the values of a matmul in the order
// of weftLtMatmulValue_t, and the output.
inline constexpr int kAccumulatorSlot = WEFTLT_MAX_EXPR_OPERANDS;
inline constexpr int kGateSlot = kAccumulatorSlot + WEFTLT_MATMUL_VALUE_GATE;
inline constexpr int kUpSlot = kAccumulatorSlot + WEFTLT_MATMUL_VALUE_UP;
inline constexpr int kCSlot = kAccumulatorSlot + WEFTLT_MATMUL_VALUE_C;
inline constexpr int kOutputSlot = kCSlot + 1;
inline constexpr int kSlotCount = kOutputSlot + 1;

enum class Action : std::uint8_t {
  load,
  constant,
  operate,
  store,
  amax,
  storeMask,  // one bit for each element: whether it is above zero
};

struct Step {
  Action action = Action::constant;
  std::uint8_t detail = 0;  // the slot, or the weftLtElementwiseOp_t
  std::uint8_t target = 0;
  std::uint8_t arguments[kMostArguments] = {};
  double constant = 0;
};

struct Program {
  int size = 0;
  Step steps[WEFTLT_MAX_EXPR_NODES + 1];
  /// The slots that each kind of step touches, one bit each.
  std::uint32_t loaded = 0;
  std::uint32_t stored = 0;
  std::uint32_t reduced = 0;

  WEFTLT_INLINE bool loads(int slot) const { return (loaded >> slot & 1) != 0; }
  WEFTLT_INLINE bool stores(int slot) const { return (stored >> slot & 1) != 0; }
  WEFTLT_INLINE bool reduces(int slot) const { return (reduced >> slot & 1) != 0; }
};

/// Runs the program on `count` values, at most kWidth, of type V. `io` moves a register's values to
/// and from the slots. The more values, the less the choice of each step costs.
template <class Math, class V, int kWidth, class Io>
WEFTLT_INLINE void interpret(const Program& program, int count, const Io& io) {
  V registers[kRegisters][kWidth];
  for (int index = 0; index < program.size; ++index) {
    const Step& step = program.steps[index];
    V* target = registers[step.target];
    const V* a = registers[step.arguments[0]];
    const V* b = registers[step.arguments[1]];
    const V* c = registers[step.arguments[2]];
    switch (step.action) {
      case Action::load: io.load(step.detail, target); break;
      case Action::store: io.store(step.detail, a); break;
      case Action::amax: io.amax(step.detail, a); break;
      case Action::storeMask: io.storeMask(step.detail, a); break;
      case Action::constant:
        for (int i = 0; i < count; ++i)
          target[i] = static_cast<typename Math::Real>(step.constant) - V{};
        break;
      case Action::operate:
        visitOperation(static_cast<weftLtElementwiseOp_t>(step.detail), [&](auto functor) {
          for (int i = 0; i < count; ++i)
            target[i] = decltype(functor)::template apply<Math>(a[i], b[i], c[i]);
        });
    }
  }
}

}  // namespace weftlt
