// Deals a batch of matrices out to the threads, a panel at a time.
#pragma once

#include "cpu/threads/parallel.h"
#include "layout/matrix.h"

namespace weftlt::cpu {

/// Calls `function(batch, lines)` for each panel.
template <class Function>
void forEachPanel(const Context& context, const Matrix& matrix, Index batches,
                  const Function& function) {
  constexpr double kElementsPerWorker = 16 << 10;
  const Index panels = ceilDiv(matrix.outer, kPanelRows);
  const auto elements = static_cast<double>(matrix.outer * matrix.inner * batches);
  forEachItem(context, workersFor(context, elements, kElementsPerWorker), panels * batches,
              [&](int /*worker*/, Index item) {
                function(item / panels, piece(item % panels, kPanelRows, matrix.outer));
              });
}

/// Calls `function(batch, line, k)` at every `step` of each line.
template <class Function>
void forEachStep(const Context& context, const Matrix& matrix, Index batches, Index step,
                 const Function& function) {
  forEachPanel(context, matrix, batches, [&](Index batch, Range lines) {
    for (Index line = lines.begin; line < lines.end; ++line) {
      for (Index k = 0; k < matrix.inner; k += step) function(batch, line, k);
    }
  });
}

}  // namespace weftlt::cpu
