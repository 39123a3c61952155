// The kernel for many tokens: outer products on a strip of the weight that is unpacked and
// transposed into L1 once, and then serves every group of tokens.
#pragma once

#include "cpu/kernels/prefetcher.h"
#include "cpu/kernels/tile.h"

namespace weftlt::cpu::WEFTLT_ISA {

template <class OperandType>
struct Prefill {
  using Operand = OperandType;
  using Real = typename Operand::Real;
  using Word = typename Operand::Word;
  using Sums = Vector<Real>;

  static constexpr Index kVectors = kAccumulators / kGroupTokens;
  static constexpr Index kPassRows = kVectors * kLanes<Real>;
  static constexpr Index kStripRows = greater(kPassRows, kPanelRows);
  static constexpr bool kReadsInPlace = false;
  static constexpr Index kSumBytes = sizeof(Real);
  /// Words of one row, or of one token, in a chunk.
  static constexpr Index kChunkWords = Operand::kSteps * kLanesPerPiece<Real>;

  WEFTLT_INLINE static constexpr Index passes(Index /*tokens*/) { return kStripRows / kPassRows; }

  /// Writes the strip as [chunk][word][row].
  static const std::byte* stage(const Matrix& strip, Index chunks, std::byte* scratch) {
    for (Index row = 0; row < kStripRows; row += kLanes<Real>) {
      // A strip that lacks some panels repeats its first; those sums are never stored.
      const std::byte* pieces = strip.at(row < strip.outer ? row : 0, 0);
      Word* staged = reinterpret_cast<Word*>(scratch) + row;
      for (Index chunk = 0; chunk < chunks; ++chunk) {
        stageRows(pieces + chunk * kChunkBytes, staged + chunk * kChunkWords * kStripRows);
      }
    }
    return scratch;
  }

  template <Index kTokens>
  static void multiply(const Tile& tile, Prefetcher& ahead) {
    for (Index row = 0; row < kStripRows; row += kPassRows) multiplyPass<kTokens>(tile, row, ahead);
  }

 private:
  /// One chunk of as many rows as a vector has lanes.
  WEFTLT_INLINE static void stageRows(const std::byte* pieces, Word* staged) {
    constexpr Index kParts = kLanesPerPiece<Real>;
    WEFTLT_UNROLL
    for (Index step = 0; step < Operand::kSteps; ++step) {
      Sums parts[kParts];
      WEFTLT_UNROLL
      for (Index i = 0; i < kParts; ++i) {
        parts[i] = bitCast<Sums>(Operand::unpack(load<Words>(pieces + i * kVectorBytes), step));
      }
      deinterleave(parts);
      WEFTLT_UNROLL
      for (Index i = 0; i < kParts; ++i) store(staged + (step * kParts + i) * kStripRows, parts[i]);
    }
  }

  template <Index kTokens>
  WEFTLT_INLINE static void multiplyPass(const Tile tile, Index row, Prefetcher& prefetcher) {
    const auto saved = [&](Index i) {
      return tile.sums + (i / kVectors * kStripRows + row + i % kVectors * kLanes<Real>)*kSumBytes;
    };
    Sums sums[kTokens * kVectors];
    WEFTLT_UNROLL
    for (Index i = 0; i < kTokens * kVectors; ++i) {
      sums[i] = tile.firstBlock ? Sums{} : load<Sums>(saved(i));
    }

    Prefetcher ahead = prefetcher;  // a copy can stay in registers
    const Word* weights = reinterpret_cast<const Word*>(tile.weights) + row;
    const Word* tokens = reinterpret_cast<const Word*>(tile.tokens);
    for (Index chunk = 0; chunk < tile.chunks; ++chunk) {
      ahead.step();
      WEFTLT_UNROLL
      for (Index word = 0; word < kChunkWords; ++word) {
        WEFTLT_UNROLL
        for (Index i = 0; i < kTokens * kVectors; ++i) {
          const auto rows = load<Words>(weights + word * kStripRows + i % kVectors * kLanes<Real>);
          const auto token = broadcast(load<Word>(tokens + i / kVectors * kChunkWords + word));
          sums[i] = Operand::accumulate(rows, bitCast<Words>(token), sums[i]);
        }
      }
      weights += kChunkWords * kStripRows;
      tokens += kChunkWords * kTokens;
    }
    prefetcher = ahead;

    WEFTLT_UNROLL
    for (Index i = 0; i < kTokens * kVectors; ++i) store(saved(i), sums[i]);
  }
};

}  // namespace weftlt::cpu::WEFTLT_ISA
