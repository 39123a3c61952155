// The tiles of AMX. They read a strip that is staged as [word][part][row], while the tokens stream
// past from L2. A *step* is the 16 words of K that one product of plates takes. Every sum goes
// through K in order, so its bits do not depend on N.
#pragma once

#include "cpu/micro/tile.h"
#include "cpu/simd/amx.h"
#include "cpu/unpack/transpose_chunk.h"

namespace weftlt::cpu::WEFTLT_ISA {

/// Two plates of tokens times two of weights fill the other four with sums.
inline constexpr int kPanels = 2;
inline constexpr Index kStripRows = kPanels * kPanelRows;
inline constexpr Index kPlateBytes = kPlateLines * kVectorBytes;
inline constexpr Index kLineBytes =
    kPanels * kVectorBytes;  // of a strip's sums, or of one staged word
static_assert(kMostTileTokens == 2 * kPlateLines && kLineTokens == kPlateLines);

template <int kCount, class Function>
WEFTLT_INLINE void unrolled(const Function& function) {
  if constexpr (kCount > 0) {
    unrolled<kCount - 1>(function);
    function(std::integral_constant<int, kCount - 1>{});
  }
}

/// `nextWeights()` gives each step's staged weights in turn.
template <PlateWords kWords, int kTokenPlates, int kParts, class NextWeights>
WEFTLT_INLINE void multiplySteps(const Tile& tile, Index steps, const NextWeights& nextWeights) {
  const auto placeOf = [sums = tile.sums](int plate) {
    return sums + plate / kPanels * kPanels * kPlateBytes + plate % kPanels * kVectorBytes;
  };
  unrolled<kTokenPlates * kPanels>([&, first = tile.firstSpan](auto plate) WEFTLT_INLINE_LAMBDA {
    first ? clearPlate<plate>() : streamPlate<plate>(placeOf(plate), kLineBytes);
  });

  const Index tokenBytes = tile.tokenCount * kVectorBytes;
  for (const std::byte* tokens = tile.tokens; steps > 0; --steps, tokens += tokenBytes) {
    const std::byte* weights = nextWeights();
    unrolled<kParts * kTokenPlates * kPanels>([&](auto i) WEFTLT_INLINE_LAMBDA {
      constexpr int kPart = i / (kTokenPlates * kPanels);
      constexpr int kSums = i % (kTokenPlates * kPanels);
      constexpr int kTokens = 4 + kSums / kPanels;
      constexpr int kRows = 6 + kSums % kPanels;
      // A plate cannot be loaded while it is in use, so each load comes as late as it can.
      if constexpr (kPart == 0 && kSums % kPanels == 0)
        streamPlate<kTokens>(tokens + kSums / kPanels * kPlateBytes, kVectorBytes);
      if constexpr (kSums < kPanels)
        loadPlate<kRows>(weights + kPart * kLineBytes + kSums * kVectorBytes, kParts * kLineBytes);
      multiplyPlates<kWords, kSums, kTokens, kRows>();
    });
  }
  unrolled<kTokenPlates * kPanels>(
      [&](auto plate) WEFTLT_INLINE_LAMBDA { storePlate<plate>(placeOf(plate), kLineBytes); });
}

template <PlateWords kWords, int kParts>
struct Staged {
  template <int kTokenPlates>
  static void multiply(const Tile& tile, Prefetcher& prefetcher) {
    constexpr Index kStepBytes = kParts * kPanels * kPlateBytes;
    Prefetcher ahead = prefetcher;  // a copy can stay in registers
    const Index stepChunks = kLanesPerPiece<float> / tile.steps;
    const std::byte* weights = tile.staged;
    multiplySteps<kWords, kTokenPlates, kParts>(tile, tile.chunks / stepChunks,
                                                [&]() WEFTLT_INLINE_LAMBDA {
                                                  ahead.stepInPairs(stepChunks);
                                                  weights += kStepBytes;
                                                  return weights - kStepBytes;
                                                });
    prefetcher = ahead;
  }
};

/// For a weight with no scales to take in. It is staged a few steps ahead of its products, which
/// hide that work. Decode does so in every tile, within a few steps' room, and prefill only in a
/// strip's first.
template <class Unpacker, PlateWords kWords, Form kForm>
struct Staging {
  static constexpr Index kStepChunks = kLanesPerPiece<float> / Unpacker::kSteps;
  static constexpr Index kStepVectors = kPanels * kPlateLines;
  static constexpr Index kLead = 2;

  template <int kTokenPlates>
  static void multiply(const Tile& tile, Prefetcher& prefetcher) {
    if constexpr (kForm == Form::prefill) {
      if (!tile.firstTile)
        return Staged<kWords, 1>::template multiply<kTokenPlates>(tile, prefetcher);
    }
    Prefetcher ahead = prefetcher;
    const Unpacker unpacker{tile.weightType};
    const Index steps = tile.chunks / kStepChunks;
    const Index panelBytes = tile.panelBytes;
    // A strip that lacks a panel repeats its first; those sums are never stored.
    const Index apart = tile.rows > kPanelRows ? panelBytes : 0;
    const std::byte* strip = tile.weights;
    Words ring[2 * kLead][kStepVectors];
    const auto placeOf = [&, staged = reinterpret_cast<Words*>(tile.staged)](Index step) {
      return kForm == Form::decode ? ring[step & (2 * kLead - 1)] : staged + step * kStepVectors;
    };
    const auto stage = [&](Index step) WEFTLT_INLINE_LAMBDA {
      if (step >= steps) return;
      const Index offset = step * kStepChunks * kChunkBytes;
      ahead.stepInPanels<kPanels, kStepChunks>(strip, offset, panelBytes);
      WEFTLT_UNROLL
      for (Index i = 0; i < kStepChunks * kPanels; ++i) {
        const Index chunk = i / kPanels;
        const Index panel = i % kPanels;
        Words* target = placeOf(step) + chunk * kStepVectors / kStepChunks + panel;
        transposeChunk<std::uint32_t>(
            unpacker, strip + panel * apart + offset + chunk * kChunkBytes,
            [&](Index word, Words words) WEFTLT_INLINE_LAMBDA { target[word * kPanels] = words; });
      }
    };
    for (Index step = 0; step < kLead; ++step) stage(step);
    Index step = 0;
    multiplySteps<kWords, kTokenPlates, 1>(tile, steps, [&]() WEFTLT_INLINE_LAMBDA {
      stage(step + kLead);
      return reinterpret_cast<const std::byte*>(placeOf(step++));
    });
    prefetcher = ahead;
  }
};

template <class Loop>
inline constexpr TileFunctions kPlateTiles = [] {
  TileFunctions tiles{};
  for (Index i = 0; i < kPlateLines; ++i) {
    tiles.ofTokens[i] = Loop::template multiply<1>;
    tiles.ofTokens[kPlateLines + i] = Loop::template multiply<2>;
  }
  return tiles;
}();

}  // namespace weftlt::cpu::WEFTLT_ISA
