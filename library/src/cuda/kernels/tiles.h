// How a problem is cut into the tiles that thread blocks compute.
#pragma once

#include <cstdint>
#include <limits>

#include "core/error.h"
#include "core/problem.h"
#include "cuda/estimates.h"
#include "cuda/kernels/experts.h"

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
  /// If `paired`, each even tile has the same tokens as the next, which may have no rows.
  explicit Tiling(const Problem& problem, bool paired = false)
      : pairShift_(paired ? 1 : 0),
        rowTiles_(ceilDiv(problem.m(), kSlots << pairShift_)),
        tokenTiles_(ceilDiv(problem.n(), kTokens)) {
    const Index tiles = countTiles(problem, kSlots << pairShift_, kTokens) << pairShift_;
    if (tiles > std::numeric_limits<std::int32_t>::max()) {
      fail(WEFTLT_STATUS_NOT_SUPPORTED, "the problem has ", tiles, " tiles; the limit is 2^31");
    }
    count_ = tiles;
  }

  /// With groups it is the most that there can be. The tiles past the last have no tokens.
  WEFTLT_INLINE unsigned count() const { return count_; }
  WEFTLT_INLINE bool isPaired() const { return pairShift_ != 0; }

  /// Whole warps call it.
  WEFTLT_DEVICE Tile<kSlots> at(const Problem& problem, unsigned index) const {
    const auto rowsAt = [&, inPair = index & pairShift_](unsigned rowTile) {
      return RowTile<kSlots>(problem, rowTile << pairShift_ | inPair);
    };
    index >>= pairShift_;
    if (problem.groups.present()) {
      // Only the experts' real tiles get numbers, so the blocks have equal work whatever the
      // counts.
      const ExpertTokens found = findTokenTile<kTokens>(problem, index / rowTiles_);
      return {found.expert, rowsAt(index % rowTiles_), found.tokens};
    }
    const unsigned batch = index / (rowTiles_ * tokenTiles_);
    index %= rowTiles_ * tokenTiles_;
    const unsigned bandStart = index / rowTiles_ / kBandTiles * kBandTiles;
    const auto bandWidth = static_cast<unsigned>(lesser(kBandTiles, tokenTiles_ - bandStart));
    index -= bandStart * rowTiles_;
    return {batch, rowsAt(index / bandWidth),
            piece(bandStart + index % bandWidth, kTokens, problem.n())};
  }

 private:
  static constexpr unsigned kBandTiles = 2048 / kTokens;

  unsigned pairShift_;
  unsigned rowTiles_;
  unsigned tokenTiles_;
  unsigned count_ = 0;
};

}  // namespace weftlt::cuda
