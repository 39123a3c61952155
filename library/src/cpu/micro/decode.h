// The kernel for few tokens, which reads the swizzled weight as it lies.
//
// A vector of the weight is one piece from each of several rows. Times the same piece of a token,
// repeated, it adds to a few partial sums for each row, which are added up once, at the end of K.
// So every column of D goes through the same operations in the same order, whatever N is. With a
// word from each row the lanes are rows, and the partial sums are several vectors instead.
#pragma once

#include "cpu/micro/tile.h"
#include "cpu/simd/prefetcher.h"

namespace weftlt::cpu::WEFTLT_ISA {

template <class UnpackerType>
struct Decode {
  using Unpacker = UnpackerType;
  using Arithmetic = typename Unpacker::Arithmetic;
  using Sum = typename Arithmetic::Sum;
  using Loop = Decode;

  static constexpr Index kStripRows = kPanelRows;
  static constexpr Index kStagedBytes = 0;
  static constexpr std::nullptr_t kStage = nullptr;
  static constexpr Index kSumBytes = Unpacker::kRowBytes;
  static constexpr Index kVectorRows = kVectorBytes / Unpacker::kRowBytes;
  static constexpr Index kPanelVectors = kPanelRows / kVectorRows;
  /// How often a chunk goes through its rows.
  static constexpr Index kTurns = kPieceBytes / Unpacker::kRowBytes;

  /// Sums that the turns alternate between, so that a multiply-add need not wait for the last. Only
  /// integers give the same bits in any number of them.
  WEFTLT_INLINE static constexpr Index chains(Index tokens) {
    if (std::is_integral_v<Sum>) return lesser(kTurns, tokens == 1 ? 2 : 1);
    return lesser(kTurns, kAccumulators / kTileTokens);
  }

  /// How many of a panel's vectors one pass has the registers for.
  WEFTLT_INLINE static constexpr Index passVectors(Index tokens) {
    Index vectors = kPanelVectors;
    while (vectors * chains(tokens) * tokens > kAccumulators) vectors /= 2;
    return vectors;
  }

  /// How often the tile steps its prefetcher for each chunk.
  static constexpr Index paces(Index tokens) { return kPanelVectors / passVectors(tokens); }

  static constexpr Index streamedTokens() {
    Index tokens = kTileTokens;
    while (tokens > 0 && paces(tokens) > 1) --tokens;
    return tokens;
  }

  template <Index kTokens>
  static void multiply(const Tile& tile, Prefetcher& ahead) {
    // Words are always scaled, and the wider types never.
    for (Index first = 0; first < kPanelVectors; first += passVectors(kTokens)) {
      (tile.scales != nullptr ? multiplyPass<kTokens, Unpacker::kMayHaveScales>
                              : multiplyPass<kTokens, (kTurns > 1)>)(tile, first, ahead);
    }
    if (!tile.lastSpan || kTurns > 1) return;
    if constexpr (std::is_integral_v<Sum>) {
      if (tile.scales != nullptr) return addUp<float>(tile, kTokens);
    }
    addUp<Sum>(tile, kTokens);
  }

  /// Whether Streams takes its few tokens. That is untimed with other widths.
  static constexpr bool kHasStreams =
      kVectorBytes == 32 && std::is_same_v<Sum, float> && !Unpacker::kMayHaveScales;
  static constexpr Index kLeastBurst = 1;
  static constexpr Index burstChunks(Index tokens) {
    return tokens == 1 ? 2 / Unpacker::kSteps : tokens == 2 ? 2 : 4;
  }
  static constexpr Index bytesOf(Index chunks) { return chunks * kChunkBytes; }

  /// One pass over a few chunks of a panel.
  template <Index kTokens, Index kChunks, class Fetch>
  WEFTLT_INLINE static void addBurst(const std::byte* weights, Index firstVector,
                                     const std::byte* tokens, Vector<Sum>* sums,
                                     const Fetch& fetch) {
    const Unpacker unpackers[passVectors(kTokens)] = {};
    WEFTLT_UNROLL
    for (Index chunk = 0; chunk < kChunks; ++chunk) {
      fetch(1);
      accumulate<kTokens>(unpackers, weights + chunk * kChunkBytes + firstVector * kVectorBytes,
                          tokens + chunk * kTokens * Unpacker::kSteps * kPieceBytes, 0, sums);
    }
  }

