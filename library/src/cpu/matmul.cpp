#include "cpu/matmul.h"

#include <array>
#include <utility>

#include "cpu/driver.h"

namespace weftlt::cpu {
namespace {

/// Whether B is the operand to stream, as it is for callers that put their weight second.
bool weightIsB(const Problem& problem) {
  if (problem.gate != Gate::none || problem.composed != nullptr || problem.weight.swizzled)
    return false;
  if (problem.tokens.swizzled) return true;
  // The exchange makes a column-major D's stores scattered, which only a thin D can afford.
  const bool storesSuit = problem.d.innerStride != 1 || problem.m() < kPanelRows;
  return !problem.batchInvariant && problem.m() < problem.n() && storesSuit;
}

/// Whether the batches of `matrix` continue its lines.
bool batchesAdjoin(const Matrix& matrix) {
  return matrix.data == nullptr ||
         (!matrix.swizzled && matrix.batchStride == matrix.outer * matrix.outerStride);
}

/// The same product in the form that the driver runs best.
Problem normalised(Problem problem) {
  if (weightIsB(problem)) {
    std::swap(problem.weight, problem.tokens);
    for (Matrix* output : {&problem.c, &problem.bias, &problem.rowAlpha, &problem.d})
      *output = output->transposed();
  }
  // Batches that share a weight are just more tokens, and then the weight is read only once.
  if (problem.batches > 1 && problem.composed == nullptr && problem.weight.batchStride == 0 &&
      batchesAdjoin(problem.tokens) && batchesAdjoin(problem.c) && batchesAdjoin(problem.bias) &&
      batchesAdjoin(problem.rowAlpha) && batchesAdjoin(problem.d)) {
    for (Matrix* matrix :
         {&problem.tokens, &problem.c, &problem.bias, &problem.rowAlpha, &problem.d}) {
      matrix->outer *= problem.batches;
    }
    problem.batches = 1;
  }
  return problem;
}

}  // namespace

const char* refusal(Isa isa, Form form, const Context& context, const Problem& problem) {
  if (isa > context.isa) return "this CPU, or WEFTLT_MAX_ISA, rules out its instructions";
  if (problem.batchInvariant && form != Form::decode) {
    return "batch invariance needs one form of kernel at every N, and that is decode";
  }
  if (isa == Isa::avx512bf16) {
    if (problem.weight.type != WEFTLT_R_16BF || problem.tokens.type != WEFTLT_R_16BF) {
      return "it needs A and B in bf16";
    }
    if (problem.keepSubnormals) return "it flushes subnormals, and the compute type is pedantic";
  }
  return nullptr;
}

double cost(Isa isa, Form form, const Problem& problem) {
  // Time per weight, in multiply-adds. Prefill pays once to transpose it. Decode pays a little for
  // each token: more with 16 registers, and more if every group of tokens widens the weight again.
  constexpr std::array kSpeed{1.0, 4.0, 6.0, 10.0};
  constexpr double kTransposing = 4;
  const Problem normal = normalised(problem);
  const auto tokens = static_cast<double>(normal.n());
  const bool widens = isa != Isa::avx512bf16 && elementBytes(normal.weight.type) == 2;
  const double decodeRate = isa < Isa::avx512 ? 1.2 : widens ? 1.12 : 1.035;
  const double time = form == Form::decode ? decodeRate * tokens : tokens + kTransposing;
  return time / kSpeed[static_cast<size_t>(isa)];
}

void run(Isa isa, Form form, const Context& context, const Problem& problem) {
  multiply(context, normalised(problem), isa, form);
}

}  // namespace weftlt::cpu
