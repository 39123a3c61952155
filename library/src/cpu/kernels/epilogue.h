// The epilogue, on one tile's sums while they are in L1.
#pragma once

#include "cpu/kernels/composed_epilogue.h"
#include "cpu/kernels/tile_values.h"

namespace weftlt::cpu::WEFTLT_ISA {

/// `first` is the accumulator, or the gate if there is an `up`. `rows` are D's.
template <class Real>
WEFTLT_INLINE void activateAndStore(const Problem& problem, TileValues<Real>& first,
                                    const TileValues<Real>* up, Range rows, Range tokens) {
  if (problem.composed != nullptr)
    return runComposed(problem, first, up != nullptr ? *up : first, rows, tokens);
  first.activate(problem.activation);
  if (up != nullptr) first.multiplyBy(*up);
  first.storeTo(problem.d, rows.begin);
}

/// Finishes a tile and stores it. With a stacked gate, `rows` reach into the second half of the
/// weight, and `firstHalf` has the sums of the rows H before them.
template <class Real>
[[gnu::noinline]] void finishTile(const Problem& problem, const Real* sums, Index sumStride,
                                  const Real* firstHalf, Index firstHalfStride, Range rows,
                                  Range tokens) {
  if (!problem.stacked()) {
    TileValues<Real> values(problem, sums, sumStride, rows, tokens);
    if (problem.gate == Gate::none)
      return activateAndStore<Real>(problem, values, nullptr, rows, tokens);
    const TileValues<Real> up = values.splitOddRows();
    return activateAndStore(problem, values, &up, up.rows(), tokens);
  }

  const Index half = problem.m() / 2;
  const Index skipped = greater(half - rows.begin, 0);
  rows.begin += skipped;
  TileValues<Real> second(problem, sums + skipped, sumStride, rows, tokens);
  TileValues<Real> first(problem, firstHalf + skipped, firstHalfStride,
                         {rows.begin - half, rows.end - half}, tokens);
  const bool gateFirst = problem.gate == Gate::gateUp;
  activateAndStore(problem, gateFirst ? first : second, gateFirst ? &second : &first, first.rows(),
                   tokens);
}

}  // namespace weftlt::cpu::WEFTLT_ISA