 protected:
  template <class>
  friend class Streams;

  /// From one vector of a panel on.
  struct Places {
    static constexpr Index kRows = kStripRows;
    static constexpr Index kMostHeld = kAccumulators / 3;
    static constexpr Index kLanesPerSum = Unpacker::kRowBytes / sizeof(Sum);
    const Tile& tile;
    Index first;
    std::byte* corner = tile.sums + first * kVectorBytes;  // or GCC keeps an address for each sum

    WEFTLT_INLINE std::byte* sums(Index token, Index vector) const {
      return corner + (token * kPanelVectors + vector) * kVectorBytes;
    }
    WEFTLT_INLINE Index rowOf(Index vector) const { return (first + vector) * kVectorRows; }
    WEFTLT_INLINE Floats scales(Index row, Index vector) const {
      const float* own = tile.scales + row + rowOf(vector);
      if constexpr (kLanesPerSum == 1) return load<Floats>(own);
      const auto four = bitCast<Floats>(broadcastPiece(reinterpret_cast<const std::byte*>(own)));
      return shuffle<kLanes<float>, rowWithinOwnPiece>(four, four);
    }
  };

  /// Taking it from the lane's own piece keeps the shuffle a cheap one.
  static constexpr std::size_t rowWithinOwnPiece(std::size_t lane) { return lane / 4 * 5; }

  template <Index kTokens, bool kScaled>
  [[gnu::noinline]] static void multiplyPass(const Tile& given, Index firstVector,
                                             Prefetcher& prefetcher) {
    constexpr Index kVectors = passVectors(kTokens);
    constexpr Index kCount = kTokens * kVectors;
    constexpr Index kChains = chains(kTokens);
    constexpr bool kHeavy = Unpacker::kMayHaveScales || kTokens * Unpacker::kSteps > kTileTokens;
    // Tiles that share a panel are at least half full. Narrower ones have no loads to spare.
    constexpr bool kSharesPanel = kTokens >= kTileTokens / 2 && kVectorBytes == 64;
    const Tile tile = given;  // copies can stay in registers
    Prefetcher ahead = prefetcher;
    const Places places{tile, firstVector};
    Unpacker unpackers[kVectors];
    WEFTLT_UNROLL
    for (Unpacker& unpacker : unpackers) unpacker = Unpacker{tile.weightType};
    const std::byte* weights = tile.weights + firstVector * kVectorBytes;
    const std::byte* tokens = tile.tokens;

    const auto sumRun = [&](Vector<Sum>* sums, Index row, Index chunks) WEFTLT_INLINE_LAMBDA {
      Vector<Sum> further[kChains][kCount] = {};  // of which `sums` stands for the first
      WEFTLT_UNROLL
      for (Index i = 0; i < kVectors; ++i)
        unpackers[i].takeZeros(tile.zeros, row + places.rowOf(i));
      // A step of so narrow a pass is too short to repay a branch.
      if constexpr (kHasStreams && paces(kTokens) >= kChunkBytes / kCacheLineBytes) {
        for (; chunks > kChunksPerTile && ahead.hasOnePanel(); chunks -= kChunksPerTile) {
          addBurst<kTokens, kChunksPerTile>(weights, 0, tokens, sums,
                                            [&](Index /*chunks*/)
                                                WEFTLT_INLINE_LAMBDA { ahead.stepWithinLine(); });
          weights += kChunksPerTile * kChunkBytes;
          tokens += kChunksPerTile * kTokens * Unpacker::kSteps * kPieceBytes;
        }
      }
      do {
        if (kSharesPanel && ahead.hasOnePanel()) [[likely]] {
          ahead.stepThroughPanel();
        } else {
          kVectors == kPanelVectors ? ahead.stepAt(weights, kHeavy) : ahead.step();
        }
        WEFTLT_UNROLL
        for (Index turn = 0; turn < kTurns; ++turn) {
          accumulate<kTokens>(unpackers, weights + turn * kPanelVectors * kVectorBytes, tokens,
                              turn, turn % kChains == 0 ? sums : further[turn % kChains]);
        }
        weights += kChunkBytes;
        tokens += kTokens * Unpacker::kSteps * kPieceBytes;
      } while (--chunks > 0);
      WEFTLT_UNROLL
      for (Index i = kCount; i < kChains * kCount; ++i)
        sums[i % kCount] += further[i / kCount][i % kCount];
    };
    RegisterTile<Arithmetic, kTokens, kVectors, Places>::template sum<kScaled>(tile, places,
                                                                               sumRun);
    prefetcher = ahead;
  }

