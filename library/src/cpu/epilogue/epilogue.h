// The epilogue, on one tile's sums while they are in L1.
#pragma once

#include "cpu/epilogue/composed_epilogue.h"
#include "cpu/epilogue/one_pass.h"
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
  constexpr Index kMostVectors = TileValues<Real>::kMostVectors;
  const Index vectors = ceilDiv(all.rows.size(), kLanes<Real>);
  const bool takesAnyShape = problem.composed == nullptr && !problem.integerSums;
  const Index mostVectors =
      takesAnyShape && all.tokens.size() == 1 ? kMostVectors : kEpilogueVectors<Real>;
  if (!problem.integerSums && vectors <= mostVectors && vectors * all.tokens.size() <= kMostVectors)
    return finishTile<Real>(problem, all);

  const Index bytes = finishedBytes(problem);
  const Index mostRows = mostVectors * kLanes<Real>;
  const Index mostTokens = takesAnyShape && vectors <= 2 ? kMostVectors / 2 : kEpilogueTokens;
  for (Index token = 0; token < all.tokens.size(); token += mostTokens) {
    for (Index row = 0; row < all.rows.size(); row += mostRows) {
      // Field by field: a copy of the whole would wait until D's stores had left the core.
      const FinishedSums tile{
          all.sums + (token * all.stride + row) * bytes,
          all.stride,
          all.firstHalf != nullptr ? all.firstHalf + (token * all.firstHalfStride + row) * bytes
                                   : nullptr,
          all.firstHalfStride,
          {all.rows.begin + row, lesser(all.rows.begin + row + mostRows, all.rows.end)},
          {all.tokens.begin + token,
           lesser(all.tokens.begin + token + mostTokens, all.tokens.end)}};
      (problem.integerSums ? finishIntegers<Real> : finishTile<Real>)(problem, tile);
    }
  }
}

inline void finish(const Problem& problem, const FinishedSums& sums) {
  if (finishesInOnePass(problem, sums)) return finishInOnePass(problem, sums);
  problem.finishesInDouble() ? finishInTiles<double>(problem, sums)
                             : finishInTiles<float>(problem, sums);
}

}  // namespace weftlt::cpu::WEFTLT_ISA
