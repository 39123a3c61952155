// The kernel for many tokens: outer products on a strip of the weight that is unpacked and
// transposed into the cache once, and then serves every tile of tokens.
#pragma once

#include "cpu/micro/tile.h"
#include "cpu/simd/arithmetic.h"
#include "cpu/simd/prefetcher.h"
#include "cpu/simd/squares.h"
#include "cpu/unpack/transpose_chunk.h"

namespace weftlt::cpu::WEFTLT_ISA {

/// The multiply loop, which all the unpackers of one arithmetic share.
template <class Arithmetic>
struct OuterProduct {
  using Sum = typename Arithmetic::Sum;
  using Word = typename Arithmetic::Word;

  static constexpr Index kPassVectors = kAccumulators / kTileTokens;
  static constexpr Index kPassRows = kPassVectors * kLanes<Sum>;
  static constexpr Index kStripRows = greater(kPassRows, kPanelRows);
  /// Of one row, or of one token.
  static constexpr Index kStepWords = kLanesPerPiece<Sum>;

  template <Index kTokens>
  static void multiply(const Tile& tile, Prefetcher& ahead) {
    const Index steps = tile.steps;
    for (Index row = 0; row < kStripRows; row += kPassRows) {
      if constexpr (sizeof(Sum) == sizeof(float)) {
        if (tile.scales != nullptr) {
          multiplyScaled<kTokens>(tile, steps, row, ahead);
          continue;
        }
      }
      if constexpr (kVectorBytes == 64 && kTokens > 4) {
        // A loop of its own, since a branch in it makes GCC spill.
        if (tile.fetchesFromL2) {
          multiplyPass<kTokens, kPassVectors, false, true>(tile, steps, row, ahead);
          continue;
        }
      }
      multiplyPass<kTokens, kPassVectors, false>(tile, steps, row, ahead);
    }
  }

 private:
  /// One word of each of the strip's rows.
  static constexpr Index kWordBytes = kStripRows * sizeof(Word);

  struct Places {
    static constexpr Index kRows = kStripRows;
    static constexpr Index kLanesPerSum = 1;
    static constexpr Index kMostHeld = kAccumulators / (kVectorBytes == 64 ? 2 : 3);
    const Tile& tile;
    Index row;
    std::byte* corner = tile.sums + row * sizeof(Sum);  // or GCC keeps an address for each sum

    WEFTLT_INLINE std::byte* sums(Index token, Index vector) const {
      return corner + token * kStripRows * sizeof(Sum) + vector * kVectorBytes;
    }
    WEFTLT_INLINE Floats scales(Index runRow, Index vector) const {
      return load<Floats>(tile.scales + runRow + row + vector * kLanes<Sum>);
    }
  };

  /// A run of integers is over so soon that storing the totals takes a third of the time. In two
  /// halves they stay in registers, if the tokens are enough to hide a multiply-add's latency.
  template <Index kTokens>
  WEFTLT_INLINE static void multiplyScaled(const Tile& tile, Index steps, Index row,
                                           Prefetcher& ahead) {
    if constexpr (std::is_integral_v<Sum> && kVectorBytes == 64 && kTokens > 4) {
      Prefetcher idle;
      multiplyPass<kTokens, kPassVectors / 2, true>(tile, steps, row, ahead);
      multiplyPass<kTokens, kPassVectors / 2, true>(tile, steps, row + kPassRows / 2, idle);
    } else {
      multiplyPass<kTokens, kPassVectors, true>(tile, steps, row, ahead);
    }
  }

  /// Brings the weights of three words on into L1, and the tokens of four steps on.
  WEFTLT_INLINE static void fetchFromL2(const Word* weights, const Word* tokens, Index word) {
    const auto rows = reinterpret_cast<std::uintptr_t>(weights) + (word + 3) * kWordBytes;
    WEFTLT_UNROLL
    for (Index line = 0; line < kWordBytes; line += kCacheLineBytes) prefetch(rows + line, true);
    const auto later = reinterpret_cast<std::uintptr_t>(tokens) + 4 * kTileTokens * kPieceBytes;
    if (word < 2) prefetch(later + word * kCacheLineBytes, true);
  }

