// Other statements of the same product, which the CPU's kernels may prefer.
#pragma once

#include <utility>

#include "core/problem.h"

namespace weftlt::cpu {

/// Whether A and B can change places.
inline bool mayExchange(const Problem& problem) {
  return problem.gate == Gate::none && problem.composed == nullptr && !problem.hasNarrowOperand() &&
         !problem.groups.present();
}

/// Whether the batches of `matrix` continue its lines.
inline bool batchesAdjoin(const Matrix& matrix) {
  return matrix.data == nullptr || (!matrix.swizzled && !matrix.indirect &&
                                    matrix.batchStride == matrix.outer * matrix.outerStride);
}

/// Batches that share a weight are just more tokens, and then the weight is read only once.
inline void foldBatches(Problem& problem) {
  bool folds = problem.composed == nullptr && !problem.groups.present() &&
               problem.weight.sharedByBatch() && !problem.tokenScales.present &&
               batchesAdjoin(problem.tokens);
  problem.forEachOutputSide([&](const Matrix& matrix) { folds = folds && batchesAdjoin(matrix); });
  if (!folds) return;
  problem.tokens.outer *= problem.batches;
  problem.forEachOutputSide([&](Matrix& matrix) { matrix.outer *= problem.batches; });
  problem.batches = 1;
}

/// Calls `visit` with the same product in the form that runs best: with its batches folded, and if
/// it `exchanges`, as the transpose of D.
template <class Visitor>
auto visitNormalised(const Problem& given, bool exchanges, const Visitor& visit) {
  if (!exchanges && given.batches == 1) return visit(given);
  Problem problem = given;
  if (exchanges) {
    std::swap(problem.weight, problem.tokens);
    problem.forEachOutputSide([](Matrix& matrix) { matrix = matrix.transposed(); });
  }
  foldBatches(problem);
  return visit(problem);
}

}  // namespace weftlt::cpu
