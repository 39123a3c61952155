#include "cpu/matmul.h"

#include <algorithm>

#include <utility>

#include "cpu/blocking.h"
#include "cpu/driver.h"
#include "cpu/isa.h"
#include "cpu/machine.h"

namespace weftlt::cpu {
namespace {

/// Whether B is the operand to stream, as it is for callers that put their weight second.
bool weightIsB(const Problem& problem) {
  if (problem.gate != Gate::none || problem.composed != nullptr || problem.weight.swizzled ||
      problem.hasNarrowOperand() || problem.groups.present())
    return false;
  if (problem.tokens.swizzled) return true;
  // The exchange makes a column-major D's stores scattered, which only a thin D can afford.
  const bool storesSuit = problem.d.innerStride != 1 || problem.m() < kPanelRows;
  return !problem.batchInvariant && problem.m() < problem.n() && storesSuit;
}

/// Whether the batches of `matrix` continue its lines.
bool batchesAdjoin(const Matrix& matrix) {
  return matrix.data == nullptr || (!matrix.swizzled && !matrix.indirect &&
                                    matrix.batchStride == matrix.outer * matrix.outerStride);
}

/// Batches that share a weight are just more tokens, and then the weight is read only once.
void foldBatches(Problem& problem) {
  bool folds = problem.composed == nullptr && !problem.groups.present() &&
               problem.weight.sharedByBatch() && !problem.tokenScales.present &&
               batchesAdjoin(problem.tokens);
  problem.forEachOutputSide([&](const Matrix& matrix) { folds = folds && batchesAdjoin(matrix); });
  if (!folds) return;
  problem.tokens.outer *= problem.batches;
  problem.forEachOutputSide([&](Matrix& matrix) { matrix.outer *= problem.batches; });
  problem.batches = 1;
}

/// Calls `visit` with the same product in the form that the driver runs best.
template <class Visitor>
auto visitNormalised(const Problem& given, const Visitor& visit) {
  const bool exchanges = weightIsB(given);
  if (!exchanges && given.batches == 1) return visit(given);
  Problem problem = given;
  if (exchanges) {
    std::swap(problem.weight, problem.tokens);
    problem.forEachOutputSide([](Matrix& matrix) { matrix = matrix.transposed(); });
  }
  foldBatches(problem);
  return visit(problem);
}

/// What decode pays for each token, where prefill pays 1. It is more with 16 registers, if the
/// weight is widened or swizzled again and again, if K is so short that adding up the partial sums
/// shows, and if it is so long that the tokens overflow L2.
double decodeRate(const IsaTraits& traits, const Problem& problem) {
  const bool widens = traits.kind == IsaTraits::general && elementBytes(problem.weight.type) == 2;
  const bool sharesPorts = coreTraits().sharesPorts;
  double rate = widens || sharesPorts ? 1.035 : 1.005;
  if (sharesPorts && problem.weight.type == WEFTLT_R_16F) rate = 1.25;
  if (traits.registers < 32) rate = 1.3;
  const auto chunks =
      static_cast<double>(problem.k() + 1) / static_cast<double>(problem.weight.pieceLength());
  return rate + (problem.weight.swizzled ? 0 : 0.03) + 4 / chunks +
         std::clamp((chunks - 1024) / 40000, 0.0, 0.1);
}

/// Counted in multiply-adds of one vector of the weight.
double quantisedTime(Isa isa, Form form, const Problem& problem, Index tokenCount) {
  const auto tokens = static_cast<double>(tokenCount);
  const Routine routine = routineOf(isa, form, problem);
  const bool integers = routine.coding != TokenCoding::floats;
  const bool nibbles = isNibble(problem.weight.type);
  const auto steps = static_cast<double>(routine.steps);
  const double nibbleOp = coreTraits().sharesPorts ? 1 : 0.25;
  const double unpacking = (nibbles ? nibbleOp : 0.5) * static_cast<double>(routine.unpackOps);
  const double products = steps * (integers && traitsOf(isa).kind != IsaTraits::byteDots ? 2 : 1);
  const Index runDepth = scaledRunDepth(problem, routine);
  const double scaling = runDepth > 0 ? 2.0 * static_cast<double>(problem.weight.pieceLength()) /
                                            static_cast<double>(runDepth)
                                      : 0;
  if (form == Form::decode) {
    // It scales four partial sums of each row, or fewer where the lanes are rows.
    return static_cast<double>(ceilDiv(tokenCount, kGroupTokens)) * unpacking +
           tokens * 1.05 * (products + (nibbles ? scaling / 2 : scaling));
  }
  constexpr double kReading = 20;  // of the next strip, which few tokens cannot hide
  return unpacking + 4 * steps + std::max(tokens * (products + scaling / 4), kReading);
}

/// The time for each weight, in units common to the kernels of one problem.
double timeFor(Isa isa, Form form, const Problem& problem, Index tokenCount) {
  const IsaTraits& traits = traitsOf(isa);
  if (isQuantised(problem.weight.type))
    return quantisedTime(isa, form, problem, tokenCount) / traits.vectorSpeed;
  constexpr double kTransposing = 6;
  const auto tokens = static_cast<double>(tokenCount);
  return (form == Form::decode ? decodeRate(traits, problem) * tokens : tokens + kTransposing) /
         traits.floatSpeed;
}

}  // namespace

const char* refusal(Isa isa, Form form, const Problem& problem) {
  const IsaTraits::Kind kind = traitsOf(isa).kind;
  if (problem.batchInvariant && form != Form::decode) {
    return "batch invariance needs one form of kernel at every N, and that is decode";
  }
  if (kind != IsaTraits::general && routineOf(isa, form, problem).multiply == nullptr) {
    return kind == IsaTraits::byteDots
               ? "it needs an int8 or 4-bit A, and a B that is int8 or may be rounded"
               : "it needs A and B in bf16, or in types that it can widen to that exactly";
  }
  if (kind == IsaTraits::bfloat16Pairs && problem.pedantic)
    return "it flushes subnormals, and the compute type is pedantic";
  return nullptr;
}

double cost(Isa isa, Form form, const Problem& problem) {
  // Under batch invariance the choice must not depend on N.
  if (problem.batchInvariant) return timeFor(isa, form, problem, kGroupTokens);
  if (!problem.groups.present())
    return visitNormalised(
        problem, [&](const Problem& normal) { return timeFor(isa, form, normal, normal.n()); });
  // A prefill kernel hands its smaller experts to decode, so it is never the slower.
  const Index tokens = problem.typicalTokens();
  const double decode = timeFor(isa, Form::decode, problem, tokens);
  return form == Form::decode ? decode
                              : 0.99 * std::min(decode, timeFor(isa, form, problem, tokens));
}

void run(Isa isa, Form form, const Context& context, const Problem& problem) {
  if (!problem.groups.present())
    return visitNormalised(problem,
                           [&](const Problem& normal) { multiply(context, normal, isa, form); });

  Index mostDecodeTokens = form == Form::decode ? problem.n() : 0;
  while (mostDecodeTokens < problem.n() &&
         timeFor(isa, Form::decode, problem, mostDecodeTokens + 1) <=
             timeFor(isa, Form::prefill, problem, mostDecodeTokens + 1)) {
    ++mostDecodeTokens;
  }
  multiplyGroups(context, problem, isa, mostDecodeTokens);
}

}  // namespace weftlt::cpu
