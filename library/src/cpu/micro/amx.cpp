// The microkernels of AMX: how they stage scaled weights and pack tokens, and which suits a
// problem.
#include "cpu/micro/amx_tiles.h"
#include "cpu/micro/blocks.h"
#include "cpu/unpack/elements.h"
#include "cpu/unpack/split_values.h"

namespace weftlt::cpu::WEFTLT_ISA {
namespace {

void runWithPlates(const Task& task) {
  [[maybe_unused]] const PlatesInUse plates;
  runTask(task);
}

// ---- Scaled weights ----

/// Staging a scaled strip takes as long as multiplying it by so many tiles.
constexpr Index kStagePaces = 2;

template <class Unpacker, int kParts>
const std::byte* stageCodes(const Matrix& strip, const Tile& given, std::byte* scratch,
                            Prefetcher& prefetcher) {
  constexpr Index kWordVectors = 2 * kParts * kPanels;
  constexpr float kOffset = Unpacker::Arithmetic::kOffset;
  const Tile tile = given;  // copies can stay in registers
  Prefetcher ahead = prefetcher;
  const Index apart = strip.outer > kPanelRows ? tile.panelBytes : 0;
  const std::byte* pieces = strip.data;
  auto* target = reinterpret_cast<Words*>(scratch);
  Unpacker unpackers[kPanels] = {{tile.weightType}, {tile.weightType}};
  for (Index chunk = 0, row = 0; chunk < tile.chunks; row += kStripRows) {
    Floats scales[kPanels];
    WEFTLT_UNROLL
    for (Index panel = 0; panel < kPanels; ++panel) {
      unpackers[panel].takeZeros(tile.zeros, row + panel * kPanelRows);
      scales[panel] = load<Floats>(tile.scales + row + panel * kPanelRows);
    }
    for (const Index end = lesser(chunk + tile.runChunks, tile.chunks); chunk < end; ++chunk) {
      ahead.stepInPairs(kStagePaces);
      WEFTLT_UNROLL
      for (Index panel = 0; panel < kPanels; ++panel) {
        transposeChunk<std::uint32_t>(unpackers[panel], pieces + panel * apart,
                                      [&](Index word, Words codes) WEFTLT_INLINE_LAMBDA {
                                        splitValues<kParts>(
                                            codes, scales[panel], scales[panel] * -kOffset,
                                            target + word * kWordVectors + panel, kPanels);
                                      });
      }
      pieces += kChunkBytes;
      target += Unpacker::kSteps * kLanesPerPiece<float> * kWordVectors;
    }
  }
  prefetcher = ahead;
  return scratch;
}

template <int kGroupLength, bool kHasBase, int kParts>
[[gnu::noinline]] void splitChunks(const UnpackedChunk* chunks, Index count, float offset,
                                   Words* target, Prefetcher& prefetcher) {
  Prefetcher ahead = prefetcher;
  for (const UnpackedChunk* chunk = chunks; chunk != chunks + count; ++chunk) {
    ahead.stepInPairs(kStagePaces / kPanels);
    WEFTLT_UNROLL
    for (int word = 0; word < kChunkWords; ++word, target += 2 * kParts * kPanels) {
      const int group = 4 * word / kGroupLength;
      const Floats scale = chunk->scales[group];
      splitValues<kParts>(chunk->codes[word], scale,
                          kHasBase ? chunk->bases[group] : scale * -offset, target, kPanels);
    }
  }
  prefetcher = ahead;
}

template <class Format, int kParts>
const std::byte* stageBlocks(const Matrix& strip, const Tile& tile, std::byte* scratch,
                             Prefetcher& ahead) {
  constexpr Index kAtOnce = greater(kBlockChunks<Format>, 8);
  constexpr Index kChunkVectors = kPlateLines * kParts * kPanels;
  UnpackedChunk chunks[kAtOnce];
  for (Index panel = 0; panel < kPanels; ++panel) {
    VectorBlock block = firstBlockOf(strip.data, tile, panel * kPanelRows);
    for (Index done = 0; done < tile.chunks; done += kAtOnce) {
      const Index count = lesser(tile.chunks - done, kAtOnce);
      unpackChunks<Format>(block, count, chunks, 1);
      block.data += count / kBlockChunks<Format> * kPanelBlockBytes<Format>;
      splitChunks<Format::kGroupLength, Format::kHasBase, kParts>(
          chunks, count, Format::kOffset,
          reinterpret_cast<Words*>(scratch) + done * kChunkVectors + panel, ahead);
    }
  }
  return scratch;
}

// ---- Tokens ----

/// See Microkernel::packLines. `lineOf(from)` makes one line of kSourceBytes.
template <Index kSourceBytes, class LineOf>
WEFTLT_INLINE void packLinesWith(const Matrix& lines, Index tokens, std::byte* to,
                                 const LineOf& lineOf) {
  const Index bytes = lines.bytesOf(lines.inner);
  const Index stride = lines.bytesOf(lines.outerStride);
  const std::byte* from = lines.data;
  for (Index left = lines.outer; left > 0; --left, from += stride, to += kVectorBytes) {
    std::byte* target = to;
    Index at = 0;
    for (; at + kSourceBytes <= bytes; at += kSourceBytes, target += tokens * kVectorBytes)
      store(target, lineOf(from + at));
    if (at == bytes) continue;
    std::byte padded[kSourceBytes] = {};
    __builtin_memcpy(padded, from + at, bytes - at);
    store(target, lineOf(padded));
  }
}

void packLines(const Matrix& lines, Index tokens, std::byte* to) {
  if (lines.type != WEFTLT_R_32F)
    return packLinesWith<kVectorBytes>(lines, tokens, to, load<Words>);
  packLinesWith<2 * kVectorBytes>(lines, tokens, to, [](const std::byte* from) {
    const auto rounded = [&](Index at) {
      return bitCast<HalfWords>(narrowToBFloat16<Words>(load<Floats>(from + at)));
    };
    return evenLanes(rounded(0), rounded(kVectorBytes));
  });
}

// ---- The microkernels ----

Index pacesOf(Index /*tokens*/) { return 1; }

/// `tokenBytes` are those of one chunk.
constexpr Microkernel describe(DataType tokens, Index tokenBytes, Index parts, Index unpackOps,
                               Index stageOps, float (*unit)(DataType)) {
  const Index steps = tokenBytes / kPieceBytes;
  return {.run = runWithPlates,
          .stripRows = kStripRows,
          .tileTokens = kMostTileTokens,
          .streamedTokens = 0,
          .stagedBytes = tokenBytes * parts,
          .sumBytes = sizeof(float),
          .coding = TokenCoding::lines,
          .tokenType = tokens,
          .tokenBytes = tokenBytes,
          .packLines = packLines,
          .unpackOps = unpackOps,
          .stageOps = steps * stageOps,
          // A product of plates takes the time of 52 instructions, for 16 staged vectors.
          .productOps = steps * parts * 52 / kPlateLines,
          .unit = unit};
}

template <class Unpacker, PlateWords kWords, Form kForm>
constexpr TileKernel kPlain = [] {
  constexpr DataType kTokens = kWords == PlateWords::bfloat16Pairs ? WEFTLT_R_16BF
                               : kWords == PlateWords::signedBytes ? WEFTLT_R_8I
                                                                   : WEFTLT_R_8U;
  TileKernel kernel{
      describe(kTokens, kPieceBytes * Unpacker::kSteps, 1, Unpacker::kUnpackOps, 2, Unpacker::unit),
      nullptr, &kPlateTiles<Staging<Unpacker, kWords, kForm>>, pacesOf};
  if (kForm == Form::decode) {
    kernel.streamedTokens = kMostTileTokens;
    kernel.stagedBytes = 0;
  }
  return kernel;
}();

template <class Unpacker, PlateWords kWords = PlateWords::bfloat16Pairs>
const Microkernel* plainKernel(Form form) {
  return form == Form::decode ? &kPlain<Unpacker, kWords, Form::decode>
                              : &kPlain<Unpacker, kWords, Form::prefill>;
}

template <int kParts>
constexpr TileKernel describeScaled(TileKernel::Stage stage, Index tokenBytes, Index unpackOps,
                                    float (*unit)(DataType)) {
  return {describe(WEFTLT_R_16BF, tokenBytes, kParts, unpackOps, 4 + 6 * kParts, unit), stage,
          &kPlateTiles<Staged<PlateWords::bfloat16Pairs, kParts>>, pacesOf, kStagePaces};
}

template <class Unpacker, int kParts>
constexpr TileKernel kScaled =
    describeScaled<kParts>(stageCodes<Unpacker, kParts>, 2 * kPieceBytes * Unpacker::kSteps,
                           Unpacker::kUnpackOps, Unpacker::unit);

template <class Format, int kParts = Format::kFitsBFloat16 ? 1 : 2>
constexpr TileKernel kBlocks = describeScaled<kParts>(stageBlocks<Format, kParts>, kVectorBytes,
                                                      kBlockUnpackOps, unitOfBlocks);

/// Two parts hold 16 bits, which is enough for 4-bit codes under a 16-bit scale.
template <class Unpacker>
const Microkernel* scaledKernel(const Problem& problem) {
  const Scales& scales = problem.weightScales;
  if (!scales.present || scales.type == WEFTLT_R_8F_UE8M0) return &kScaled<Unpacker, 1>;
  const bool fits = scales.type == WEFTLT_R_16BF ||
                    (scales.type == WEFTLT_R_16F && isNibble(problem.weight.type));
  return fits || roundsTokens(problem) ? &kScaled<Unpacker, 2> : nullptr;
}

}  // namespace

const Microkernel* microkernel(Form form, const Problem& problem) {
  const DataType weight = expandedType(problem.weight.type);
  const DataType tokens = problem.tokens.type;
  if (problem.tokenScales.present) return nullptr;
  if (problem.integerSums) {
    using AsTheyAre = Unscaled<UnsignedTokenDots>;
    return tokens == WEFTLT_R_8U ? plainKernel<AsTheyAre, PlateWords::unsignedTokenBytes>(form)
                                 : plainKernel<AsTheyAre, PlateWords::signedBytes>(form);
  }
  if (tokens != WEFTLT_R_16BF && !isQuantised(tokens) && !roundsTokens(problem)) return nullptr;
  if (!problem.weightScales.present) {
    if (weight == WEFTLT_R_16BF) return plainKernel<Unscaled<BFloat16Dots>>(form);
    if (weight == WEFTLT_R_8I) return plainKernel<BytesAsBFloat16<true>>(form);
    if (isFp8(weight)) return plainKernel<BytesAsBFloat16<false>>(form);
  }

  if (form == Form::decode) return nullptr;
  if (weight == WEFTLT_R_8I) return scaledKernel<Int8AsUnsigned>(problem);
  if (isNibble(weight)) {
    return problem.weightScales.zeros != nullptr ? scaledKernel<NibblesAsBytes<true>>(problem)
                                                 : scaledKernel<NibblesAsBytes<false>>(problem);
  }
  const Microkernel* kernel = nullptr;
  if (roundsTokens(problem))
    blocks::All::visit(weight, [&]<class Format>(Format) { kernel = &kBlocks<Format>; });
  return kernel;
}

}  // namespace weftlt::cpu::WEFTLT_ISA
