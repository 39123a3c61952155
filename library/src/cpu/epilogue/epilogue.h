// The epilogue, on one tile's sums while they are in L1.
#pragma once

#include "cpu/epilogue/composed_epilogue.h"
#include "cpu/epilogue/tile_values.h"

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
[[gnu::noinline]] void finishTile(const Problem& problem, const FinishedSums& tile) {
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

/// Converts int32 sums first. They have at most kEpilogueTokens.
template <class Real>
void finishIntegers(const Problem& problem, const FinishedSums& tile) {
  constexpr Index kRows = kEpilogueVectors<Real> * kLanes<Real>;
  using Integers = VectorOf<std::int32_t, kLanes<Real>>;
  // finishTile reads whole vectors from wherever the second half begins.
  Real converted[2][kEpilogueTokens * kRows + kPanelRows];
  const auto convert = [&](const std::byte* sums, Index stride, Real* to) {
    for (Index token = 0; sums != nullptr && token < tile.tokens.size(); ++token) {
      const auto* from = reinterpret_cast<const std::int32_t*>(sums) + token * stride;
      for (Index row = 0; row < tile.rows.size(); row += kLanes<Real>)
        store(to + token * kRows + row,
              __builtin_convertvector(load<Integers>(from + row), Vector<Real>));
    }
    return reinterpret_cast<const std::byte*>(to);
  };
  finishTile<Real>(problem, {convert(tile.sums, tile.stride, converted[0]), kRows,
                             convert(tile.firstHalf, tile.firstHalfStride, converted[1]), kRows,
                             tile.rows, tile.tokens});
}

/// Cuts sums of any shape into tiles that one pass takes.
template <class Real>
WEFTLT_INLINE void finishInTiles(const Problem& problem, const FinishedSums& all) {
  const bool takesAnyShape = problem.composed == nullptr && !problem.integerSums;
  const Index mostRows =
      kLanes<Real> * (takesAnyShape && all.tokens.size() == 1 ? TileValues<Real>::kMostVectors
                                                              : kEpilogueVectors<Real>);
  if (!problem.integerSums && all.rows.size() <= mostRows &&
      ceilDiv(all.rows.size(), kLanes<Real>) * all.tokens.size() <= TileValues<Real>::kMostVectors)
    return finishTile<Real>(problem, all);

  const Index bytes = finishedBytes(problem);
  for (Index token = 0; token < all.tokens.size(); token += kEpilogueTokens) {
    for (Index row = 0; row < all.rows.size(); row += mostRows) {
      FinishedSums tile = all;
      tile.sums += (token * all.stride + row) * bytes;
      if (all.firstHalf != nullptr) tile.firstHalf += (token * all.firstHalfStride + row) * bytes;
      tile.rows.begin += row;
      tile.rows.end = lesser(tile.rows.begin + mostRows, all.rows.end);
      tile.tokens.begin += token;
      tile.tokens.end = lesser(tile.tokens.begin + kEpilogueTokens, all.tokens.end);
      (problem.integerSums ? finishIntegers<Real> : finishTile<Real>)(problem, tile);
    }
  }
}

inline void finish(const Problem& problem, const FinishedSums& sums) {
  problem.finishesInDouble() ? finishInTiles<double>(problem, sums)
                             : finishInTiles<float>(problem, sums);
}

}  // namespace weftlt::cpu::WEFTLT_ISA
