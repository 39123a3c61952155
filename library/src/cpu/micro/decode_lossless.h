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

  static constexpr Index kBlockChunks = 2 * kQuarters;
  static constexpr Index kLeastBurst = kBlockChunks;
  static constexpr Index burstChunks(Index /*tokens*/) { return kBlockChunks; }
  static constexpr Index bytesOf(Index /*chunks*/) { return sizeof(lossless::Block); }

  template <Index kTokens, Index kChunks, class Fetch>
  WEFTLT_INLINE static void addBurst(const std::byte* weights, Index firstVector,
                                     const std::byte* tokens, Floats* sums, const Fetch& fetch) {
    addBlock<kTokens>(*reinterpret_cast<const lossless::Block*>(weights), firstVector, tokens, sums,
                      [&](const std::byte* /*quarter*/) WEFTLT_INLINE_LAMBDA { fetch(2); });
  }

 private:
  static constexpr Index kQuarterBytes = sizeof(lossless::Block) / kQuarters;
  using Plain = Decode<Unpacker>;
  using Arithmetic = typename Unpacker::Arithmetic;
  using Places = typename Plain::Places;

  template <Index kTokens>
  [[gnu::noinline]] static void multiplyPass(const Tile& given, Index firstVector,
                                             Prefetcher& prefetcher) {
    constexpr Index kVectors = Plain::passVectors(kTokens);
    const Tile tile = given;  // copies can stay in registers
    Prefetcher ahead = prefetcher;
    const auto fetch = [&](const std::byte* quarter) WEFTLT_INLINE_LAMBDA {
      kVectors == Plain::kPanelVectors ? ahead.stepOver<kQuarterBytes>(quarter, 2) : ahead.step(2);
    };
    const auto sumRun = [&](Floats* sums, Index /*row*/, Index chunks) WEFTLT_INLINE_LAMBDA {
      const std::byte* tokens = tile.tokens;
      const auto* block = reinterpret_cast<const lossless::Block*>(tile.weights);
      for (; chunks > 0; chunks -= kBlockChunks, ++block) {
        addBlock<kTokens>(*block, firstVector, tokens, sums, fetch);
        tokens += kBlockChunks * kTokens * Unpacker::kSteps * kPieceBytes;
      }
    };
    RegisterTile<Arithmetic, kTokens, kVectors, Places>::template sum<false>(
        tile, Places{tile, firstVector}, sumRun);
    prefetcher = ahead;
  }

  /// One pass's vectors of it. It calls `fetch` before each quarter.
  template <Index kTokens, class Fetch>
  WEFTLT_INLINE static void addBlock(const lossless::Block& block, Index firstVector,
                                     const std::byte* tokens, Floats* sums, const Fetch& fetch) {
    constexpr Index kVectors = Plain::passVectors(kTokens);
    constexpr Index kChunkTokenBytes = kTokens * Unpacker::kSteps * kPieceBytes;
    const auto addWith = [&](const auto& highBytes) WEFTLT_INLINE_LAMBDA {
      WEFTLT_UNROLL
      for (Index quarter = 0; quarter < kQuarters; ++quarter, tokens += 2 * kChunkTokenBytes) {
        fetch(reinterpret_cast<const std::byte*>(&block) + quarter * kQuarterBytes);
        WEFTLT_UNROLL
        for (Index vector = 0; vector < kVectors; ++vector) {
          if (kTokens > 1) forgetValue(tokens);  // or their loads are shared, and spilled
          const Index at = (firstVector + vector) * kVectorBytes;
          const auto low = load<Bytes>(block.lowBytes + quarter * kChunkBytes + at);
          const Bytes high = highBytes(quarter, at);
          accumulate<kTokens, kVectors>(zip<0>(low, high), tokens, sums + vector);
          accumulate<kTokens, kVectors>(zip<1>(low, high), tokens + kChunkTokenBytes,
                                        sums + vector);
        }
      }
    };
    if (!block.hasExceptions()) [[likely]] {
      return addWith(TabledHighBytes(block));
    }
    alignas(kCacheLineBytes) std::uint8_t highBytes[lossless::kValues];
    writeHighBytes(block, highBytes);
    addWith([&](Index quarter, Index at) WEFTLT_INLINE_LAMBDA {
      return load<Bytes>(highBytes + quarter * kChunkBytes + at);
    });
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
