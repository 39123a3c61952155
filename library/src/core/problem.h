// What the API asks of a back end, once it has checked the arguments.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "core/groups.h"
#include "core/program.h"
#include "layout/matrix.h"
#include "layout/scales.h"
#include "numeric/activation.h"

namespace weftlt {

enum class Gate : std::uint8_t { none, gateUp, upGate, interleaved };

/// A tensor that a composed epilogue reads or writes, broadcast to D.
struct EpilogueOperand {
  std::byte* data = nullptr;
  DataType type = WEFTLT_R_32F;
  struct {
    Index row;
    Index token;
    Index batch;
  } strides = {};
  bool indirect = false;  // as a Matrix may be
};

struct ComposedEpilogue {
  Program program;
  EpilogueOperand operands[kSlotCount];  // by slot, C and D included
};

/// What multiplies the finished sums, besides a scalar alpha.
enum Factor : std::uint8_t { kRowAlpha, kWeightScale, kTokenScale, kFactorCount };

/// d = epilogue(alpha * factors * weight * tokens' + beta * cScale * c + bias).
struct Problem {
  Matrix weight;                 // op(A): M lines of K
  Matrix tokens;                 // op(B): N lines of K
  Matrix c;                      // N lines of M; no data if it is not to be read
  Matrix bias;                   // N lines of M, with a stride of 0; no data if there is none
  Matrix d;                      // N lines of M, or of M / 2 if gated
  Matrix factors[kFactorCount];  // each as the bias, with strides of 0 where it is the same
  /// Only scales that must be applied inside the sums. The others are factors.
  Scales weightScales;
  Scales tokenScales;
  const float* cScale = nullptr;
  Index batches = 1;
  /// If present, each batch takes only some of the N tokens.
  Groups groups;

  double alpha = 1;
  double beta = 0;
  /// If set, alpha and beta are in the GPU's memory, in `scaleType`, and the two above are unused.
  const void* deviceAlpha = nullptr;
  const void* deviceBeta = nullptr;
  DataType scaleType = WEFTLT_R_32F;
  /// Set if alpha is 0, or on the GPU must be, since A or B is missing. They then have no data.
  bool skipsProduct = false;
  Activation activation;
  Gate gate = Gate::none;
  /// If set, it takes the place of the activation and of the store to D.
  const ComposedEpilogue* composed = nullptr;
  /// Where a part of a problem lies in the whole, to which the composed operands refer.
  Index firstBatch = 0;
  Index firstToken = 0;

  bool batchInvariant = false;
  weftLtComputeType_t computeType = WEFTLT_COMPUTE_32F;
  bool pedantic = false;
  bool fastAccumulation = false;
  bool mayRoundTokens = false;
  /// Whether the sums are exact, in int32.
  bool integerSums = false;
  Index workspaceBytes = 0;  // that a kernel may use
  int multiprocessorTarget = 0;

  WEFTLT_INLINE Index m() const { return weight.outer; }
  WEFTLT_INLINE Index n() const { return tokens.outer; }
  WEFTLT_INLINE Index k() const { return weight.inner; }
  WEFTLT_INLINE bool empty() const { return m() == 0 || n() == 0 || batches == 0; }

  WEFTLT_INLINE bool scalesAlongK() const { return weightScales.present || tokenScales.present; }
  WEFTLT_INLINE bool hasNarrowOperand() const {
    return isQuantised(weight.type) || isQuantised(tokens.type);
  }
  WEFTLT_INLINE bool hasPointerArrays() const {
    return weight.indirect || tokens.indirect || c.indirect || d.indirect;
  }
  WEFTLT_INLINE bool finishesInDouble() const {
    return d.type == WEFTLT_R_64F || d.type == WEFTLT_R_32I;
  }

  /// What to plan for in one batch, when the groups' own counts may be out of sight.
  Index typicalTokens() const {
    return groups.shareTokens() ? ceilDiv(n(), greater(batches, 1)) : n();
  }
  Index mostBusyBatches() const { return groups.shareTokens() ? lesser(batches, n()) : batches; }

  /// Calls `visit` on each matrix that has a line of outputs for each token.
  template <class Visitor>
  void forEachOutputSide(const Visitor& visit) {
    for (Matrix* matrix : {&c, &bias, &d}) visit(*matrix);
    for (Matrix& factor : factors) visit(factor);
  }

  /// Calls `visit(address, bytes)` for each amax that the epilogue raises.
  template <class Visitor>
  void forEachAmax(const Visitor& visit) const {
    for (int slot = 0; composed != nullptr && slot < kSlotCount; ++slot) {
      const EpilogueOperand& amax = composed->operands[slot];
      if (composed->program.reduces(slot)) visit(amax.data, elementBytes(amax.type));
    }
  }

  /// Whether the gate and the up projection are the two halves of the weight.
  WEFTLT_INLINE bool stacked() const { return gate == Gate::gateUp || gate == Gate::upGate; }

  template <class T>
  WEFTLT_INLINE T* locate(const EpilogueOperand& operand, Index batchIndex, Index token,
                          Index row) const {
    const Index index = firstBatch + batchIndex;
    return (operand.indirect ? reinterpret_cast<T* const*>(operand.data)[index]
                             : reinterpret_cast<T*>(operand.data) + index * operand.strides.batch) +
           (firstToken + token) * operand.strides.token + row * operand.strides.row;
  }

  /// The same with K = 0, so that nothing reads A, B or their scales.
  Problem withoutProduct() const {
    Problem rest = *this;
    rest.weight = Matrix::dense(nullptr, weight.type, m(), 0)
                      .inBlocks(weight.blockLength(), weight.blockBytes);
    rest.tokens = Matrix::dense(nullptr, tokens.type, n(), 0);
    rest.weight.swizzled = weight.swizzled;
    rest.tokens.swizzled = tokens.swizzled;
    rest.weightScales = rest.tokenScales = {};
    for (Matrix& factor : rest.factors) factor = {};
    return rest;
  }

  /// Of one batch. The range must begin at a piece, a block and a row of tiled scales.
  Problem withinDepth(Range depth) const {
    Problem part = *this;
    part.weight = weight.window({0, m()}, depth);
    part.tokens = tokens.window({0, n()}, depth);
    part.weightScales = weightScales.movedBy(weightScales.groupOffset(depth.begin));
    part.tokenScales = tokenScales.movedBy(tokenScales.groupOffset(depth.begin));
    return part;
  }

  Problem batch(Index index) const {
    Problem one = *this;
    one.batches = 1;
    one.weight = weight.batch(index);
    one.tokens = tokens.batch(index);
    one.forEachOutputSide([=](Matrix& matrix) { matrix = matrix.batch(index); });
    one.weightScales = weightScales.batch(index);
    one.tokenScales = tokenScales.batch(index);
    one.firstBatch += index;
    return one;
  }
};

/// Copies `source` to the top left of `target`, and fills the rest, padding included, with zeros.
struct Copy {
  Matrix source;
  Matrix target;
  Index batches = 1;

  /// The same copy with the target's padding spelled out, and its lines contiguous if they can be.
  WEFTLT_INLINE Copy alongTargetLines() const {
    if (source.swizzled || target.swizzled || target.innerStride == 1)
      return {source, target.withPadding(), batches};
    return {source.transposed(), target.transposed(), batches};
  }
};

}  // namespace weftlt
