#include "api/composed_epilogue.h"

#include "api/expression.h"
#include "api/names.h"
#include "api/operand.h"
#include "api/problem_check.h"

namespace weftlt::api {
namespace {

constexpr int kAuxBit = WEFTLT_EPILOGUE_RELU_AUX - WEFTLT_EPILOGUE_RELU;
constexpr int kAuxSlot = 0;
constexpr Index kMaskAlignment = 128;  // bits

int activationOf(const MatmulDesc& desc) {
  return desc.epilogue & ~(kAuxBit | WEFTLT_EPILOGUE_BIAS);
}

Program auxProgram(const MatmulDesc& desc) {
  Expression graph;
  const bool relu = activationOf(desc) == WEFTLT_EPILOGUE_RELU;
  const auto z =
      graph.emit(relu ? Action::storeMask : Action::store, graph.load(kAccumulatorSlot), kAuxSlot);
  if (activationOf(desc) == WEFTLT_EPILOGUE_CLAMP_EXT) {
    graph.operate(WEFTLT_ELEMENTWISE_CLAMP,
                  {z, graph.constant(desc.activationArg0), graph.constant(desc.activationArg1)});
  } else {
    graph.operate(relu ? WEFTLT_ELEMENTWISE_RELU : WEFTLT_ELEMENTWISE_GELU, {z});
  }
  return graph.compile();
}

/// ReLU's mask is a matrix of bytes here.
Tensor auxTensor(const MatmulDesc& desc, const Problem& problem) {
  Layout layout = layoutOfRows(problem, desc.auxType, desc.auxBatchStride);
  layout.cols = problem.n();
  layout.ld = desc.auxLd;
  if (activationOf(desc) == WEFTLT_EPILOGUE_RELU) {
    require(
        desc.auxLd >= problem.m() && desc.auxLd % kMaskAlignment == 0 &&
            desc.auxBatchStride % kMaskAlignment == 0,
        "the AUX ld is ", desc.auxLd, " and its batch stride ", desc.auxBatchStride,
        "; for ReLU's mask they count bits, and must be multiples of 128, with the ld at least M");
    require(reinterpret_cast<std::uintptr_t>(desc.aux) % 4 == 0, "ReLU's mask is at ", desc.aux,
            "; it needs an alignment of 4 bytes");
    layout.type = WEFTLT_R_8U;
    layout.rows = ceilDiv(problem.m(), 8);
    layout.ld /= 8;
    layout.batchStride /= 8;
  } else {
    requireComputable(desc, layout.type, "the AUX matrix");
  }
  const Operand operand(layout, "the AUX matrix");
  requireDistinctBatches(operand);
  Tensor aux = tensorOf(operand.matrix(), problem.batches,
                        "the AUX matrix (WEFTLT_MATMUL_DESC_EPILOGUE_AUX_POINTER)");
  attach(aux, desc.aux);
  return aux;
}

}  // namespace

bool isComposed(const MatmulDesc& desc) {
  return desc.expression != nullptr || (desc.epilogue & kAuxBit) != 0;
}

void describeComposed(const MatmulDesc& desc, Problem& problem, ComposedEpilogue& composed) {
  problem.composed = &composed;
  if (desc.expression == nullptr) {
    composed.program = auxProgram(desc);
    return;
  }
  require(desc.epilogue == WEFTLT_EPILOGUE_DEFAULT || desc.epilogue == WEFTLT_EPILOGUE_BIAS,
          "the epilogue is ", nameOf(kEpilogues, desc.epilogue),
          "; with an expression it must be WEFTLT_EPILOGUE_DEFAULT or WEFTLT_EPILOGUE_BIAS");
  composed.program = desc.expression->compile();
  if (composed.program.loads(kGateSlot) || composed.program.loads(kUpSlot))
    problem.gate = gateOf(desc);
}

void bindComposed(const MatmulDesc& desc, const Problem& problem, const Matrix& c,
                  ComposedEpilogue& composed) {
  const Program& program = composed.program;
  Tensor tensors[kSlotCount];
  if (desc.expression != nullptr) {
    bindOperands(program, desc.operandCount, desc.operands, "the epilogue's operands", tensors);
  } else {
    tensors[kAuxSlot] = auxTensor(desc, problem);
  }
  if (program.loads(kCSlot)) tensors[kCSlot] = tensorOf(c, problem.batches, "C");
  tensors[kOutputSlot] = tensorOf(problem.d, problem.batches, "D");

  const Box& box = tensors[kOutputSlot].box;
  for (int slot = 0; slot < kSlotCount; ++slot) {
    const Tensor& tensor = tensors[slot];
    const bool isMask = tensor.view.type == WEFTLT_R_8U && desc.expression == nullptr;
    if (tensor.view.data == nullptr && tensor.box.rank == 0) continue;
    if (!isMask) requireComputable(desc, tensor.view.type, "an operand of the epilogue");
    const Strided view = isMask ? tensor.view : broadcast(tensor, box);
    composed.operands[slot] = {
        view.data, view.type, {view.strides[0], view.strides[1], view.strides[2]}};

    if (program.loads(slot) || slot == kOutputSlot) continue;
    for (const auto& [input, name] : {std::pair{&problem.weight, "A"},
                                      {&problem.tokens, "B"},
                                      {&problem.c, "C"},
                                      {&problem.bias, "the bias"},
                                      {&problem.rowAlpha, "alpha"},
                                      {&problem.d, "D"}}) {
      requireApart(tensor, tensorOf(*input, problem.batches, name));
    }
  }
  checkRoles(program, tensors, problem.d.type == WEFTLT_R_64F);
}

}  // namespace weftlt::api
