// The loops around a kernel's register tile, which are the same for both forms.
#pragma once

#include <utility>

#include "cpu/kernels/plain_weight.h"
#include "cpu/kernels/prefetcher.h"
#include "cpu/kernels/strip_scales.h"
#include "cpu/kernels/tile.h"
#include "cpu/routines.h"

namespace weftlt::cpu::WEFTLT_ISA {

template <class KernelForm>
class BlockLoop {
  using Operand = typename KernelForm::Operand;
  using Sum = typename KernelForm::Sum;
  static constexpr Index kStripRows = KernelForm::kStripRows;
  /// The tiles of a thin strip share a call of the epilogue.
  static constexpr Index kDeliveredGroups = kEpilogueVectors<Sum> * kLanes<Sum> / kStripRows;

 public:
  static Routine routine(DataType weightType) {
    return {.multiply = run,
            .stripRows = kStripRows,
            .sumBytes = KernelForm::kSumBytes,
            .streamedTokens = streamedTokens(),
            .steps = Operand::kSteps,
            .unpackOps = Operand::kUnpackOps,
            .coding = Operand::Arithmetic::kCoding,
            .tokenType = Operand::Arithmetic::kTokenType,
            .unit = Operand::unit(weightType)};
  }

 private:
  WEFTLT_INLINE static constexpr Index streamedTokens() {
    Index tokens = KernelForm::kReadsInPlace ? kGroupTokens : 0;
    while (tokens > 0 && KernelForm::passes(tokens) > 1) --tokens;
    return tokens;
  }

  static void run(const Block& block) {
    const Index depthBlocks = block.tokens.blocks();
    for (Index depthBlock = 0; depthBlock < depthBlocks; ++depthBlock) {
      for (Index row = block.rows.begin; row < block.rows.end; row += kStripRows) {
        const Range rows{row, lesser(row + kStripRows, block.rows.end)};
        const bool lastStrip = rows.end == block.rows.end;
        const Matrix next = !lastStrip ? strip(block, rows.end, depthBlock)
                            : depthBlock + 1 < depthBlocks
                                ? strip(block, block.rows.begin, depthBlock + 1)
                                : strip(block, block.nextRow, 0);
        multiplyStrip(block, rows, depthBlock, next);
      }
    }
  }

  /// The weight's rows from `row` on, in one block of K.
  WEFTLT_INLINE static Matrix strip(const Block& block, Index row, Index depthBlock) {
    const Matrix& weight = block.problem->weight;
    return weight.window(
        {row, lesser(row + kStripRows, weight.outer)},
        piece(depthBlock, block.tokens.blockChunks * weight.pieceLength(), weight.inner));
  }

  /// The tile, but for its tokens and sums.
  static Tile stageStrip(const Block& block, Range rows, Index depthBlock, Prefetcher& ahead) {
    const Problem& problem = *block.problem;
    const Range chunks = block.tokens.block(depthBlock);
    Tile tile{};
    tile.weightType = problem.weight.type;
    tile.chunks = chunks.size();
    tile.runChunks = block.tokens.runChunks;
    tile.firstBlock = chunks.begin == 0;
    tile.lastBlock = chunks.end == block.tokens.chunks;
    tile.fetchesFromL2 = block.core.fetchesFromL2;
    if (chunks.empty()) return tile;

    if (block.stagedScales != nullptr) {
      const Index length = problem.weight.pieceLength();
      auto* scales = reinterpret_cast<float*>(block.stagedScales);
      auto* zeros = reinterpret_cast<std::uint8_t*>(scales + ceilDiv(tile.chunks, tile.runChunks) *
                                                                 kStripRows);
      StripScales{scales,
                  zeros,
                  kStripRows,
                  {chunks.begin * length, chunks.end * length},
                  tile.runChunks * length}
          .stage(problem.weightScales, rows);
      tile.scales = scales;
      tile.zeros = problem.weightScales.zeros != nullptr ? zeros : nullptr;
    }
    const Matrix weights =
        asSwizzled(strip(block, rows.begin, depthBlock), block.swizzledStrip, ahead);
    tile.weights = KernelForm::stage(weights, tile, block.stagedStrip);
    return tile;
  }

  static void multiplyStrip(const Block& block, Range rows, Index depthBlock, const Matrix& next) {
    const PackedTokens packed = block.tokens;
    const Range chunks = packed.block(depthBlock);

    Index passes = 0;
    for (Index i = 0; i < packed.groups; ++i) passes += KernelForm::passes(packed.group(i).size());
    const bool streamed = next.swizzled && packed.tokens.size() <= streamedTokens();
    Prefetcher ahead = streamed
                           ? Prefetcher(block.core.fetchesIntoL1)
                           : Prefetcher(next.asBytes(),
                                        chunks.size() * passes +
                                            swizzlingSteps(strip(block, rows.begin, depthBlock)),
                                        block.core.fetchesIntoL1);
    Tile tile = stageStrip(block, rows, depthBlock, ahead);

    std::byte* sums = block.runningSums + (rows.begin - block.rows.begin) * packed.tokens.size() *
                                              KernelForm::kSumBytes;
    for (Index index = 0, delivered = 0; index < packed.groups; ++index) {
      const Range group = packed.group(index);
      tile.tokens = packed.at(chunks, group);
      tile.tokenRuns = packed.runsAt(chunks, group);
      tile.sums = sums + group.begin * kStripRows * KernelForm::kSumBytes;
      tile.finished = sums + group.begin * kStripRows * sizeof(Sum);
      if (tile.firstBlock && (tile.scales != nullptr || chunks.empty()))
        __builtin_memset(tile.sums, 0, group.size() * kStripRows * KernelForm::kSumBytes);
      if (!chunks.empty())
        multiplyTile(group.size(), tile, ahead, std::make_integer_sequence<Index, kGroupTokens>{});
      if (tile.lastBlock && ((index + 1) % kDeliveredGroups == 0 || index + 1 == packed.groups)) {
        deliver(block, sums + delivered * kStripRows * sizeof(Sum), rows, {delivered, group.end});
        delivered = group.end;
      }
    }
  }

  WEFTLT_INLINE static void deliver(const Block& block, const std::byte* sums, Range rows,
                                    Range group) {
    constexpr Index kBytes = sizeof(Sum);
    std::byte* stash = block.stash;
    if (stash != nullptr)
      stash += (group.begin * block.stashStride + rows.begin - block.rows.begin) * kBytes;
    if (block.fillsStash) {
      for (Index token = 0; token < group.size(); ++token) {
        __builtin_memcpy(stash + token * block.stashStride * kBytes,
                         sums + token * kStripRows * kBytes, kStripRows * kBytes);
      }
    } else {
      const Index first = block.tokens.tokens.begin;
      block.finish(*block.problem, {sums,
                                    kStripRows,
                                    stash,
                                    block.stashStride,
                                    rows,
                                    {first + group.begin, first + group.end}});
    }
  }

  template <Index... kIndex>
  WEFTLT_INLINE static void multiplyTile(Index tokens, const Tile& tile, Prefetcher& ahead,
                                         std::integer_sequence<Index, kIndex...> /*sizes*/) {
    using Function = void (*)(const Tile&, Prefetcher&);
    static constexpr Function kBySize[] = {KernelForm::template multiply<kIndex + 1>...};
    kBySize[tokens - 1](tile, ahead);
  }
};

}  // namespace weftlt::cpu::WEFTLT_ISA
