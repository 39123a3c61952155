// Building expressions, and binding them to tensors.
#include "api/expression.h"

#include <algorithm>

#include "api/registry.h"

using namespace weftlt;
using namespace weftlt::api;

namespace {

constinit Registry<Expression, weftLtExpression> expressions;

int operandSlot(int operand) {
  require(operand >= 0 && operand < WEFTLT_MAX_EXPR_OPERANDS, "operand is ", operand,
          "; it must be from 0 to ", WEFTLT_MAX_EXPR_OPERANDS - 1);
  return operand;
}

template <class Add>
weftLtStatus_t addNode(const char* function, weftLtExpr_t expr, weftLtNode_t* node,
                       const Add& add) {
  return guarded(function, [&] {
    weftLtNode_t& result = nonNull(node, "node");
    result = add(expressionOf(expr, "expr"));
  });
}

}  // namespace

Expression& api::expressionOf(weftLtExpr_t expr, const char* name) {
  require(expr != nullptr, name, " is NULL");
  Expression* expression = expressions.find(expr);
  require(expression != nullptr, name, " is ", expr,
          ", which does not come from weftLtExprCreate, or has been destroyed");
  return *expression;
}

void api::bindOperands(const Program& program, int count, const weftLtTensor_t* operands,
                       const char* name, Tensor (&tensors)[kSlotCount]) {
  for (int slot = 0; slot < WEFTLT_MAX_EXPR_OPERANDS; ++slot) {
    if (!program.loads(slot) && !program.stores(slot) && !program.reduces(slot)) continue;
    require(slot < count, "the expression uses ", Label(name, slot), ", but only ",
            std::max(count, 0), " are given for it");
    require(operands != nullptr, name, " is NULL");
    tensors[slot] = readTensor(operands[slot].desc, {name, slot});
    attach(tensors[slot], operands[slot].data);
  }
}

Elementwise api::planElementwise(const Program& program, const Tensor (&tensors)[kSlotCount],
                                 bool copiesBits) {
  Elementwise work;
  work.program = program;
  work.box = tensors[kOutputSlot].box;
  work.copiesBits = copiesBits;
  for (int slot = 0; slot < kSlotCount; ++slot) {
    if (!copiesBits) requireArithmetic(tensors[slot]);
    if (!program.reduces(slot)) work.inDouble |= tensors[slot].view.type == WEFTLT_R_64F;
    work.tensors[slot] = broadcast(tensors[slot], work.box);
  }
  if (work.box.volume() == 0) return work;
  checkRoles(program, tensors, work.inDouble);
  simplify(work);
  return work;
}

weftLtStatus_t weftLtExprCreate(weftLtExpr_t* expr) {
  return guarded(__func__, [&] {
    weftLtExpr_t& result = nonNull(expr, "expr");
    result = expressions.add(std::make_unique<Expression>());
  });
}

weftLtStatus_t weftLtExprDestroy(weftLtExpr_t expr) {
  return guarded(__func__, [&] {
    if (expr != nullptr) expressionOf(expr, "expr");
    expressions.remove(expr);
  });
}

weftLtStatus_t weftLtExprAddInput(weftLtExpr_t expr, int operand, weftLtNode_t* node) {
  return addNode(__func__, expr, node,
                 [&](Expression& graph) { return graph.load(operandSlot(operand)); });
}

weftLtStatus_t weftLtExprAddConstant(weftLtExpr_t expr, double value, weftLtNode_t* node) {
  return addNode(__func__, expr, node, [&](Expression& graph) { return graph.constant(value); });
}

weftLtStatus_t weftLtExprAddMatmulValue(weftLtExpr_t expr, weftLtMatmulValue_t value,
                                        weftLtNode_t* node) {
  return addNode(__func__, expr, node, [&](Expression& graph) {
    require(value >= WEFTLT_MATMUL_VALUE_ACCUMULATOR && value <= WEFTLT_MATMUL_VALUE_C, "value is ",
            value, ", which is no weftLtMatmulValue_t");
    return graph.load(kAccumulatorSlot + value);
  });
}

weftLtStatus_t weftLtExprAddOp(weftLtExpr_t expr, weftLtElementwiseOp_t op, int argumentCount,
                               const weftLtNode_t arguments[], weftLtNode_t* node) {
  return addNode(__func__, expr, node, [&](Expression& graph) {
    require(argumentCount >= 0, "argumentCount is ", argumentCount);
    return graph.operate(op, std::span(&nonNull(arguments, "arguments"), argumentCount));
  });
}

weftLtStatus_t weftLtExprAddStore(weftLtExpr_t expr, weftLtNode_t source, int operand,
                                  weftLtNode_t* node) {
  return addNode(__func__, expr, node, [&](Expression& graph) {
    return graph.emit(Action::store, source, operandSlot(operand));
  });
}

weftLtStatus_t weftLtExprAddAmax(weftLtExpr_t expr, weftLtNode_t source, int operand,
                                 weftLtNode_t* node) {
  return addNode(__func__, expr, node, [&](Expression& graph) {
    return graph.emit(Action::amax, source, operandSlot(operand));
  });
}