  template <Index kTokens, Index kVectors>
  WEFTLT_INLINE static void sumSquares(const Word*& weights, const Word*& tokens, const Word* end,
                                       Prefetcher& ahead, Vector<Sum>* sums) {
    Squares<Vector<Sum>, kTokens, kVectors> squares(sums);
    do {
      ahead.step();
      WEFTLT_UNROLL
      for (Index word = 0; word < kStepWords; word += 2) {
        squares.add(
            [&](Index vector, Index half) WEFTLT_INLINE_LAMBDA {
              return load<Words>(weights + (word + half) * kStripRows + vector * kLanes<Sum>);
            },
            [&](Index token) WEFTLT_INLINE_LAMBDA { return tokens + token * kStepWords + word; });
      }
      weights += kStepWords * kStripRows;
      tokens += kStepWords * kTokens;
    } while (tokens != end);
  }

  template <Index kTokens, Index kVectors, bool kScaled, bool kFetchesFromL2 = false>
  [[gnu::noinline]] static void multiplyPass(const Tile& given, Index steps, Index row,
                                             Prefetcher& prefetcher) {
    const Tile tile = given;  // copies can stay in registers
    Prefetcher ahead = prefetcher;
    const Word* weights = reinterpret_cast<const Word*>(tile.weights) + row;
    const Word* tokens = reinterpret_cast<const Word*>(tile.tokens);

    const auto sumRun = [&](Vector<Sum>* sums, Index /*row*/, Index chunks) WEFTLT_INLINE_LAMBDA {
      const Word* end = tokens + chunks * steps * kStepWords * kTokens;
      if constexpr (kHasSquares)
        return sumSquares<kTokens, kVectors>(weights, tokens, end, ahead, sums);
      do {
        ahead.step();
        WEFTLT_UNROLL
        for (Index word = 0; word < kStepWords; ++word) {
          if constexpr (kFetchesFromL2) fetchFromL2(weights, tokens, word);
          WEFTLT_UNROLL
          for (Index i = 0; i < kTokens * kVectors; ++i) {
            const auto rows = load<Words>(weights + word * kStripRows + i % kVectors * kLanes<Sum>);
            const auto token = broadcast(load<Word>(tokens + i / kVectors * kStepWords + word));
            sums[i] = Arithmetic::accumulate(rows, bitCast<Words>(token), sums[i]);
          }
        }
        weights += kStepWords * kStripRows;
        tokens += kStepWords * kTokens;
      } while (tokens != end);
    };
    RegisterTile<Arithmetic, kTokens, kVectors, Places>::template sum<kScaled>(tile, {tile, row},
                                                                               sumRun);
    prefetcher = ahead;
  }
};

template <class UnpackerType>
struct Prefill {
  using Unpacker = UnpackerType;
  using Loop = OuterProduct<typename Unpacker::Arithmetic>;
  using Sum = typename Loop::Sum;
  using Word = typename Loop::Word;

  static constexpr Index kStripRows = Loop::kStripRows;
  static constexpr Index kStagedBytes = Unpacker::kSteps * kPieceBytes;
  static constexpr Index kSumBytes = sizeof(Sum);

  static constexpr bool kHasStreams = false;
  static constexpr Index streamedTokens() { return 0; }

  static constexpr Index paces(Index /*tokens*/) {
    return kStripRows / Loop::kPassRows * Unpacker::kSteps;
  }

  /// Writes the strip as [step][word][row]. For squares, the words are then paired.
  static const std::byte* stage(const Matrix& strip, const Tile& tile, std::byte* scratch,
                                Prefetcher& /*ahead*/) {
    Unpacker unpacker{tile.weightType};
    const Index chunks = tile.chunks;
    for (Index row = 0; row < kStripRows; row += kLanes<Sum>) {
      // A strip that lacks some panels repeats its first; those sums are never stored.
      const std::byte* pieces = strip.at(row < strip.outer ? row : 0, 0);
      Word* staged = reinterpret_cast<Word*>(scratch) + row;
      for (Index chunk = 0, runRow = row; chunk < chunks; runRow += kStripRows) {
        unpacker.takeZeros(tile.zeros, runRow);
        for (const Index end = lesser(chunk + tile.runChunks, chunks); chunk < end; ++chunk) {
          Word* first = staged + chunk * Unpacker::kSteps * Loop::kStepWords * kStripRows;
          Vector<Word> before{};
          transposeChunk<Word>(unpacker, pieces + chunk * kChunkBytes,
                               [&](Index word, Vector<Word> words) WEFTLT_INLINE_LAMBDA {
                                 if constexpr (kHasSquares) {
                                   if (word % 2 == 0) return void(before = words);
                                   pairWords(before, words);
                                   store(first + (word - 1) * kStripRows, before);
                                 }
                                 store(first + word * kStripRows, words);
                               });
        }
      }
    }
    return scratch;
  }

  static constexpr auto kStage = stage;
};

}  // namespace weftlt::cpu::WEFTLT_ISA
