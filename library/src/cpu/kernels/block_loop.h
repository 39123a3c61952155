// The loops around a kernel's register tile, which are the same for both forms.
#pragma once

#include <utility>

#include "cpu/copy_block.h"
#include "cpu/kernels/epilogue.h"
#include "cpu/kernels/prefetcher.h"
#include "cpu/kernels/tile.h"
#include "cpu/routines.h"

namespace weftlt::cpu::WEFTLT_ISA {

template <class KernelForm>
class BlockLoop {
  using Real = typename KernelForm::Real;
  static constexpr Index kStripRows = KernelForm::kStripRows;

 public:
  static Routine routine() {
    return {kStripRows, KernelForm::kGroupTokens, KernelForm::Operand::kTokenType, run};
  }

 private:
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

  /// A plain weight is swizzled a strip at a time, so that the kernels know one order only.
  WEFTLT_INLINE static Matrix swizzled(const Matrix& strip, std::byte* scratch) {
    if (strip.swizzled) return strip;
    const Matrix copy = Matrix::packed(scratch, strip.type, strip.outer, strip.inner);
    copyBlock(strip, copy.withPadding());
    return copy;
  }

  static void multiplyStrip(const Block& block, Range rows, Index depthBlock, const Matrix& next) {
    const PackedTokens packed = block.tokens;
    const Range chunks = packed.block(depthBlock);
    Tile<Real> tile{};
    tile.chunks = chunks.size();
    tile.firstBlock = chunks.begin == 0;
    tile.lastBlock = chunks.end == packed.chunks;
    tile.sumStride = block.sumStride;
    tile.weights = block.formScratch;
    if (!chunks.empty()) {
      const Matrix weights = swizzled(strip(block, rows.begin, depthBlock), block.swizzleScratch);
      tile.weights = KernelForm::stage(weights, chunks.size(), block.formScratch);
    }
    const Index passes = KernelForm::passes(packed.group(packed.groups - 1).size());
    Prefetcher ahead(next, chunks.size() * packed.groups * passes);

    const Index row = rows.begin - block.rows.begin;
    for (Index index = 0; index < packed.groups; ++index) {
      const Range group = packed.group(index);
      const Index corner = group.begin * block.sumStride + row;
      tile.tokens = packed.at(chunks, group);
      tile.sums = reinterpret_cast<Real*>(block.sums) + corner;
      if constexpr (KernelForm::kKeepsPartialSums) {
        tile.partialSums = block.formScratch +
                           (row * packed.tokens.size() + group.begin * kStripRows) * kPieceBytes;
      }
      multiplyTile(group.size(), tile, ahead,
                   std::make_integer_sequence<Index, KernelForm::kGroupTokens>{});

      if (tile.lastBlock && block.finish) {
        const auto* firstHalf = reinterpret_cast<const Real*>(block.firstHalf);
        finishTile(*block.problem, tile.sums, firstHalf != nullptr ? firstHalf + corner : nullptr,
                   block.sumStride, rows,
                   {packed.tokens.begin + group.begin, packed.tokens.begin + group.end});
      }
    }
  }

  template <Index... kIndex>
  WEFTLT_INLINE static void multiplyTile(Index tokens, const Tile<Real>& tile, Prefetcher& ahead,
                                         std::integer_sequence<Index, kIndex...> /*sizes*/) {
    using Function = void (*)(const Tile<Real>&, Prefetcher&);
    static constexpr Function kBySize[] = {KernelForm::template multiply<kIndex + 1>...};
    kBySize[tokens - 1](tile, ahead);
  }
};

}  // namespace weftlt::cpu::WEFTLT_ISA
