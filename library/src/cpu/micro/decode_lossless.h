// Decode on bf16_lossless, which it expands in registers. Its sums are those of bf16, bit for bit.
#pragma once

#include "cpu/micro/decode.h"
#include "cpu/unpack/lossless.h"

namespace weftlt::cpu::WEFTLT_ISA {

/// The unpacker is one of bf16.
template <class Unpacker>
struct LosslessDecode : Decode<Unpacker> {
  using Loop = LosslessDecode;
  static constexpr bool kReadsLossless = true;

  template <Index kTokens>
  static void multiply(const Tile& tile, Prefetcher& ahead) {
    for (Index first = 0; first < Plain::kPanelVectors; first += Plain::passVectors(kTokens))
      multiplyPass<kTokens>(tile, first, ahead);
    if (tile.lastSpan) Plain::template addUp<float>(tile, kTokens);
  }

 private:
  using Plain = Decode<Unpacker>;
  using Arithmetic = typename Unpacker::Arithmetic;
  using Places = typename Plain::Places;

  template <Index kTokens>
  [[gnu::noinline]] static void multiplyPass(const Tile& given, Index firstVector,
                                             Prefetcher& prefetcher) {
    constexpr Index kVectors = Plain::passVectors(kTokens);
    constexpr Index kChunkTokenBytes = kTokens * Unpacker::kSteps * kPieceBytes;
    constexpr Index kBlockChunks = 2 * kQuarters;
    const Tile tile = given;  // copies can stay in registers
    Prefetcher ahead = prefetcher;
    const Index first = firstVector * kVectorBytes;

    const auto sumRun = [&](Floats* sums, Index /*row*/, Index chunks) WEFTLT_INLINE_LAMBDA {
      const std::byte* tokens = tile.tokens;
      const auto* block = reinterpret_cast<const lossless::Block*>(tile.weights);
      const auto addBlock = [&](const auto& highBytes) WEFTLT_INLINE_LAMBDA {
        WEFTLT_UNROLL
        for (Index quarter = 0; quarter < kQuarters; ++quarter, tokens += 2 * kChunkTokenBytes) {
          constexpr Index kShare = sizeof *block / kQuarters;
          const std::byte* place = reinterpret_cast<const std::byte*>(block) + quarter * kShare;
          kVectors == Plain::kPanelVectors ? ahead.stepOver<kShare>(place, 2) : ahead.step(2);
          WEFTLT_UNROLL
          for (Index vector = 0; vector < kVectors; ++vector) {
            if (kTokens > 1) forgetValue(tokens);  // or their loads are shared, and spilled
            const Index at = first + vector * kVectorBytes;
            const auto low = load<Bytes>(block->lowBytes + quarter * kChunkBytes + at);
            const Bytes high = highBytes(quarter, at);
            accumulate<kTokens, kVectors>(zip<0>(low, high), tokens, sums + vector);
            accumulate<kTokens, kVectors>(zip<1>(low, high), tokens + kChunkTokenBytes,
                                          sums + vector);
          }
        }
      };
      for (; chunks > 0; chunks -= kBlockChunks, ++block) {
        if (block->hasExceptions()) [[unlikely]] {
          alignas(kCacheLineBytes) std::uint8_t highBytes[lossless::kValues];
          writeHighBytes(*block, highBytes);
          addBlock([&](Index quarter, Index at) WEFTLT_INLINE_LAMBDA {
            return load<Bytes>(highBytes + quarter * kChunkBytes + at);
          });
        } else {
          addBlock(TabledHighBytes(*block));
        }
      }
    };
    RegisterTile<Arithmetic, kTokens, kVectors, Places>::template sum<false>(
        tile, Places{tile, firstVector}, sumRun);
    prefetcher = ahead;
  }

  /// One vector of a chunk.
  template <Index kTokens, Index kVectors>
  WEFTLT_INLINE static void accumulate(Bytes weights, const std::byte* tokens, Floats* sums) {
    WEFTLT_UNROLL
    for (Index i = 0; i < Unpacker::kSteps * kTokens; ++i) {
      Floats& sum = sums[i % kTokens * kVectors];
      sum = Arithmetic::accumulate(Unpacker::unpack(bitCast<Words>(weights), i / kTokens),
                                   broadcastPiece(tokens + i * kPieceBytes), sum);
      finishHere(sum);
    }
  }
};

}  // namespace weftlt::cpu::WEFTLT_ISA
