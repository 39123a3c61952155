// What the API asks of a back end, once it has checked the arguments.
#pragma once

#include <cstdint>

#include "core/program.h"
#include "layout/matrix.h"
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
};

struct ComposedEpilogue {
  Program program;
  EpilogueOperand operands[kSlotCount];  // by slot, C and D included
};

/// d = epilogue(alpha * weight * tokens' + beta * c + bias).
struct Problem {
  Matrix weight;    // op(A): M lines of K
  Matrix tokens;    // op(B): N lines of K
  Matrix c;         // N lines of M; no data if it is not to be read
  Matrix bias;      // N lines of M, with a stride of 0; no data if there is none
  Matrix d;         // N lines of M, or of M / 2 if gated
  Matrix rowAlpha;  // as the bias; if it has data, it takes the place of alpha
  Index batches = 1;

  double alpha = 1;
  double beta = 0;
  /// If set, alpha and beta are in the GPU's memory, in `scaleType`, and the two above are unused.
  const void* deviceAlpha = nullptr;
  const void* deviceBeta = nullptr;
  DataType scaleType = WEFTLT_R_32F;
  Activation activation;
  Gate gate = Gate::none;
  /// If set, it takes the place of the activation and of the store to D.
  const ComposedEpilogue* composed = nullptr;
  /// Where a part of a problem lies in the whole, to which the composed operands refer.
  Index firstBatch = 0;
  Index firstToken = 0;

  bool batchInvariant = false;
  bool keepSubnormals = false;
  Index workspaceBytes = 0;  // that a kernel may use
  int multiprocessorTarget = 0;

  WEFTLT_INLINE Index m() const { return weight.outer; }
  WEFTLT_INLINE Index n() const { return tokens.outer; }
  WEFTLT_INLINE Index k() const { return weight.inner; }
  WEFTLT_INLINE bool empty() const { return m() == 0 || n() == 0 || batches == 0; }

  /// Whether the gate and the up projection are the two halves of the weight.
  WEFTLT_INLINE bool stacked() const { return gate == Gate::gateUp || gate == Gate::upGate; }

  template <class T>
  WEFTLT_INLINE T* locate(const EpilogueOperand& operand, Index batchIndex, Index token,
                          Index row) const {
    return reinterpret_cast<T*>(operand.data) + (firstBatch + batchIndex) * operand.strides.batch +
           (firstToken + token) * operand.strides.token + row * operand.strides.row;
  }

  WEFTLT_INLINE Problem batch(Index index) const {
    Problem one = *this;
    one.batches = 1;
    one.weight = weight.batch(index);
    one.tokens = tokens.batch(index);
    one.c = c.batch(index);
    one.bias = bias.batch(index);
    one.rowAlpha = rowAlpha.batch(index);
    one.d = d.batch(index);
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
