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

template <class Real>
[[gnu::noinline]] void finishTile(const Problem& problem, const TileSums& tile) {
  const auto* sums = reinterpret_cast<const Real*>(tile.sums);
  const auto* firstHalf = reinterpret_cast<const Real*>(tile.firstHalf);
  const Range tokens = tile.tokens;
  Range rows = tile.rows;
  if (!problem.stacked()) {
    TileValues<Real> values(problem, sums, tile.stride, rows, tokens);
    if (problem.gate == Gate::none)
      return activateAndStore<Real>(problem, values, nullptr, rows, tokens);
    const TileValues<Real> up = values.splitOddRows();
    return activateAndStore(problem, values, &up, up.rows(), tokens);
  }

  const Index half = problem.m() / 2;
  const Index skipped = greater(half - rows.begin, 0);
  rows.begin += skipped;
  TileValues<Real> second(problem, sums + skipped, tile.stride, rows, tokens);
  TileValues<Real> first(problem, firstHalf + skipped, tile.firstHalfStride,
                         {rows.begin - half, rows.end - half}, tokens);
  const bool gateFirst = problem.gate == Gate::gateUp;
  activateAndStore(problem, gateFirst ? first : second, gateFirst ? &second : &first, first.rows(),
                   tokens);
}

/// Converts int32 sums, as many at a time as a tile of `Real` holds.
template <class Real>
void finishIntegers(const Problem& problem, const TileSums& tile) {
  constexpr Index kRows = kEpilogueVectors<Real> * kLanes<Real>;
  using Integers = VectorOf<std::int32_t, kLanes<Real>>;
  // finishTile reads whole vectors from wherever the second half begins.
  Real converted[2][kGroupTokens * kRows + kPanelRows];
  const auto finishPart = [&](Range rows, Range tokens) {
    const auto convert = [&](const std::byte* sums, Index stride, Real* to) {
      for (Index token = 0; sums != nullptr && token < tokens.size(); ++token) {
        const auto* from = reinterpret_cast<const std::int32_t*>(sums) +
                           (tokens.begin + token) * stride + rows.begin;
        for (Index row = 0; row < rows.size(); row += kLanes<Real>)
          store(to + token * kRows + row,
                __builtin_convertvector(load<Integers>(from + row), Vector<Real>));
      }
      return reinterpret_cast<const std::byte*>(to);
    };
    finishTile<Real>(problem, {convert(tile.sums, tile.stride, converted[0]),
                               kRows,
                               convert(tile.firstHalf, tile.firstHalfStride, converted[1]),
                               kRows,
                               {tile.rows.begin + rows.begin, tile.rows.begin + rows.end},
                               {tile.tokens.begin + tokens.begin, tile.tokens.begin + tokens.end}});
  };
  for (Index across = 0; across * kGroupTokens < tile.tokens.size(); ++across) {
    for (Index down = 0; down * kRows < tile.rows.size(); ++down)
      finishPart(piece(down, kRows, tile.rows.size()),
                 piece(across, kGroupTokens, tile.tokens.size()));
  }
}

inline void finish(const Problem& problem, const TileSums& tile) {
  if (problem.integerSums)
    return (problem.finishesInDouble() ? finishIntegers<double> : finishIntegers<float>)(problem,
                                                                                         tile);
  (problem.finishesInDouble() ? finishTile<double> : finishTile<float>)(problem, tile);
}

}  // namespace weftlt::cpu::WEFTLT_ISA
