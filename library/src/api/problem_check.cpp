#include "api/problem_check.h"

#include <cstring>

#include "api/names.h"
#include "numeric/convert.h"

namespace weftlt::api {
namespace {

bool computesInDouble(const MatmulDesc& desc) {
  return desc.computeType == WEFTLT_COMPUTE_64F || desc.computeType == WEFTLT_COMPUTE_64F_PEDANTIC;
}

void checkScaleType(const MatmulDesc& desc) {
  const bool halfAllowed =
      desc.computeType == WEFTLT_COMPUTE_16F || desc.computeType == WEFTLT_COMPUTE_16F_PEDANTIC;
  const DataType usual = computesInDouble(desc) ? WEFTLT_R_64F : WEFTLT_R_32F;
  if (desc.scaleType == usual || (halfAllowed && desc.scaleType == WEFTLT_R_16F)) return;
  fail(WEFTLT_STATUS_NOT_SUPPORTED, "the scale type is ", nameOf(kDataTypes, desc.scaleType),
       ", but ", nameOf(kComputeTypes, desc.computeType), " takes ", nameOf(kDataTypes, usual));
}

/// The operand as lines of K. `along` is the operation under which its columns are those lines.
Matrix linesOfK(const Operand& operand, weftLtOperation_t operation, weftLtOperation_t along,
                const char* attribute) {
  if ((operation == WEFTLT_OP_N) == (along == WEFTLT_OP_N)) return operand.matrix();
  require(!operand.matrix().swizzled, operand.name(), " is swizzled, so ", attribute, " must be ",
          nameOf(kOperations, along), "; it is ", nameOf(kOperations, operation));
  return operand.matrix().transposed();
}

bool hasBias(const MatmulDesc& desc) { return (desc.epilogue & WEFTLT_EPILOGUE_BIAS) != 0; }

void describeEpilogue(const MatmulDesc& desc, Problem& problem) {
  const Gate gate = desc.gateLayout == WEFTLT_GATE_LAYOUT_GATE_UP   ? Gate::gateUp
                    : desc.gateLayout == WEFTLT_GATE_LAYOUT_UP_GATE ? Gate::upGate
                                                                    : Gate::interleaved;
  const auto choose = [&](ActivationKind kind, Gate chosenGate) {
    problem.activation = {kind, desc.activationArg0, desc.activationArg1};
    problem.gate = chosenGate;
  };
  switch (desc.epilogue & ~WEFTLT_EPILOGUE_BIAS) {
    case WEFTLT_EPILOGUE_RELU: return choose(ActivationKind::relu, Gate::none);
    case WEFTLT_EPILOGUE_GELU: return choose(ActivationKind::gelu, Gate::none);
    case WEFTLT_EPILOGUE_SWISH_EXT: return choose(ActivationKind::swish, Gate::none);
    case WEFTLT_EPILOGUE_CLAMP_EXT: return choose(ActivationKind::clamp, Gate::none);
    case WEFTLT_EPILOGUE_REGLU: return choose(ActivationKind::relu, gate);
    case WEFTLT_EPILOGUE_GEGLU: return choose(ActivationKind::gelu, gate);
    case WEFTLT_EPILOGUE_SWIGLU: return choose(ActivationKind::swish, gate);
    default: return choose(ActivationKind::none, Gate::none);
  }
}

/// The bias as an M x N matrix whose columns are all the same.
Matrix describeBias(const MatmulDesc& desc, const Problem& problem) {
  const Layout layout{
      .type = desc.biasType < 0 ? problem.d.type : static_cast<DataType>(desc.biasType),
      .rows = static_cast<std::uint64_t>(problem.m()),
      .cols = 1,
      .ld = problem.m(),
      .batchCount = static_cast<std::int32_t>(problem.batches),
      .batchStride = desc.biasBatchStride};
  requireComputable(desc, layout.type, "the bias");
  Matrix bias = Operand(layout, "the bias").matrix();
  bias.outer = problem.n();
  bias.outerStride = 0;
  return bias;
}

void checkOutputShape(const MatmulDesc& desc, const Operand& output, Index rows, Index cols,
                      const char* rule) {
  requireComputable(desc, output.layout().type, output.name());
  require(!output.matrix().swizzled, output.name(),
          " is swizzled; its order must be WEFTLT_ORDER_COL or WEFTLT_ORDER_ROW");
  require(output.rows() == rows && output.cols() == cols, output.name(), " is ", output.rows(),
          " x ", output.cols(), "; it must be ", rows, " x ", cols, rule);
}

double readScalar(const void* pointer, DataType type, const char* name) {
  require(pointer != nullptr, name, " is NULL");
  return visitArithmetic(type, [&](auto value) -> double {
    std::memcpy(&value, pointer, sizeof value);
    return widen(value);
  });
}

Matrix scalarAt(const void* pointer, DataType type, const char* name) {
  Matrix scalar = Matrix::dense(nullptr, type, 1, 1);
  attach(scalar, pointer, name);
  return scalar;
}

/// The host cannot see a beta on the device, so a C that only beta = 0 allows counts as none.
bool offersC(const Problem& problem, weftLtMatrixLayout_t layout, const void* data) {
  if (layout == nullptr || data == nullptr) return false;
  return problem.gate == Gate::none || Operand(layout, "Cdesc").rows() != problem.d.inner;
}

bool sameElements(const Matrix& a, const Matrix& b) {
  return a.data == b.data && a.type == b.type && a.inner == b.inner &&
         a.batchStride == b.batchStride && (a.outer == 1 || a.outerStride == b.outerStride) &&
         (a.inner == 1 || a.innerStride == b.innerStride);
}

void bindC(const MatmulDesc& desc, const MatmulLayouts& layouts, const void* data,
           Problem& problem) {
  require(layouts.c != nullptr, "Cdesc is NULL, but beta is not 0");
  const Operand c(layouts.c, "Cdesc");
  checkOutputShape(desc, c, problem.m(), problem.n(), " (M x N), since beta is not 0");
  requireSameBatches(c, Operand(layouts.d, "Ddesc"));
  problem.c = c.matrix();
  if (problem.empty()) return;

  require(data != nullptr, "C is NULL, but beta is not 0");
  attach(problem.c, data, "C");
  if (!sameElements(problem.c, problem.d)) {
    requireApart(problem.d, "D", problem.c, "C without being the same matrix", problem.batches);
  }
}

}  // namespace

void requireComputable(const MatmulDesc& desc, DataType type, const char* name) {
  if (isArithmetic(type) && (type == WEFTLT_R_64F) == computesInDouble(desc)) return;
  fail(WEFTLT_STATUS_NOT_SUPPORTED, name, "'s type is ", nameOf(kDataTypes, type), ", but ",
       nameOf(kComputeTypes, desc.computeType), " takes ",
       computesInDouble(desc) ? "WEFTLT_R_64F" : "WEFTLT_R_32F, WEFTLT_R_16F or WEFTLT_R_16BF");
}

Problem describeProblem(const MatmulDesc& desc, const MatmulLayouts& layouts) {
  const Operand a(layouts.a, "Adesc");
  const Operand b(layouts.b, "Bdesc");
  const Operand d(layouts.d, "Ddesc");
  checkScaleType(desc);
  requireComputable(desc, a.layout().type, a.name());
  requireComputable(desc, b.layout().type, b.name());
  requireSameBatches(a, d);
  requireSameBatches(b, d);

  Problem problem;
  problem.weight = linesOfK(a, desc.transA, WEFTLT_OP_T, "TRANSA");
  problem.tokens = linesOfK(b, desc.transB, WEFTLT_OP_N, "TRANSB");
  problem.d = d.matrix();
  problem.batches = d.batches();
  problem.batchInvariant = desc.batchInvariant != 0;
  problem.keepSubnormals = desc.computeType == WEFTLT_COMPUTE_32F_PEDANTIC ||
                           desc.computeType == WEFTLT_COMPUTE_16F_PEDANTIC;
  problem.scaleType = desc.scaleType;
  problem.multiprocessorTarget = desc.smCountTarget;
  describeEpilogue(desc, problem);

  require(problem.k() == problem.tokens.inner, "op(A) is ", problem.m(), " x ", problem.k(),
          " and op(B) is ", problem.tokens.inner, " x ", problem.n(), "; their K must be equal");
  if (problem.gate == Gate::none) {
    checkOutputShape(desc, d, problem.m(), problem.n(), " (M x N)");
  } else {
    require(problem.m() % 2 == 0, "M is ", problem.m(),
            ", which is odd; a gated epilogue needs an even M = 2H");
    checkOutputShape(desc, d, problem.m() / 2, problem.n(), " (M / 2 x N, with a gated epilogue)");
  }
  requireDistinctBatches(d);
  if (hasBias(desc)) problem.bias = describeBias(desc, problem);
  return problem;
}

Problem bindProblem(weftLtDeviceKind_t device, const MatmulDesc& desc, const MatmulLayouts& layouts,
                    const MatmulPointers& pointers) {
  Problem problem = describeProblem(desc, layouts);
  const bool onDevice =
      device != WEFTLT_DEVICE_CPU && desc.pointerMode == WEFTLT_POINTER_MODE_DEVICE;
  if (onDevice) {
    problem.deviceAlpha = scalarAt(pointers.alpha, desc.scaleType, "alpha").data;
    problem.deviceBeta = scalarAt(pointers.beta, desc.scaleType, "beta").data;
  } else {
    problem.alpha = readScalar(pointers.alpha, desc.scaleType, "alpha");
    problem.beta = readScalar(pointers.beta, desc.scaleType, "beta");
  }
  if (!problem.empty()) attach(problem.d, pointers.d, "D");
  if (onDevice ? offersC(problem, layouts.c, pointers.c) : problem.beta != 0)
    bindC(desc, layouts, pointers.c, problem);
  if (problem.empty()) return problem;

  if (problem.k() > 0) {
    attach(problem.weight, pointers.a, "A");
    attach(problem.tokens, pointers.b, "B");
  } else {
    problem.alpha = 0;  // an infinite alpha must not turn the empty sum into NaN
  }
  if (hasBias(desc)) {
    attach(problem.bias, desc.bias, "the bias (WEFTLT_MATMUL_DESC_BIAS_POINTER)");
  }
  requireApart(problem.d, "D", problem.weight, "A", problem.batches);
  requireApart(problem.d, "D", problem.tokens, "B", problem.batches);
  requireApart(problem.d, "D", problem.bias, "the bias", problem.batches);
  return problem;
}

}  // namespace weftlt::api
