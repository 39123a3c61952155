// The copies in f32 that the direct form makes of what it cannot read as it lies.
#pragma once

#include "cpu/micro/direct_tiles.h"
#include "layout/matrix.h"

namespace weftlt::cpu::WEFTLT_ISA::direct {

/// Turns a square of lines that lie `stride` apart. Lines past the last repeat it. Calls
/// `take(i, vector)` with element i of each line, for the first `count` elements.
template <class T, class Taker>
WEFTLT_INLINE void transposeSquare(const T* corner, Index stride, Index lines, Index count,
                                   const Taker& take) {
  Floats square[kWidth];
  WEFTLT_UNROLL
  for (Index i = 0; i < kWidth; ++i)
    square[i] = loadSome(corner + lesser(i, lines - 1) * stride, count);
  deinterleave(square);
  WEFTLT_UNROLL
  for (Index i = 0; i < kWidth; ++i) {
    if (i < count) take(i, square[i]);
  }
}

/// Writes each line contiguously, and up to a vector past its end.
template <class T>
[[gnu::noinline]] void copyLines(const Matrix& matrix, Index batch, Range lines, Range span,
                                 float* copy, Index stride) {
  if (matrix.swizzled) {
    constexpr Index kLength = kPieceBytes / sizeof(T);
    constexpr Index kRun = lesser(kLength, kWidth);
    for (Index line = lines.begin; line < lines.end; ++line, copy += stride) {
      const T* piece = matrix.element<T>(line, span.begin, batch);
      for (Index k = 0; k < span.size(); k += kLength, piece += kLength * kPanelRows) {
        if constexpr (std::is_same_v<T, float>) {
          store(copy + k, load<VectorOf<float, kLength>>(piece));
        } else {
          for (Index i = 0; i < kLength; i += kRun) store(copy + k + i, loadSome(piece + i, kRun));
        }
      }
    }
    return;
  }
  const T* corner = matrix.element<T>(lines.begin, span.begin, batch);
  const Index lineStride = matrix.outerStride, depthStride = matrix.innerStride;
  if (depthStride == 1 || lines.size() == 1) {
    for (Index line = 0; line < lines.size(); ++line, corner += lineStride, copy += stride) {
      for (Index k = 0; k < span.size(); k += kWidth)
        store(copy + k, loadElements(corner + k * depthStride, depthStride, span.size() - k));
    }
    return;
  }
  for (Index k = 0; k < span.size(); k += kWidth) {
    for (Index line = 0; line < lines.size(); line += kWidth) {
      transposeSquare(corner + k * depthStride + line, depthStride, span.size() - k,
                      lines.size() - line, [&](Index i, Floats values) WEFTLT_INLINE_LAMBDA {
                        store(copy + (line + i) * stride + k, values);
                      });
    }
  }
}

/// Writes the rows as [pass][k][row]. If they are swizzled they begin a panel.
template <class T>
[[gnu::noinline]] void copyAcrossRows(const Matrix& matrix, Index batch, Range rows, Range span,
                                      float* copy) {
  const Index depth = span.size();
  const auto placeOf = [&](Index row, Index k) WEFTLT_INLINE_LAMBDA {
    return copy + (row / kPassRows * depth + k) * kPassRows + row % kPassRows;
  };
  if (!matrix.swizzled && matrix.outerStride == 1) {
    for (Index k = 0; k < depth; ++k) {
      const T* line = matrix.element<T>(rows.begin, span.begin + k, batch);
      for (Index row = 0; row < rows.size(); row += kWidth)
        store(placeOf(row, k), loadElements(line + row, 1, rows.size() - row));
    }
    return;
  }
  for (Index row = 0; row < rows.size(); row += kWidth) {
    const T* first = matrix.element<T>(rows.begin + row, span.begin, batch);
    float* place = placeOf(row, 0);
    if (!matrix.swizzled) {
      for (Index k = 0; k < depth; k += kWidth) {
        transposeSquare(first + k, matrix.outerStride, rows.size() - row, depth - k,
                        [&](Index i, Floats values)
                            WEFTLT_INLINE_LAMBDA { store(place + (k + i) * kPassRows, values); });
      }
      continue;
    }
    constexpr Index kLength = kPieceBytes / sizeof(T);
    for (Index k = 0; k < depth; k += kLength) {
      Floats pieces[kLength];
      WEFTLT_UNROLL
      for (Index i = 0; i < kLength; ++i)
        pieces[i] = loadWhole<T>(first + k * kPanelRows + i * kWidth);
      deinterleave(pieces);
      WEFTLT_UNROLL
      for (Index i = 0; i < kLength; ++i) {
        if (k + i < depth) store(place + (k + i) * kPassRows, pieces[i]);
      }
    }
  }
}

}  // namespace weftlt::cpu::WEFTLT_ISA::direct
