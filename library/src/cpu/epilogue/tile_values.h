// One tile's values on their way from the sums to D.
//
// It makes a few short passes over the tile, and picks types and activation once per pass. That
// keeps it apart from the multiply loops, which would otherwise be built for every combination.
#pragma once

#include "core/problem.h"
#include "cpu/dispatch/task.h"
#include "cpu/epilogue/capacity.h"
#include "cpu/simd/elements.h"
#include "cpu/simd/vector_math.h"

namespace weftlt::cpu::WEFTLT_ISA {

template <class Real>
class TileValues {
  using V = Vector<Real>;

 public:
  static constexpr Index kMostVectors = kEpilogueTokens * kEpilogueVectors<Real>;

  /// alpha * sums + beta * C + bias, for these rows of the weight.
  TileValues(const Problem& problem, const Real* sums, Index sumStride, Range rows, Range tokens)
      : rows_(rows), tokens_(tokens) {
    const auto alpha = static_cast<Real>(problem.alpha);
    forEach([&](V& value, Index token, Index row) {
      value = alpha * load<V>(sums + token * sumStride + row);
    });
    for (const Matrix& factor : problem.factors) {
      if (factor.data == nullptr) continue;
      forEachElement(factor, rows.begin, [](V& value, auto* elements, Index stride, Index count) {
        value *= loadElements(elements, stride, count);
      });
    }
    if (problem.c.data != nullptr)
      add(problem.c,
          static_cast<Real>(problem.beta) * (problem.cScale != nullptr ? *problem.cScale : 1));
    if (problem.bias.data != nullptr) add(problem.bias, 1);
  }

  void activate(const Activation& activation) {
    if (activation.kind == ActivationKind::none) return;
    visitActivation<VectorMath<Real>, V>(activation, [&](auto function) {
      forEach([&](V& value, Index /*token*/, Index /*row*/) { value = function(value); });
    });
  }

  void multiplyBy(const TileValues& other) {
    forEach([&](V& value, Index token, Index row) { value *= other.at(token, row); });
  }

  /// Keeps the even rows, and returns the odd ones.
  TileValues splitOddRows() {
    const Index lastRow = rows_.size() - 1;
    rows_ = {rows_.begin / 2, rows_.end / 2};
    TileValues odd(rows_, tokens_);
    forEach([&](V& value, Index token, Index row) {
      const V low = at(token, 2 * row);
      const V high = at(token, lesser(2 * row + kLanes<Real>, lastRow));
      odd.values_[indexOf(token, row)] = oddLanes(low, high);
      value = evenLanes(low, high);
    });
    return odd;
  }

  /// Rounds the values, and stores them in D from `firstRow` on.
  void storeTo(const Matrix& d, Index firstRow) {
    forEachElement(d, firstRow, [](V& value, auto* elements, Index stride, Index count) {
      storeElements(elements, stride, count, value);
    });
  }

  Range rows() const { return rows_; }
  V at(Index token, Index row) const { return values_[indexOf(token, row)]; }

 private:
  TileValues(Range rows, Range tokens) : rows_(rows), tokens_(tokens) {}

  Index indexOf(Index token, Index row) const {
    return row / kLanes<Real> * tokens_.size() + token;
  }

  /// Calls `function(vector, token, row)`, counting from the tile's corner.
  template <class Function>
  WEFTLT_INLINE void forEach(Function function) {
    const Index tokens = tokens_.size();
    const Index rows = rows_.size();
    for (Index row = 0, index = 0; row < rows; row += kLanes<Real>) {
      for (Index token = 0; token < tokens; ++token) function(values_[index++], token, row);
    }
  }

  /// Calls `function(vector, elements, stride, count)` with each vector's place in `matrix`.
  template <class Function>
  WEFTLT_INLINE void forEachElement(const Matrix& matrix, Index firstRow, Function function) {
    visitStored<Real>(matrix.type, [&]<class T>(T) {
      const Index tokenStride = matrix.outerStride;
      const Index rowStride = matrix.innerStride;
      const Index rows = rows_.size();
      T* corner =
          reinterpret_cast<T*>(matrix.data) + tokens_.begin * tokenStride + firstRow * rowStride;
      forEach([&](V& value, Index token, Index row) {
        function(value, corner + token * tokenStride + row * rowStride, rowStride, rows - row);
      });
    });
  }

  void add(const Matrix& matrix, Real scale) {
    forEachElement(matrix, rows_.begin, [=](V& value, auto* elements, Index stride, Index count) {
      value = multiplyAdd(loadElements(elements, stride, count), broadcast(scale), value);
    });
  }

  V values_[kMostVectors];
  Range rows_;
  Range tokens_;
};

}  // namespace weftlt::cpu::WEFTLT_ISA
