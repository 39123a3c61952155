#pragma once

#include <initializer_list>
#include <span>

#include "core/program.h"

namespace weftlt {

/// Null if there is no such operation.
const char* nameOf(weftLtElementwiseOp_t op);

/// A graph of scalar operations. Each function adds a node and returns it, or throws and adds none.
class Expression {
 public:
  using Node = weftLtNode_t;

  Node load(int slot);
  Node constant(double value);
  Node operate(weftLtElementwiseOp_t op, std::span<const Node> arguments);
  Node operate(weftLtElementwiseOp_t op, std::initializer_list<Node> arguments) {
    return operate(op, std::span(arguments.begin(), arguments.size()));
  }
  /// A store, an amax or a mask.
  Node emit(Action action, Node source, int slot);

  /// The steps that the last node and the emitting ones need, and then the store of the output.
  Program compile() const;

  /// Whether any node reads the slot, even one that the value does not depend on.
  bool names(int slot) const { return (read_ >> slot & 1) != 0; }

 private:
  Node add(Step step, std::span<const Node> arguments);

  int size_ = 0;
  Step nodes_[WEFTLT_MAX_EXPR_NODES];  // their arguments are nodes, not registers
  std::uint32_t read_ = 0;
  std::uint32_t written_ = 0;
};

}  // namespace weftlt