  /// One side stays in registers while the other passes by. There is room only for the smaller.
  template <Index kTokens, Index kVectors>
  WEFTLT_INLINE static void accumulate(const Unpacker (&unpackers)[kVectors],
                                       const std::byte* weights, const std::byte* tokens,
                                       Index turn, Vector<Sum>* sums) {
    constexpr Index kSteps = Unpacker::kSteps;
    constexpr bool kHoldsWeights = kVectors <= kTokens && kTokens > 1;
    WEFTLT_UNROLL
    for (Index outer = 0; outer < kSteps * (kHoldsWeights ? kTokens : kVectors); ++outer) {
      WEFTLT_UNROLL
      for (Index inner = 0; inner < (kHoldsWeights ? kVectors : kTokens); ++inner) {
        const Index step = kHoldsWeights ? outer / kTokens : outer % kSteps;
        const Index token = kHoldsWeights ? outer % kTokens : inner;
        const Index vector = kHoldsWeights ? inner : outer / kSteps;
        const Index byte = (turn * kSteps + step) * Unpacker::kRowBytes;  // of a token's chunk
        const std::byte* at =
            tokens + (byte / kPieceBytes * kTokens + token) * kPieceBytes + byte % kPieceBytes;
        Vector<Sum>& sum = sums[token * kVectors + vector];
        sum = Arithmetic::accumulate(
            unpackers[vector].unpack(load<Words>(weights + vector * kVectorBytes), step),
            kTurns == 1 ? broadcastPiece(at) : broadcast(load<std::uint32_t>(at)), sum);
      }
    }
  }

  template <std::size_t kParts>
  static constexpr std::size_t laneOfRow(std::size_t row) {
    constexpr std::size_t kPieces = kVectorBytes / kPieceBytes;
    const std::size_t piece = row % kPieces;
    return (Unpacker::kCrossesRows ? piece / 2 + piece % 2 * 2 : piece) * kParts + row / kPieces;
  }

  template <class Total>
  static void addUp(const Tile& tile, Index tokens) {
    constexpr Index kParts = kLanesPerPiece<Total>;
    for (Index vector = 0; vector < tokens * kPanelVectors; vector += kParts) {
      Vector<Total> parts[kParts];
      WEFTLT_UNROLL
      for (Index i = 0; i < kParts; ++i)
        parts[i] = load<Vector<Total>>(tile.sums + (vector + i) * kVectorBytes);
      // Within pieces first, which is cheaper. That leaves the rows in order of piece and then
      // vector.
      WEFTLT_UNROLL
      for (Index count = kParts / 2; count > 0; count /= 2) {
        WEFTLT_UNROLL
        for (Index i = 0; i < count; ++i)
          parts[i] =
              unzip<0>(parts[2 * i], parts[2 * i + 1]) + unzip<1>(parts[2 * i], parts[2 * i + 1]);
      }
      parts[0] = shuffle<kLanes<Total>, laneOfRow<kParts>>(parts[0], parts[0]);
      store(tile.finished + vector / kParts * kVectorBytes, parts[0]);
    }
  }
};

}  // namespace weftlt::cpu::WEFTLT_ISA
