// A register tile: what the loops tell a microkernel of it, and its way through scaled runs.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "cpu/dispatch/microkernel.h"
#include "cpu/simd/prefetcher.h"

namespace weftlt::cpu::WEFTLT_ISA {

/// One strip of the weight times a few tokens, over one span.
struct Tile {
  const std::byte* weights;  // as the microkernel's stage() left them, or else as they lie
  std::byte* staged;         // the scratch of that stage
  const std::byte* tokens;
  Index tokenCount;
  DataType weightType;
  Index rows;        // that the weight has in this strip
  Index panelBytes;  // from one of its panels to the next, as they lie
  Index chunks;
  Index steps;  // pieces of a token in a chunk
  Index runChunks;
  /// Each as [run][row of the strip]. With no scales there is one run, and the sums stay as they
  /// are.
  const float* scales;
  const std::uint8_t* zeros;
  const TokenRun* tokenRuns;  // [run][token]
  std::byte* sums;            // running ones, which the first span starts from zero
  /// Where the last span leaves them, as [token][row of the strip]. A form that keeps them in that
  /// order all along finds this equal to `sums`.
  std::byte* finished;
  bool firstTile;  // of the strip's
  bool lastTile;
  bool firstSpan;
  bool lastSpan;
  bool fetchesFromL2;  // see CoreTraits
};

struct TileFunctions {
  /// Entry i takes a tile of i + 1 tokens.
  void (*ofTokens[kMostTileTokens])(const Tile&, Prefetcher&);
};

template <class Loop, Index... kIndex>
constexpr TileFunctions tilesOf(std::integer_sequence<Index, kIndex...> /*sizes*/) {
  return {{Loop::template multiply<kIndex + 1>...}};
}

template <class Loop>
inline constexpr TileFunctions kTilesOf =
    tilesOf<Loop>(std::make_integer_sequence<Index, kTileTokens>{});

/// The lanes that share a row of the weight.
template <class Sum>
inline constexpr Index kLanesPerPiece = kPieceBytes / sizeof(Sum);

/// A register tile's way through its runs. `Places` says where its sums lie in memory, how many
/// lanes share each (kLanesPerSum), how many totals the registers have room for (kMostHeld), and
/// what the scales of a vector are.
///
/// `body(sums, row, chunks)` adds one run's products to sums[token * kVectors + vector]. The run's
/// scales and zero points begin at `row` of the tile's.
template <class Arithmetic, Index kTokens, Index kVectors, class Places>
class RegisterTile {
  using Sum = typename Arithmetic::Sum;
  static constexpr bool kIntegers = std::is_integral_v<Sum>;
  static constexpr Index kCount = kTokens * kVectors;

 public:
  template <bool kScaled, class Body>
  WEFTLT_INLINE static void sum(const Tile& tile, const Places& places, const Body& body) {
    if constexpr (kScaled) {
      sumScaledRuns(tile, places, body);
    } else {
      sumOneRun(tile, places, body);
    }
  }

 private:
  template <class Body>
  WEFTLT_INLINE static void sumOneRun(const Tile& tile, const Places& places, const Body& body) {
    Vector<Sum> sums[kCount];
    WEFTLT_UNROLL
    for (Index i = 0; i < kCount; ++i) {
      sums[i] = tile.firstSpan ? Vector<Sum>{}
                               : load<Vector<Sum>>(places.sums(i / kVectors, i % kVectors));
      if constexpr (Arithmetic::kOffset != 0) sums[i] += start(tile.tokenRuns, i / kVectors);
    }
    body(sums, 0, tile.chunks);
    WEFTLT_UNROLL
    for (Index i = 0; i < kCount; ++i) store(places.sums(i / kVectors, i % kVectors), sums[i]);
  }

  /// The totals stay in registers if there is room for both. In memory they must start as zero.
  template <class Body>
  WEFTLT_INLINE static void sumScaledRuns(const Tile& tile, Places places, const Body& body) {
    constexpr bool kHoldsTotals = kCount <= Places::kMostHeld;
    Floats held[kHoldsTotals ? kCount : 1];
    const auto totalAt = [&](Index i) WEFTLT_INLINE_LAMBDA -> void* {
      return kHoldsTotals ? static_cast<void*>(&held[i]) : places.sums(i / kVectors, i % kVectors);
    };
    WEFTLT_UNROLL
    for (Index i = 0; kHoldsTotals && i < kCount; ++i)
      held[i] = load<Floats>(places.sums(i / kVectors, i % kVectors));

    const TokenRun* runs = tile.tokenRuns;
    for (Index row = 0, left = tile.chunks; left > 0;
         row += Places::kRows, left -= tile.runChunks) {
      Vector<Sum> sums[kCount];
      WEFTLT_UNROLL
      for (Index i = 0; i < kCount; ++i) sums[i] = start(runs, i / kVectors);
      body(sums, row, lesser(left, tile.runChunks));
      forgetValue(places.corner);
      if (kIntegers || runs != nullptr) {
        addScaled<true>(places, row, runs, sums, totalAt);
        runs += kTokens;
      } else {
        addScaled<false>(places, row, runs, sums, totalAt);
      }
    }
    WEFTLT_UNROLL
    for (Index i = 0; kHoldsTotals && i < kCount; ++i)
      store(places.sums(i / kVectors, i % kVectors), held[i]);
  }

  /// Each lane takes off its own offsets, since lanes are scaled before they are added up.
  WEFTLT_INLINE static Vector<Sum> start(const TokenRun* runs, Index token) {
    if constexpr (Arithmetic::kOffset == 0) {
      return Vector<Sum>{};
    } else if constexpr (Places::kLanesPerSum == 1) {
      return broadcast<Sum>(0 - Arithmetic::kOffset * runs[token].sum);
    } else {
      return 0 - Arithmetic::kOffset *
                     broadcastPiece(reinterpret_cast<const std::byte*>(runs[token].wordSums));
    }
  }

  template <bool kScalesTokens, class TotalAt>
  WEFTLT_INLINE static void addScaled(const Places& places, Index row, const TokenRun* runs,
                                      const Vector<Sum>* sums, const TotalAt& totalAt) {
    Floats scales[kVectors];
    WEFTLT_UNROLL
    for (Index vector = 0; vector < kVectors; ++vector) scales[vector] = places.scales(row, vector);
    WEFTLT_UNROLL
    for (Index token = 0; token < kTokens; ++token) {
      const float tokenScale = kScalesTokens ? runs[token].scale : 1;
      WEFTLT_UNROLL
      for (Index i = token * kVectors; i < (token + 1) * kVectors; ++i) {
        Floats value = kIntegers ? __builtin_convertvector(bitCast<Ints>(sums[i]), Floats)
                                 : bitCast<Floats>(sums[i]);
        if constexpr (kScalesTokens) value *= tokenScale;
        store(totalAt(i), multiplyAdd(value, scales[i % kVectors], load<Floats>(totalAt(i))));
      }
    }
  }
};

}  // namespace weftlt::cpu::WEFTLT_ISA
