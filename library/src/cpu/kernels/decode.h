// The kernel for few tokens, which reads the swizzled weight as it lies.
//
// A vector of the weight is one piece from each of several rows. Times the same piece of a token,
// repeated, it adds to a few partial sums for each row, which are added up once, at the end of K.
// So every column of D goes through the same operations in the same order, whatever N is. With a
// word from each row the lanes are rows, and the partial sums are several vectors instead.
#pragma once

#include "cpu/kernels/prefetcher.h"
#include "cpu/kernels/tile.h"

namespace weftlt::cpu::WEFTLT_ISA {

template <class OperandType>
struct Decode {
  using Operand = OperandType;
  using Arithmetic = typename Operand::Arithmetic;
  using Sum = typename Arithmetic::Sum;

  static constexpr Index kStripRows = kPanelRows;
  static constexpr bool kReadsInPlace = true;
  static constexpr Index kSumBytes = Operand::kRowBytes;
  static constexpr Index kVectorRows = kVectorBytes / Operand::kRowBytes;
  static constexpr Index kPanelVectors = kPanelRows / kVectorRows;
  /// How often a chunk goes through its rows.
  static constexpr Index kTurns = kPieceBytes / Operand::kRowBytes;

  /// Sums that the turns alternate between, so that a multiply-add need not wait for the last. Only
  /// integers give the same bits in any number of them.
  WEFTLT_INLINE static constexpr Index chains(Index tokens) {
    if (std::is_integral_v<Sum>) return lesser(kTurns, tokens == 1 ? 2 : 1);
    return lesser(kTurns, kAccumulators / kGroupTokens);
  }

  /// How many of a panel's vectors one pass has the registers for.
  WEFTLT_INLINE static constexpr Index passVectors(Index tokens) {
    Index vectors = kPanelVectors;
    while (vectors * chains(tokens) * tokens > kAccumulators) vectors /= 2;
    return vectors;
  }

  /// How often the tile steps its prefetcher for each chunk.
  WEFTLT_INLINE static constexpr Index passes(Index tokens) {
    return kPanelVectors / passVectors(tokens);
  }

  static const std::byte* stage(const Matrix& strip, const Tile& /*tile*/, std::byte* /*scratch*/) {
    return strip.data;
  }

  template <Index kTokens>
  static void multiply(const Tile& tile, Prefetcher& ahead) {
    // Words are always scaled, and the wider types never.
    for (Index first = 0; first < kPanelVectors; first += passVectors(kTokens)) {
      (tile.scales != nullptr ? multiplyPass<kTokens, Operand::kMayHaveScales>
                              : multiplyPass<kTokens, (kTurns > 1)>)(tile, first, ahead);
    }
    if (!tile.lastBlock || kTurns > 1) return;
    if constexpr (std::is_integral_v<Sum>) {
      if (tile.scales != nullptr) return addUp<float>(tile, kTokens);
    }
    addUp<Sum>(tile, kTokens);
  }

 private:
  /// From one vector of a panel on.
  struct Places {
    static constexpr Index kRows = kStripRows;
    static constexpr Index kLanesPerSum = Operand::kRowBytes / sizeof(Sum);
    const Tile& tile;
    Index first;

    WEFTLT_INLINE std::byte* sums(Index token, Index vector) const {
      return tile.sums + (token * kPanelVectors + first + vector) * kVectorBytes;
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
    const Tile tile = given;  // copies can stay in registers
    Prefetcher ahead = prefetcher;
    const Places places{tile, firstVector};
    Operand operands[kVectors];
    WEFTLT_UNROLL
    for (Operand& operand : operands) operand = Operand{tile.weightType};
    const std::byte* weights = tile.weights + firstVector * kVectorBytes;
    const std::byte* tokens = tile.tokens;

    const auto sumRun = [&](Vector<Sum>* sums, Index row, Index chunks) WEFTLT_INLINE_LAMBDA {
      Vector<Sum> further[kChains][kCount] = {};  // of which `sums` stands for the first
      WEFTLT_UNROLL
      for (Index i = 0; i < kVectors; ++i) operands[i].takeZeros(tile.zeros, row + places.rowOf(i));
      do {
        ahead.step();
        if constexpr (passes(kTokens) == 1)
          Operand::kMayHaveScales ? fetchFarAhead(weights) : nudgeHardwarePrefetcher(weights);
        WEFTLT_UNROLL
        for (Index i = 0; i < kTurns * kVectors; ++i) {
          const Index turn = i / kVectors;
          const Index vector = i % kVectors;
          const Index chain = turn % kChains;
          accumulate<kTokens, kVectors>(
              operands[vector],
              load<Words>(weights + (turn * kPanelVectors + vector) * kVectorBytes), tokens, turn,
              (chain == 0 ? sums : further[chain]) + vector);
        }
        weights += kChunkBytes;
        tokens += kTokens * Operand::kSteps * kPieceBytes;
      } while (--chunks > 0);
      WEFTLT_UNROLL
      for (Index i = kCount; i < kChains * kCount; ++i)
        sums[i % kCount] += further[i / kCount][i % kCount];
    };
    RegisterTile<Arithmetic, kTokens, kVectors, Places>::template sum<kScaled>(tile, places,
                                                                               sumRun);
    prefetcher = ahead;
  }

  template <Index kTokens, Index kVectors>
  WEFTLT_INLINE static void accumulate(const Operand& operand, Words raw, const std::byte* tokens,
                                       Index turn, Vector<Sum>* sums) {
    WEFTLT_UNROLL
    for (Index step = 0; step < Operand::kSteps; ++step) {
      const Words weights = operand.unpack(raw, step);
      const Index byte =
          (turn * Operand::kSteps + step) * Operand::kRowBytes;  // of a token's chunk
      WEFTLT_UNROLL
      for (Index token = 0; token < kTokens; ++token) {
        const std::byte* at =
            tokens + (byte / kPieceBytes * kTokens + token) * kPieceBytes + byte % kPieceBytes;
        const Words repeated =
            kTurns == 1 ? broadcastPiece(at) : broadcast(load<std::uint32_t>(at));
        sums[token * kVectors] = Arithmetic::accumulate(weights, repeated, sums[token * kVectors]);
      }
    }
  }

  template <class Total>
  static void addUp(const Tile& tile, Index tokens) {
    constexpr Index kParts = kLanesPerPiece<Total>;
    for (Index vector = 0; vector < tokens * kPanelVectors; vector += kParts) {
      Vector<Total> parts[kParts];
      WEFTLT_UNROLL
      for (Index i = 0; i < kParts; ++i)
        parts[i] = load<Vector<Total>>(tile.sums + (vector + i) * kVectorBytes);
      deinterleave(parts);
      WEFTLT_UNROLL
      for (Index i = 1; i < kParts; ++i) parts[0] += parts[i];
      store(tile.sums + vector / kParts * kVectorBytes, parts[0]);
    }
  }
};

}  // namespace weftlt::cpu::WEFTLT_ISA
