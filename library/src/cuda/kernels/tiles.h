// How a problem is cut into the tiles that thread blocks compute.
#pragma once

#include <cstdint>
#include <limits>

#include "core/error.h"
#include "core/problem.h"

namespace weftlt::cuda {

/// The weight's rows in one tile's kSlots slots. With a stacked gate the slots are split between
/// the two halves of the weight, so that a tile always holds both factors of its outputs.
template <int kSlots>
struct RowTile {
  Index first;  // the row in slot 0
  Index limit;  // M, or H if stacked
  int span;     // slots with successive rows

  WEFTLT_INLINE RowTile(const Problem& problem, Index index)
      : first(index * spanOf(problem)), limit(limitOf(problem)), span(spanOf(problem)) {}

  WEFTLT_INLINE static Index count(const Problem& problem) {
    return ceilDiv(limitOf(problem), spanOf(problem));
  }

  WEFTLT_INLINE bool has(int slot) const { return first + (slot & (span - 1)) < limit; }

  /// A slot past the end repeats the last row, so that it can be read, though not stored.
  WEFTLT_INLINE Index row(int slot) const {
    return lesser(first + (slot & (span - 1)), limit - 1) + (slot < span ? 0 : limit);
  }

 private:
  WEFTLT_INLINE static int spanOf(const Problem& problem) {
    return problem.stacked() ? kSlots / 2 : kSlots;
  }
  WEFTLT_INLINE static Index limitOf(const Problem& problem) {
    return problem.stacked() ? problem.m() / 2 : problem.m();
  }
};

template <int kSlots>
struct Tile {
  Index batch;
  RowTile<kSlots> rows;
  Range tokens;
};

/// Numbers the tiles so that those which run together share their operands in L2: a band of
/// tokens stays there while the weight passes once.
template <int kSlots, int kTokens>
class Tiling {
 public:
  /// Each tile may be launched as `parts` blocks.
  explicit Tiling(const Problem& problem, Index parts = 1)
      : rowTiles_(RowTile<kSlots>::count(problem)), tokenTiles_(ceilDiv(problem.n(), kTokens)) {
    const Index tiles = countFor(problem);
    if (tiles * parts > std::numeric_limits<std::int32_t>::max()) {
      fail(WEFTLT_STATUS_NOT_SUPPORTED, "the problem has ", tiles, " tiles; the limit is 2^31");
    }
    count_ = tiles;
  }

  /// With groups it is the most that there can be. The tiles past the last have no tokens.
  static Index countFor(const Problem& problem) {
    // Each expert that has tokens may end in a short tile.
    const Index tokenTiles =
        problem.groups.shareTokens()
            ? (problem.n() + problem.mostBusyBatches() * (kTokens - 1)) / kTokens
            : ceilDiv(problem.n(), kTokens) * problem.batches;
    return RowTile<kSlots>::count(problem) * tokenTiles;
  }

  WEFTLT_INLINE unsigned count() const { return count_; }

  WEFTLT_INLINE Tile<kSlots> at(const Problem& problem, unsigned index) const {
    if (problem.groups.present()) return inGroups(problem, index);
    const unsigned batch = index / (rowTiles_ * tokenTiles_);
    index %= rowTiles_ * tokenTiles_;
    const unsigned bandStart = index / rowTiles_ / kBandTiles * kBandTiles;
    const auto bandWidth = static_cast<unsigned>(lesser(kBandTiles, tokenTiles_ - bandStart));
    index -= bandStart * rowTiles_;
    return {batch,
            {problem, index / bandWidth},
            piece(bandStart + index % bandWidth, kTokens, problem.n())};
  }

 private:
  static constexpr unsigned kBandTiles = 2048 / kTokens;

  /// Only the experts' real tiles get numbers, so the blocks have equal work whatever the counts.
  WEFTLT_INLINE Tile<kSlots> inGroups(const Problem& problem, unsigned index) const {
    Tile<kSlots> tile{0, {problem, index % rowTiles_}, {}};
    Index tokenTile = index / rowTiles_;
    for (Range tokens; tile.batch < problem.batches; ++tile.batch) {
      tokens = problem.groups.tokens(tile.batch, tokens.end, problem.n());
      const Index begin = tokens.begin + tokenTile * kTokens;
      if (begin < tokens.end) {
        tile.tokens = {begin, lesser(begin + kTokens, tokens.end)};
        break;
      }
      tokenTile -= ceilDiv(tokens.size(), kTokens);
    }
    return tile;
  }

  unsigned rowTiles_;
  unsigned tokenTiles_;
  unsigned count_ = 0;
};

}  // namespace weftlt::cuda
