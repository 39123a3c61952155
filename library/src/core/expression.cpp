#include "core/expression.h"

#include <algorithm>
#include <array>
#include <bit>

#include "core/error.h"

namespace weftlt {
namespace {

int arityOf(weftLtElementwiseOp_t op) {
  int arity = 0;
  visitOperation(op, [&](auto functor) { arity = functor.kArity; });
  return arity;
}

bool makesValue(const Step& step) { return step.action <= Action::operate; }

int argumentCount(const Step& step) {
  if (step.action == Action::operate)
    return arityOf(static_cast<weftLtElementwiseOp_t>(step.detail));
  return makesValue(step) ? 0 : 1;
}

/// Orders nodes depth first, and leaves last, so that a leaf is loaded only when it is needed, and
/// few values are alive at once. In the result, arguments are the indices of steps.
class Scheduler {
 public:
  Scheduler(const Step* nodes, Program& program) : nodes_(nodes), program_(program) {
    stepOf_.fill(-1);
  }

  /// Returns the step that makes the node's value.
  int schedule(int node) {
    if (stepOf_[node] >= 0) return stepOf_[node];
    Step step = nodes_[node];
    const std::span arguments(step.arguments, argumentCount(step));
    for (const int argument : arguments) {
      if (argumentCount(nodes_[argument]) > 0) schedule(argument);
    }
    for (std::uint8_t& argument : arguments) argument = schedule(argument);
    program_.steps[program_.size] = step;
    stepOf_[node] = makesValue(step) ? program_.size : step.arguments[0];
    ++program_.size;
    return stepOf_[node];
  }

 private:
  const Step* nodes_;
  Program& program_;
  std::array<int, WEFTLT_MAX_EXPR_NODES> stepOf_{};
};

void assignRegisters(Program& program) {
  std::array<int, WEFTLT_MAX_EXPR_NODES + 1> lastUse{};
  for (int index = 0; index < program.size; ++index) {
    const Step& step = program.steps[index];
    for (int i = 0; i < argumentCount(step); ++i) lastUse[step.arguments[i]] = index;
  }

  std::uint32_t busy = 0;
  for (int index = 0; index < program.size; ++index) {
    Step& step = program.steps[index];
    const int count = argumentCount(step);
    for (int i = 0; i < count; ++i) {
      const int maker = step.arguments[i];
      step.arguments[i] = program.steps[maker].target;
      if (lastUse[maker] == index) busy &= ~(1U << step.arguments[i]);
    }
    // Missing arguments repeat the first, so that no register is read before it is written.
    std::fill(step.arguments + std::max(count, 1), std::end(step.arguments), step.arguments[0]);
    if (!makesValue(step)) continue;
    step.target = std::countr_one(busy);
    require(step.target < kRegisters, "the expression is too large: it needs more than ",
            kRegisters, " values at once");
    busy |= 1U << step.target;
  }
}

}  // namespace

const char* nameOf(weftLtElementwiseOp_t op) {
  switch (op) {
#define WEFTLT_CASE(id, Functor, name) \
  case id: return name;
    WEFTLT_OPERATIONS(WEFTLT_CASE)
#undef WEFTLT_CASE
  }
  return nullptr;
}

Expression::Node Expression::add(Step step, std::span<const Node> arguments) {
  require(size_ < WEFTLT_MAX_EXPR_NODES, "the expression is too large: the limit is ",
          WEFTLT_MAX_EXPR_NODES, " nodes");
  for (size_t i = 0; i < arguments.size(); ++i) {
    require(arguments[i] >= 0 && arguments[i] < size_, "node ", arguments[i],
            " is not one of the expression's ", size_, " nodes");
    step.arguments[i] = arguments[i];
  }
  nodes_[size_] = step;
  return size_++;
}

Expression::Node Expression::load(int slot) {
  require((written_ >> slot & 1) == 0, "operand ", slot,
          " is written by another node, so it cannot be read");
  const std::uint32_t read = read_ | 1U << slot;
  require((read >> kAccumulatorSlot & 1) == 0 || (read & (1U << kGateSlot | 1U << kUpSlot)) == 0,
          "an expression takes the accumulator whole or as gate and up, but not both");
  const Node node = add({.action = Action::load, .detail = static_cast<std::uint8_t>(slot)}, {});
  read_ = read;
  return node;
}

Expression::Node Expression::constant(double value) {
  return add({.action = Action::constant, .constant = value}, {});
}

Expression::Node Expression::operate(weftLtElementwiseOp_t op, std::span<const Node> arguments) {
  require(nameOf(op) != nullptr, "the operation is ", op, ", which is no weftLtElementwiseOp_t");
  require(std::ssize(arguments) == arityOf(op), nameOf(op), " takes ", arityOf(op),
          " arguments, not ", arguments.size());
  return add({.action = Action::operate, .detail = static_cast<std::uint8_t>(op)}, arguments);
}

Expression::Node Expression::emit(Action action, Node source, int slot) {
  require(((read_ | written_) >> slot & 1) == 0, "operand ", slot,
          " is used by another node, so it cannot be written");
  const Node node =
      add({.action = action, .detail = static_cast<std::uint8_t>(slot)}, std::span(&source, 1));
  written_ |= 1U << slot;
  return node;
}

Program Expression::compile() const {
  require(size_ > 0, "the expression is empty");
  Program program;
  Scheduler scheduler(nodes_, program);
  for (int node = 0; node < size_; ++node) {
    if (!makesValue(nodes_[node])) scheduler.schedule(node);
  }
  const auto result = static_cast<std::uint8_t>(scheduler.schedule(size_ - 1));
  program.steps[program.size++] = {
      .action = Action::store, .detail = kOutputSlot, .arguments = {result}};
  assignRegisters(program);

  for (const Step& step : std::span(program.steps, program.size)) {
    if (step.action == Action::load) program.loaded |= 1U << step.detail;
    if (step.action == Action::store) program.stored |= 1U << step.detail;
    if (step.action == Action::amax) program.reduced |= 1U << step.detail;
  }
  return program;
}

}  // namespace weftlt
