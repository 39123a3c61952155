// A format is compiled into just two functions: one that unpacks a strip, and one that multiplies
// it in place by a sole token. All other loops are shared.
#if WEFTLT_VECTOR_BYTES == 16 && !defined(WEFTLT_NEON) && !defined(WEFTLT_KEEP_LOOPS)
#define WEFTLT_KEEP_LOOPS  // The portable products are calls, so unrolling only slows the build.
#endif

#include "cpu/micro/blocks.h"

#include "cpu/micro/block_dots.h"
#include "cpu/micro/prefill.h"

namespace weftlt::cpu::WEFTLT_ISA {
namespace {

/// Six tokens by this many vectors of sums, and as many totals, fill 24 registers.
constexpr Index kPassVectors = 2;
constexpr Index kDotStripRows = greater(kPassVectors * kLanes<float>, kPanelRows);
constexpr Index kDotStripVectors = kDotStripRows / kLanes<float>;

WEFTLT_INLINE Floats* totalsAt(const Tile& tile, Index token, Index vector) {
  return reinterpret_cast<Floats*>(tile.sums) + token * kDotStripVectors + vector;
}

// ---- Rounded tokens ----

/// Writes the strip as [chunk][vector].
template <class Format>
const std::byte* stageCodes(const Matrix& strip, const Tile& tile, std::byte* scratch,
                            Prefetcher& /*ahead*/) {
  for (Index vector = 0; vector < kDotStripVectors; ++vector) {
    unpackChunks<Format>(firstBlockOf(strip.data, tile, vector * kLanes<float>), tile.chunks,
                         reinterpret_cast<UnpackedChunk*>(scratch) + vector, kDotStripVectors);
  }
  return scratch;
}

template <class ChunkTerms>
struct StagedDots {
  template <Index kTokens>
  static void multiply(const Tile& tile, Prefetcher& prefetcher) {
    constexpr Index kCount = kTokens * kPassVectors;
    Prefetcher ahead = prefetcher;  // a copy can stay in registers
    for (Index first = 0; first < kDotStripVectors; first += kPassVectors) {
      const auto place = [&](Index i) WEFTLT_INLINE_LAMBDA {
        return totalsAt(tile, i / kPassVectors, first + i % kPassVectors);
      };
      Floats totals[kCount];
      WEFTLT_UNROLL
      for (Index i = 0; i < kCount; ++i) totals[i] = tile.firstSpan ? Floats{} : *place(i);
      const auto* chunks = reinterpret_cast<const UnpackedChunk*>(tile.weights) + first;
      const auto* records = reinterpret_cast<const typename ChunkTerms::Record*>(tile.tokens);
      for (Index left = tile.chunks; left > 0; --left) {
        ahead.step();
        ChunkTerms::template add<kTokens, kPassVectors>(chunks, records, totals);
        chunks += kDotStripVectors;
        records += kTokens;
      }
      WEFTLT_UNROLL
      for (Index i = 0; i < kCount; ++i) *place(i) = totals[i];
    }
    prefetcher = ahead;
  }
};

/// Each of the strip's panels is a stream. Near its end, the prefetch moves to the panel that takes
/// its place in the next strip.
template <class Format, Index kPanels>
void multiplyInPlace(const Tile& tile, Prefetcher& prefetcher) {
  constexpr Index kVectors = kPanels * kPanelRows / kLanes<float>;
  // Zen 3's two streams want little beyond the block.
  constexpr Index kAheadBytes = kPanels * kPanelRows > kDotStripRows ? 1024 : 6144 / kPanels;
  constexpr Index kLines = ceilDiv(kPanelBlockBytes<Format>, kCacheLineBytes);
  const Prefetcher ahead = prefetcher;
  VectorBlock blocks[kVectors];
  Floats totals[kVectors];
  WEFTLT_UNROLL
  for (Index vector = 0; vector < kVectors; ++vector) {
    blocks[vector] = firstBlockOf(tile.weights, tile, vector * kLanes<float>);
    totals[vector] = tile.firstSpan ? Floats{} : *totalsAt(tile, 0, vector);
  }
  const auto* records = reinterpret_cast<const typename TermsOf<Format>::Record*>(tile.tokens);
  const auto* end = records + tile.chunks;
  for (Index next = kAheadBytes; records != end; next += kPanelBlockBytes<Format>) {
    const Index fetched = next + (next >= tile.panelBytes ? (kPanels - 1) * tile.panelBytes : 0);
    WEFTLT_UNROLL
    for (int chunk = 0; chunk < kBlockChunks<Format>; ++chunk, ++records) {
      const Range lines = share(chunk, kBlockChunks<Format>, kLines);
      WEFTLT_UNROLL
      for (Index i = lines.begin * kPanels; i < lines.end * kPanels; ++i)
        ahead.fetch(tile.weights,
                    i % kPanels * tile.panelBytes + fetched + i / kPanels * kCacheLineBytes);
      WEFTLT_UNROLL
      for (Index vector = 0; vector < kVectors; ++vector) {
        UnpackedChunk unpacked;
        unpackChunk<Format>(blocks[vector], chunk, unpacked);
        TermsOf<Format>::template add<1, 1>(&unpacked, records, totals + vector);
      }
    }
    WEFTLT_UNROLL
    for (VectorBlock& block : blocks) block.data += kPanelBlockBytes<Format>;
  }
  WEFTLT_UNROLL
  for (Index vector = 0; vector < kVectors; ++vector) *totalsAt(tile, 0, vector) = totals[vector];
}

template <class Format, Index kPanels>
constexpr TileFunctions kSoleTile{{multiplyInPlace<Format, kPanels>}};

Index dotPaces(Index /*tokens*/) { return kDotStripVectors / kPassVectors; }

template <class Format>
constexpr Index kDotOps = kCountedWords *
                              (kHasByteDots    ? 1
                               : kSumsInShorts ? 2
                                               : 3) *
                              (TermsOf<Format>::kWidens ? 2 : 1) +
                          TermsOf<Format>::kCount;

template <class Format>
constexpr TileKernel kDots{{.run = runTask,
                            .stripRows = kDotStripRows,
                            .tileTokens = kTileTokens,
                            .streamedTokens = 0,
                            .stagedBytes = sizeof(UnpackedChunk) / kLanes<float>,
                            .sumBytes = sizeof(float),
                            .coding = TokenCoding::records,
                            .tokenType = WEFTLT_R_32F,
                            .tokenBytes = sizeof(typename TermsOf<Format>::Record),
                            .roundTokens = roundTokens<TermsOf<Format>, Format::kOffset>,
                            .unpackOps = kBlockUnpackOps,
                            .stageOps = kCountedWords,
                            .productOps = kDotOps<Format>,
                            .unit = unitOfBlocks},
                           stageCodes<Format>,
                           &kTilesOf<StagedDots<TermsOf<Format>>>,
                           dotPaces};

/// For one token. It gives the same bits, and stages nothing.
template <class Format, Index kPanels>
constexpr TileKernel kSoleDots = [] {
  TileKernel kernel = kDots<Format>;
  kernel.stripRows = kPanels * kPanelRows;
  kernel.streamedTokens = 1;
  kernel.multiply = &kSoleTile<Format, kPanels>;
  return kernel;
}();

template <class Format>
const Microkernel* dotKernel(const Problem& problem) {
  if (problem.n() != 1) return &kDots<Format>;
  // Memory gives a seventh more to two streams, if they are long and the loop is light.
  if constexpr (kVectorBytes == 32 && kBlockChunks<Format> == 1) {
    if (problem.k() >= 1024) return &kSoleDots<Format, 2>;
  }
  return &kSoleDots<Format, kDotStripRows / kPanelRows>;
}

// ---- Exact tokens: the values themselves, in prefill's tiles ----

#ifndef WEFTLT_BYTE_DOTS

using FloatLoop = OuterProduct<FloatProducts>;
constexpr Index kFloatSteps = kChunkDepth / FloatLoop::kStepWords;

/// Writes each k's vector of rows, a strip apart.
template <int kGroupLength, bool kHasBase>
[[gnu::noinline]] void widenChunks(const UnpackedChunk* chunks, Index count, int offset,
                                   float* values) {
  for (const UnpackedChunk* chunk = chunks; chunk != chunks + count; ++chunk) {
    WEFTLT_UNROLL
    for (int k = 0; k < kChunkDepth; ++k, values += FloatLoop::kStripRows) {
      const Words code = chunk->codes[k / 4] >> k % 4 * 8 & 255U;
      const Floats scale = chunk->scales[k / kGroupLength];
      // A format with a base has no offset, and its products are exact.
      store(values,
            kHasBase ? multiplyAdd(scale, VectorBlock::real(code), chunk->bases[k / kGroupLength])
                     : scale * VectorBlock::real(code - offset));
    }
  }
}

template <class Format>
const std::byte* stageValues(const Matrix& strip, const Tile& tile, std::byte* scratch,
                             Prefetcher& /*ahead*/) {
  constexpr Index kAtOnce = greater(kBlockChunks<Format>, 8);
  UnpackedChunk chunks[kAtOnce];
  for (Index row = 0; row < FloatLoop::kStripRows; row += kLanes<float>) {
    VectorBlock block = firstBlockOf(strip.data, tile, row);
    for (Index done = 0; done < tile.chunks; done += kAtOnce) {
      const Index count = lesser(tile.chunks - done, kAtOnce);
      unpackChunks<Format>(block, count, chunks, 1);
      block.data += count / kBlockChunks<Format> * kPanelBlockBytes<Format>;
      widenChunks<Format::kGroupLength, Format::kHasBase>(
          chunks, count, Format::kOffset,
          reinterpret_cast<float*>(scratch) + done * kChunkDepth * FloatLoop::kStripRows + row);
    }
  }
  return scratch;
}

Index floatPaces(Index /*tokens*/) {
  return FloatLoop::kStripRows / FloatLoop::kPassRows * kFloatSteps;
}

template <class Format>
constexpr TileKernel kValues{{.run = runTask,
                              .stripRows = FloatLoop::kStripRows,
                              .tileTokens = kTileTokens,
                              .streamedTokens = 0,
                              .stagedBytes = kChunkDepth * sizeof(float),
                              .sumBytes = sizeof(float),
                              .coding = TokenCoding::floats,
                              .tokenType = WEFTLT_R_32F,
                              .tokenBytes = kChunkDepth * sizeof(float),
                              .unpackOps = kBlockUnpackOps,
                              .stageOps = 6 * 4 * kCountedWords,
                              .productOps = 4 * kCountedWords,
                              .unit = unitOfBlocks},
                             stageValues<Format>,
                             &kFloatOuterProducts,
                             floatPaces};

#endif

}  // namespace

const Microkernel* blockKernel([[maybe_unused]] Form form, const Problem& problem) {
  const Microkernel* kernel = nullptr;
  blocks::All::visit(problem.weight.type, [&]<class Format>(Format) {
    if constexpr (kHasDecode) {
      kernel = dotKernel<Format>(problem);
    } else {
      kernel = &kDots<Format>;
    }
#ifndef WEFTLT_BYTE_DOTS
    // With no dot product, AVX-512 has only two ports, which multiply wide codes sooner as floats.
    const bool floatsAreFaster =
        form == Form::prefill && kVectorBytes == 64 && TermsOf<Format>::kWidens;
    if (floatsAreFaster || !multipliesIntegers(problem)) kernel = &kValues<Format>;
#endif
  });
  return kernel;
}

}  // namespace weftlt::cpu::WEFTLT_ISA
