#include "api/composed_epilogue.h"

#include "api/batches.h"
#include "api/expression.h"
#include "api/matmul_types.h"
#include "api/names.h"
#include "api/operand.h"
#include "api/problem_check.h"

namespace weftlt::api {
namespace {

constexpr int kAuxBit = WEFTLT_EPILOGUE_RELU_AUX - WEFTLT_EPILOGUE_RELU;
constexpr int kAuxSlot = 0;
constexpr int kAmaxSlot = 1;
constexpr int kScaleSlot = 2;
constexpr Index kMaskAlignment = 128;  // bits

int activationOf(const MatmulDesc& desc) {
  return desc.epilogue & ~(kAuxBit | WEFTLT_EPILOGUE_BIAS);
}

bool hasAux(const MatmulDesc& desc) { return (desc.epilogue & kAuxBit) != 0; }

Expression::Node addActivation(const MatmulDesc& desc, Expression& graph) {
  const auto gated = [&](weftLtElementwiseOp_t op) {
    return graph.operate(op, {graph.load(kGateSlot), graph.load(kUpSlot)});
  };
  const int activation = activationOf(desc);
  if (activation == WEFTLT_EPILOGUE_SWIGLU) return gated(WEFTLT_ELEMENTWISE_SWIGLU);
  if (activation == WEFTLT_EPILOGUE_GEGLU) return gated(WEFTLT_ELEMENTWISE_GEGLU);
  if (activation == WEFTLT_EPILOGUE_REGLU) return gated(WEFTLT_ELEMENTWISE_REGLU);

  auto z = graph.load(kAccumulatorSlot);
  if (hasAux(desc))
    z = graph.emit(activation == WEFTLT_EPILOGUE_RELU ? Action::storeMask : Action::store, z,
                   kAuxSlot);
  switch (activation) {
    case WEFTLT_EPILOGUE_RELU: return graph.operate(WEFTLT_ELEMENTWISE_RELU, {z});
    case WEFTLT_EPILOGUE_GELU: return graph.operate(WEFTLT_ELEMENTWISE_GELU, {z});
    case WEFTLT_EPILOGUE_SWISH_EXT: return graph.operate(WEFTLT_ELEMENTWISE_SILU, {z});
    case WEFTLT_EPILOGUE_CLAMP_EXT:
      return graph.operate(WEFTLT_ELEMENTWISE_CLAMP, {z, graph.constant(desc.activationArg0),
                                                      graph.constant(desc.activationArg1)});
    default: return z;
  }
}

/// A named epilogue that has more to do than to activate and store.
Program namedProgram(const MatmulDesc& desc) {
  Expression graph;
  auto value = addActivation(desc, graph);
  if (desc.amaxD != nullptr) value = graph.emit(Action::amax, value, kAmaxSlot);
  if (desc.scaleD != nullptr)
    graph.operate(WEFTLT_ELEMENTWISE_MUL, {value, graph.load(kScaleSlot)});
  return graph.compile();
}

Tensor floatAt(const void* data, const char* name) {
  return tensorOf(scalarAt(data, WEFTLT_R_32F, name), 1, name);
}

/// ReLU's mask is a matrix of bytes here.
Tensor auxTensor(const MatmulDesc& desc, const Problem& problem) {
  const DataType type = desc.auxType < 0 ? problem.d.type : static_cast<DataType>(desc.auxType);
  Layout layout = layoutOfRows(problem, type, desc.auxBatchStride);
  layout.batchCount = static_cast<std::int32_t>(tokenBatches(problem));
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
    requireStorable(problem, layout.type, "the AUX matrix");
  }
  const Operand operand(layout, "the AUX matrix");
  requireDistinctBatches(operand);
  Tensor aux = tensorOf(operand.matrix(), layout.batchCount,
                        "the AUX matrix (WEFTLT_MATMUL_DESC_EPILOGUE_AUX_POINTER)");
  attach(aux, desc.aux);
  return aux;
}

}  // namespace

bool isComposed(const MatmulDesc& desc) {
  return desc.expression != nullptr || hasAux(desc) || desc.amaxD != nullptr ||
         desc.scaleD != nullptr;
}

void describeComposed(const MatmulDesc& desc, Problem& problem, ComposedEpilogue& composed) {
  if (problem.d.type == WEFTLT_R_32I) {
    fail(WEFTLT_STATUS_NOT_SUPPORTED,
         "D is WEFTLT_R_32I, which takes no expression, AUX, scale or amax");
  }
  problem.composed = &composed;
  if (desc.expression == nullptr) {
    composed.program = namedProgram(desc);
    return;
  }
  require(desc.epilogue == WEFTLT_EPILOGUE_DEFAULT || desc.epilogue == WEFTLT_EPILOGUE_BIAS,
          "the epilogue is ", nameOf(kEpilogues, desc.epilogue),
          "; with an expression it must be WEFTLT_EPILOGUE_DEFAULT or WEFTLT_EPILOGUE_BIAS");
  require(desc.amaxD == nullptr && desc.scaleD == nullptr,
          "D's scale or amax is set beside an expression; make it a node of the expression");
  composed.program = expressionOf(desc.expression, "WEFTLT_MATMUL_DESC_EPILOGUE_EXPR").compile();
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
    if (hasAux(desc)) tensors[kAuxSlot] = auxTensor(desc, problem);
    if (desc.amaxD != nullptr) tensors[kAmaxSlot] = floatAt(desc.amaxD, "D's amax");
    if (desc.scaleD != nullptr) tensors[kScaleSlot] = floatAt(desc.scaleD, "D's scale");
  }
  if (program.loads(kCSlot)) tensors[kCSlot] = tensorOf(c, tokenBatches(problem), "C");
  tensors[kOutputSlot] = tensorOf(problem.d, tokenBatches(problem), "D");

  const Box& box = tensors[kOutputSlot].box;
  for (int slot = 0; slot < kSlotCount; ++slot) {
    const Tensor& tensor = tensors[slot];
    const bool isMask = tensor.view.type == WEFTLT_R_8U && desc.expression == nullptr;
    if (tensor.view.data == nullptr && tensor.box.rank == 0) continue;
    if (!isMask) requireStorable(problem, tensor.view.type, "an operand of the epilogue");
    const Strided view = isMask ? tensor.view : broadcast(tensor, box);
    composed.operands[slot] = {
        view.data, view.type, {view.strides[0], view.strides[1], view.strides[2]}};

    if (program.loads(slot) || slot == kOutputSlot) continue;
    for (const auto& [input, name] : {std::pair{&problem.weight, "A"},
                                      {&problem.tokens, "B"},
                                      {&problem.c, "C"},
                                      {&problem.bias, "the bias"},
                                      {&problem.factors[kRowAlpha], "alpha"},
                                      {&problem.factors[kWeightScale], "A's scales"},
                                      {&problem.factors[kTokenScale], "B's scales"},
                                      {&problem.d, "D"}}) {
      requireApart(tensor, tensorOf(*input, problem.batches, name));
    }
  }
  checkRoles(program, tensors, problem.d.type == WEFTLT_R_64F);
  for (const auto& [slot, matrix] : {std::pair{kCSlot, &c}, {kOutputSlot, &problem.d}}) {
    if (matrix->indirect)
      composed.operands[slot] = {
          matrix->data, matrix->type, {matrix->innerStride, matrix->outerStride, 0}, true};
  }
}

}  // namespace weftlt::api
