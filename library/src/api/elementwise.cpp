#include <array>

#include "api/expression.h"
#include "api/handle.h"
#include "plan/devices.h"

using namespace weftlt;
using namespace weftlt::api;

namespace {

void run(const Context& context, const Expression& expression, int count,
         const weftLtTensor_t* operands, const char* name, weftLtTensorDesc_t outputDesc,
         void* output, weftLtStream_t stream) {
  const Program program = expression.compile();
  int matmulValues = 0;
  for (int slot = kAccumulatorSlot; slot < kOutputSlot; ++slot)
    matmulValues += expression.names(slot) ? 1 : 0;
  require(count >= matmulValues, "the expression takes ", matmulValues, " matmul values from ",
          name, ", but there are ", count);
  int next = count - matmulValues;

  Tensor tensors[kSlotCount];
  bindOperands(program, next, operands, name, tensors);
  for (int slot = kAccumulatorSlot; slot < kOutputSlot; ++slot) {
    if (!expression.names(slot)) continue;
    if (!program.loads(slot)) {
      ++next;
      continue;
    }
    const weftLtTensor_t& operand = (&nonNull(operands, name))[next];
    tensors[slot] = readTensor(operand.desc, {name, next++});
    attach(tensors[slot], operand.data);
  }
  tensors[kOutputSlot] = readTensor(outputDesc, "output");
  attach(tensors[kOutputSlot], output);
  plan::run(context, planElementwise(program, tensors), stream);
}

}  // namespace

const char* weftLtGetElementwiseOpName(weftLtElementwiseOp_t op) { return nameOf(op); }

weftLtStatus_t weftLtElementwise(weftLtHandle_t handle, weftLtElementwiseOp_t op, int inputCount,
                                 const weftLtTensor_t inputs[], weftLtTensorDesc_t outputDesc,
                                 void* output, weftLtStream_t stream) {
  return guarded(__func__, [&] {
    const Context& context = contextOf(handle);
    require(inputCount >= 1 && inputCount <= kMostArguments, "inputCount is ", inputCount,
            "; an operation takes 1 to ", kMostArguments, ", and weftLtElementwiseExpr takes more");
    Expression expression;
    std::array<Expression::Node, kMostArguments> leaves{};
    for (int i = 0; i < inputCount; ++i) leaves[i] = expression.load(i);
    expression.operate(op, std::span(leaves).first(inputCount));
    run(context, expression, inputCount, inputs, "inputs", outputDesc, output, stream);
  });
}

weftLtStatus_t weftLtElementwiseExpr(weftLtHandle_t handle, weftLtExpr_t expr, int operandCount,
                                     const weftLtTensor_t operands[], weftLtTensorDesc_t outputDesc,
                                     void* output, weftLtStream_t stream) {
  return guarded(__func__, [&] {
    const Context& context = contextOf(handle);
    run(context, expressionOf(expr, "expr"), operandCount, operands, "operands", outputDesc, output,
        stream);
  });
}
