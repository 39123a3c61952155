// Decode on several panels at once, since memory gives a core more from several streams than from
// one. The panels take turns, a burst of chunks each, and their sums wait in L1. Each sum still
// goes through the same operations in the same order.
#pragma once

#include "cpu/micro/tile.h"

namespace weftlt::cpu::WEFTLT_ISA {

/// `Loop` is a decode with `addBurst`. See TileKernel::multiplyStreams.
template <class Loop>
class Streams {
 public:
  /// More do better to fetch one panel while they multiply the last.
  static constexpr Index kMostTokens = 2 * Loop::Unpacker::kSteps;

  static void multiply(const Tile& tile, Index streams) {
    multiplyUpTo<kMostTokens>(tile, streams);
  }

 private:
  using Sum = typename Loop::Sum;
  static constexpr Index kChunkTokenBytes = Loop::Unpacker::kSteps * kPieceBytes;

  template <Index kTokens>
  WEFTLT_INLINE static void multiplyUpTo(const Tile& tile, Index streams) {
    if constexpr (kTokens > 1) {
      if (tile.tokenCount < kTokens) return multiplyUpTo<kTokens - 1>(tile, streams);
    }
    // Each stream goes on into the panel that follows it in memory.
    const Index panels = ceilDiv(tile.rows, kPanelRows), rounds = ceilDiv(panels, streams);
    for (Index round = 0; round < rounds; ++round)
      multiplyRound<kTokens>(tile, round, rounds, ceilDiv(panels - round, rounds));
  }

  /// So many panels, which lie `apart`.
  template <Index kTokens>
  [[gnu::noinline]] static void multiplyRound(const Tile& given, Index first, Index apart,
                                              Index streams) {
    using Sums = Vector<Sum>[kTokens * Loop::kPanelVectors];
    Sums waiting[kMostStreams];
    for (Index stream = 0; stream < streams; ++stream) {
      WEFTLT_UNROLL
      for (Vector<Sum>& sum : waiting[stream]) sum = Vector<Sum>{};
    }

    const std::byte* weights = given.weights + first * given.panelBytes;
    const std::byte* tokens = given.tokens;
    const Index streamBytes = apart * given.panelBytes;
    Index left = given.chunks;
    const auto addBursts = [&]<Index kChunks>() WEFTLT_INLINE_LAMBDA {
      for (; left >= kChunks; left -= kChunks) {
        for (Index stream = 0; stream < streams; ++stream)
          addBurst<kTokens, kChunks>(weights + stream * streamBytes, tokens, waiting[stream]);
        weights += Loop::bytesOf(kChunks);
        tokens += kChunks * kTokens * kChunkTokenBytes;
      }
    };
    addBursts.template operator()<Loop::burstChunks(kTokens)>();
    if constexpr (Loop::burstChunks(kTokens) > Loop::kLeastBurst)
      addBursts.template operator()<Loop::kLeastBurst>();

    Tile tile = given;
    for (Index stream = 0; stream < streams; ++stream) {
      tile.sums = reinterpret_cast<std::byte*>(waiting[stream]);
      tile.finished =
          given.finished + (first + stream * apart) * kTokens * kPanelRows * sizeof(Sum);
      Loop::template addUp<Sum>(tile, kTokens);
    }
  }

  template <Index kTokens, Index kChunks>
  WEFTLT_INLINE static void addBurst(const std::byte* weights, const std::byte* tokens,
                                     Vector<Sum>* waiting) {
    constexpr Index kVectors = Loop::passVectors(kTokens), kBytes = Loop::bytesOf(kChunks);
    auto next = reinterpret_cast<std::uintptr_t>(weights) + kBytes;
    // Before so many chunks of a pass. The hardware alone keeps up only with short bursts.
    const auto fetch = [&](Index chunks) WEFTLT_INLINE_LAMBDA {
      const Index bytes = kChunks > 2 ? kBytes * chunks / (kChunks * Loop::paces(kTokens)) : 0;
      WEFTLT_UNROLL
      for (Index line = 0; line < bytes; line += kCacheLineBytes) prefetchInto<1>(next + line);
      next += bytes;
    };
    for (Index first = 0; first < Loop::kPanelVectors; first += kVectors, waiting += kVectors) {
      if (kTokens > 1) forgetValue(tokens);  // or the passes share their loads, and spill them

      Vector<Sum> sums[kTokens * kVectors];
      WEFTLT_UNROLL
      for (Index i = 0; i < kTokens * kVectors; ++i)
        sums[i] = waiting[i / kVectors * Loop::kPanelVectors + i % kVectors];
      Loop::template addBurst<kTokens, kChunks>(weights, first, tokens, sums, fetch);
      WEFTLT_UNROLL
      for (Index i = 0; i < kTokens * kVectors; ++i)
        waiting[i / kVectors * Loop::kPanelVectors + i % kVectors] = sums[i];
    }
  }
};

}  // namespace weftlt::cpu::WEFTLT_ISA
