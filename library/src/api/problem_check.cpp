#include "api/problem_check.h"

#include <cmath>
#include <cstring>

#include "api/batches.h"
#include "api/composed_epilogue.h"
#include "api/matmul_types.h"
#include "api/names.h"
#include "api/scales.h"

namespace weftlt::api {
namespace {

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
  require((desc.epilogue & WEFTLT_EPILOGUE_CLAMP_EXT) == 0 ||
              !std::isunordered(desc.activationArg0, desc.activationArg1),
          "the clamp's bounds are ", desc.activationArg0, " and ", desc.activationArg1,
          "; for no bound, give an infinity");
  const Gate gate = gateOf(desc);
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

/// One value for each row, as an M x N matrix whose columns are all the same.
Matrix describeRowVector(const Problem& problem, DataType type, Index batchStride,
                         const char* name) {
  const Layout layout = layoutOfRows(problem, type, batchStride);
  requireWide(problem, type, name);
  Matrix vector = Operand(layout, name).matrix();
  vector.outer = problem.n();
  vector.outerStride = 0;
  return vector;
}

void checkOutputShape(const Operand& output, Index rows, Index cols, const char* rule) {
  require(!output.matrix().swizzled, output.name(),
          " is swizzled; its order must be WEFTLT_ORDER_COL or WEFTLT_ORDER_ROW");
  require(output.rows() == rows && output.cols() == cols, output.name(), " is ", output.rows(),
          " x ", output.cols(), "; it must be ", rows, " x ", cols, rule);
}

Operand operandC(const MatmulLayouts& layouts) {
  return {layouts.cOrD(), layouts.c != nullptr ? "Cdesc" : "Cdesc (NULL, and so Ddesc)",
          Operand::ZeroLd::repeats};
}

/// The host cannot see a beta on the device, so a C that only beta = 0 allows counts as none.
bool offersC(const Problem& problem, const MatmulLayouts& layouts, const void* data) {
  if (data == nullptr) return false;
  return problem.gate == Gate::none || operandC(layouts).rows() != problem.d.inner;
}

/// C with this many rows, for the `reason` given.
Matrix bindC(const MatmulLayouts& layouts, const void* data, const Problem& problem, Index rows,
             const char* reason) {
  const Operand operand = operandC(layouts);
  requireStorable(problem, operand.layout().type, operand.name());
  checkOutputShape(operand, rows, problem.n(), ", since it is read");
  requireSameBatches(operand, Operand(layouts.d, "Ddesc"));
  Matrix c = operand.matrix();
  if (problem.empty()) return c;

  require(data != nullptr, "C is NULL, but ", reason);
  attach(c, data, "C");
  if (!sameElements(c, problem.d))
    requireApart(problem.d, "D", c, "C without being the same matrix", problem.batches);
  return c;
}

constexpr weftLtScales_t kNoScales{};

/// Scales that are the same along K become factors. They get their data if `binds`.
void placeScales(const MatmulDesc& desc, Problem& problem, bool binds) {
  for (const Factor factor : {kWeightScale, kTokenScale}) {
    const bool ofWeight = factor == kWeightScale;
    const weftLtScales_t& given = ofWeight ? desc.scalesA : desc.scalesB;
    if (std::memcmp(&given, &kNoScales, sizeof given) == 0) continue;
    const bool byExpert = ofWeight || given.mode == WEFTLT_MATMUL_MATRIX_SCALE_PER_BATCH_SCALAR_32F;
    ScaleOperand scales(given, ofWeight ? problem.weight : problem.tokens,
                        byExpert ? problem.batches : tokenBatches(problem),
                        ofWeight ? "A's scales" : "B's scales");
    const Scales& view = scales.view();
    if (!view.present) continue;
    if (binds) {
      scales.attach();
      scales.requireApartFrom(tensorOf(problem.d, tokenBatches(problem), "D"));
    }
    if (problem.k() == 0) continue;  // like alpha, they would scale nothing, and are not read
    if (scales.applyAlongK()) {
      (ofWeight ? problem.weightScales : problem.tokenScales) = view;
      continue;
    }
    if (problem.d.type == WEFTLT_R_32I)
      fail(WEFTLT_STATUS_NOT_SUPPORTED, "a D in WEFTLT_R_32I takes no scales; use a float D");
    requireWide(problem, view.type, ofWeight ? "A's scale" : "B's scale");
    problem.factors[factor] = {view.data,
                               view.type,
                               false,
                               problem.n(),
                               problem.m(),
                               ofWeight ? 0 : view.lineStride,
                               ofWeight ? view.lineStride : 0,
                               view.batchStride};
  }
}

/// Returns whether beta may be other than 0.
bool bindScalars(weftLtDeviceKind_t device, const MatmulDesc& desc, const MatmulLayouts& layouts,
                 const MatmulPointers& pointers, Problem& problem) {
  if (desc.pointerMode == WEFTLT_POINTER_MODE_DEVICE && device != WEFTLT_DEVICE_CPU) {
    problem.deviceAlpha = scalarAt(pointers.alpha, desc.scaleType, "alpha").data;
    problem.deviceBeta = scalarAt(pointers.beta, desc.scaleType, "beta").data;
    return offersC(problem, layouts, pointers.c);
  }
  if (desc.pointerMode <= WEFTLT_POINTER_MODE_DEVICE) {
    problem.alpha = readScalar(pointers.alpha, desc.scaleType, "alpha");
  } else if (!problem.empty() && problem.k() > 0) {
    Matrix& alpha = problem.factors[kRowAlpha];
    alpha = describeRowVector(problem, desc.scaleType, desc.alphaBatchStride, "alpha");
    attach(alpha, pointers.alpha, "alpha");
  }
  if (desc.pointerMode != WEFTLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO) {
    problem.beta = readScalar(pointers.beta, desc.scaleType, "beta");
  }
  return problem.beta != 0;
}

}  // namespace

Gate gateOf(const MatmulDesc& desc) {
  if (desc.gateLayout == WEFTLT_GATE_LAYOUT_INTERLEAVED) return Gate::interleaved;
  return desc.gateLayout == WEFTLT_GATE_LAYOUT_GATE_UP ? Gate::gateUp : Gate::upGate;
}

Layout layoutOfRows(const Problem& problem, DataType type, Index batchStride) {
  return {.type = type,
          .rows = static_cast<std::uint64_t>(problem.m()),
          .cols = 1,
          .ld = problem.m(),
          .batchCount = static_cast<std::int32_t>(problem.batches),
          .batchStride = batchStride};
}

Problem describeProblem(const MatmulDesc& desc, const MatmulLayouts& layouts,
                        ComposedStorage& composed) {
  const Operand a(layouts.a, "Adesc");
  const Operand b(layouts.b, "Bdesc");
  const Operand d(layouts.d, "Ddesc");

  Problem problem;
  describeBatches(desc, a, b, d, problem);
  problem.weight = linesOfK(a, desc.transA, WEFTLT_OP_T, "TRANSA");
  problem.tokens = linesOfK(b, desc.transB, WEFTLT_OP_N, "TRANSB");
  problem.d = d.matrix();
  problem.batchInvariant = desc.batchInvariant != 0;
  problem.multiprocessorTarget = desc.smCountTarget;
  placeScales(desc, problem, false);
  describePrecision(desc, problem);
  describeEpilogue(desc, problem);
  if (isComposed(desc)) describeComposed(desc, problem, composed.emplace());

  require(problem.k() == problem.tokens.inner, "op(A) is ", problem.m(), " x ", problem.k(),
          " and op(B) is ", problem.tokens.inner, " x ", problem.n(), "; their K must be equal");
  if (problem.gate == Gate::none) {
    checkOutputShape(d, problem.m(), problem.n(), " (M x N)");
  } else {
    require(problem.m() % 2 == 0, "M is ", problem.m(),
            ", which is odd; a gated epilogue needs an even M = 2H");
    checkOutputShape(d, problem.m() / 2, problem.n(), " (M / 2 x N, with a gated epilogue)");
  }
  requireDistinctBatches(d);
  if (hasBias(desc))
    problem.bias = describeRowVector(problem, biasTypeOf(desc, problem, layouts.c),
                                     desc.biasBatchStride, "the bias");
  return problem;
}

void bindProblem(weftLtDeviceKind_t device, const MatmulDesc& desc, const MatmulLayouts& layouts,
                 const MatmulPointers& pointers, ComposedStorage& composed, Problem& problem) {
  const bool addsC = bindScalars(device, desc, layouts, pointers, problem);
  require(!addsC || problem.gate == Gate::none || !composed || !composed->program.loads(kCSlot),
          "beta is not 0, which needs a C of M rows, and the gated expression reads C, which needs "
          "M / 2; pass the second as an operand");
  if (!problem.empty()) attach(problem.d, pointers.d, "D");
  if (addsC) problem.c = bindC(layouts, pointers.c, problem, problem.m(), "beta is not 0");
  if (problem.empty()) return;

  if (problem.k() == 0) {
    problem.alpha = 0;  // an infinite alpha must not turn the empty sum into NaN
    problem.deviceAlpha = nullptr;
  } else if (problem.deviceAlpha != nullptr ? pointers.a == nullptr || pointers.b == nullptr
                                            : problem.alpha == 0) {
    problem.skipsProduct = true;
  } else {
    attach(problem.weight, pointers.a, "A");
    attach(problem.tokens, pointers.b, "B");
    placeScales(desc, problem, true);
  }
  if (hasBias(desc)) {
    attach(problem.bias, desc.bias, "the bias (WEFTLT_MATMUL_DESC_BIAS_POINTER)");
  }
  requireApart(problem.d, "D", problem.weight, "A", problem.batches);
  requireApart(problem.d, "D", problem.tokens, "B", problem.batches);
  requireApart(problem.d, "D", problem.bias, "the bias", problem.batches);
  requireApart(problem.d, "D", problem.factors[kRowAlpha], "alpha", problem.batches);
  if (addsC && desc.scaleC != nullptr) {
    const Matrix scale = scalarAt(desc.scaleC, WEFTLT_R_32F, "C's scale");
    requireWide(problem, scale.type, "C's scale");
    requireApart(problem.d, "D", scale, "C's scale", problem.batches);
    problem.cScale = scale.start<const float>(0);
  }
  bindBatches(device, desc, problem);
  if (composed) {
    const Matrix c =
        composed->program.loads(kCSlot)
            ? bindC(layouts, pointers.c, problem, problem.d.inner, "the expression reads it")
            : Matrix{};
    bindComposed(desc, problem, c, *composed);
  }
}

}  // namespace weftlt::api
