// The kernel for few tokens, which reads the swizzled weight as it lies.
//
// A vector of the weight is one piece from each of several rows. Times the same piece of a token,
// repeated, it adds to a few partial sums for each row, which are added up once, at the end of K.
// So every column of D goes through the same operations in the same order, whatever N is.
#pragma once

#include "cpu/kernels/prefetcher.h"
#include "cpu/kernels/tile.h"

namespace weftlt::cpu::WEFTLT_ISA {

template <class OperandType>
struct Decode {
  using Operand = OperandType;
  using Real = typename Operand::Real;
  using Sums = Vector<Real>;

  static constexpr Index kStripRows = kPanelRows;
  static constexpr bool kReadsInPlace = true;
  static constexpr Index kSumBytes = kPieceBytes;
  static constexpr Index kChunkVectors = kChunkBytes / kVectorBytes;

  /// How many of a chunk's vectors one pass has the registers for.
  WEFTLT_INLINE static constexpr Index passVectors(Index tokens) {
    Index vectors = kChunkVectors;
    while (vectors * tokens > kAccumulators) vectors /= 2;
    return vectors;
  }

  WEFTLT_INLINE static constexpr Index passes(Index tokens) {
    return kChunkVectors / passVectors(tokens);
  }

  static const std::byte* stage(const Matrix& strip, Index /*chunks*/, std::byte* /*scratch*/) {
    return strip.data;
  }

  template <Index kTokens>
  static void multiply(const Tile& tile, Prefetcher& ahead) {
    for (Index pass = 0; pass < passes(kTokens); ++pass) {
      multiplyPass<kTokens, passVectors(kTokens)>(tile, pass * passVectors(kTokens), ahead);
    }
    if (tile.lastBlock) addUp(tile, kTokens);
  }

 private:
  WEFTLT_INLINE static std::byte* partialSums(const Tile& tile, Index token, Index vector) {
    return tile.sums + token * kChunkBytes + vector * kVectorBytes;
  }

  template <Index kTokens, Index kVectors>
  WEFTLT_INLINE static void multiplyPass(const Tile tile, Index firstVector,
                                         Prefetcher& prefetcher) {
    Sums sums[kTokens * kVectors];
    WEFTLT_UNROLL
    for (Index i = 0; i < kTokens * kVectors; ++i) {
      const std::byte* saved = partialSums(tile, i / kVectors, firstVector + i % kVectors);
      sums[i] = tile.firstBlock ? Sums{} : load<Sums>(saved);
    }

    Prefetcher ahead = prefetcher;  // a copy can stay in registers
    const std::byte* weights = tile.weights + firstVector * kVectorBytes;
    const std::byte* tokens = tile.tokens;
    for (Index chunk = 0; chunk < tile.chunks; ++chunk) {
      ahead.step();
      if constexpr (passes(kTokens) == 1) nudgeHardwarePrefetcher(weights);
      WEFTLT_UNROLL
      for (Index step = 0; step < Operand::kSteps; ++step) {
        accumulate<kTokens, kVectors>(weights, tokens, step, sums);
      }
      weights += kChunkBytes;
      tokens += kTokens * Operand::kSteps * kPieceBytes;
    }
    prefetcher = ahead;

    WEFTLT_UNROLL
    for (Index i = 0; i < kTokens * kVectors; ++i) {
      store(partialSums(tile, i / kVectors, firstVector + i % kVectors), sums[i]);
    }
  }

  /// The shorter side is the inner loop, so that fewer operands wait in registers.
  template <Index kTokens, Index kVectors>
  WEFTLT_INLINE static void accumulate(const std::byte* weights, const std::byte* tokens,
                                       Index step, Sums* sums) {
    constexpr bool kTokensInside = kTokens < kVectors;
    WEFTLT_UNROLL
    for (Index i = 0; i < kTokens * kVectors; ++i) {
      const Index token = kTokensInside ? i % kTokens : i / kVectors;
      const Index vector = kTokensInside ? i / kTokens : i % kVectors;
      Sums& sum = sums[token * kVectors + vector];
      sum = Operand::accumulate(
          Operand::unpack(load<Words>(weights + vector * kVectorBytes), step),
          broadcastPiece(tokens + (token * Operand::kSteps + step) * kPieceBytes), sum);
    }
  }

  static void addUp(const Tile& tile, Index tokens) {
    constexpr Index kParts = kLanesPerPiece<Real>;
    for (Index token = 0; token < tokens; ++token) {
      for (Index vector = 0; vector < kChunkVectors; vector += kParts) {
        Sums parts[kParts];
        WEFTLT_UNROLL
        for (Index i = 0; i < kParts; ++i)
          parts[i] = load<Sums>(partialSums(tile, token, vector + i));
        deinterleave(parts);
        WEFTLT_UNROLL
        for (Index i = 1; i < kParts; ++i) parts[0] += parts[i];
        store(tile.sums + (token * kChunkVectors + vector) / kParts * kVectorBytes, parts[0]);
      }
    }
  }
};

}  // namespace weftlt::cpu::WEFTLT_ISA
