#include "cpu/driver.h"

#include <cstring>
#include <new>

#include "cpu/blocking.h"
#include "cpu/pack_tokens.h"
#include "cpu/parallel.h"
#include "cpu/scratch.h"

namespace weftlt::cpu {
namespace {

/// What a worker's scratch still holds from its last block.
struct WorkerState {
  Index packedColumn = -1;
  Index lastItem = -2;
};

/// Offsets of the parts of one worker's scratch, which begins with its WorkerState.
struct WorkerLayout {
  Index runningSums = 0;
  Index stash = 0;
  Index stagedStrip = 0;
  Index swizzledStrip = 0;
  Index tokens = 0;
  Index bytes = kCacheLineBytes;

  Index add(Index size) {
    const Index offset = bytes;
    bytes += roundUp(size, kCacheLineBytes);
    return offset;
  }
};

class Driver {
 public:
  Driver(const Context& context, const Problem& problem, Isa isa, Form form)
      : context_(context),
        problem_(problem),
        isa_(isa),
        routine_(isaUnit(isa).routine(form, problem.weight.type)),
        plan_(chooseBlocking(context, problem, form, routine_)),
        realBytes_(greater(elementBytes(problem.weight.type), sizeof(float))),
        // Room for a carried panel, and an odd count of cache lines, which spreads over all sets.
        stashStride_(roundUp(plan_.blockRows, 2 * kPanelRows) + kPanelRows),
        layout_(layOutWorker(form)),
        scratch_(plan_.workers * layout_.bytes + plan_.sharedColumns * plan_.columnBytes()) {}

  void run() const {
    for (int slot = 0; problem_.composed != nullptr && slot < kSlotCount; ++slot) {
      const EpilogueOperand& amax = problem_.composed->operands[slot];
      if (problem_.composed->program.reduces(slot))
        std::memset(amax.data, 0, elementBytes(amax.type));
    }
    for (int worker = 0; worker < plan_.workers; ++worker) new (scratchOf(worker)) WorkerState;
    const Index columns = plan_.tokenBlocks * problem_.batches;
    if (plan_.sharedColumns == 0) return multiplyColumns({0, columns});

    for (Index slab = 0; slab * plan_.sharedColumns < columns; ++slab) {
      const Range shared = piece(slab, plan_.sharedColumns, columns);
      packTogether(shared);
      multiplyColumns(shared);
    }
  }

 private:
  WorkerLayout layOutWorker(Form form) const {
    // The epilogue reads whole vectors, so it may go a panel past the last sum.
    const Index stashBytes = (plan_.blockTokens * stashStride_ + kPanelRows) * realBytes_;
    const Index stripPieces = routine_.stripRows * plan_.blockChunks;
    WorkerLayout layout;
    layout.runningSums = layout.add(plan_.blockRows * plan_.blockTokens * routine_.sumBytes);
    layout.stash = layout.add(problem_.stacked() ? stashBytes : 0);
    layout.stagedStrip = layout.add(form == Form::prefill ? stripPieces * plan_.tokenBytes : 0);
    layout.swizzledStrip = layout.add(problem_.weight.swizzled ? 0 : stripPieces * kPieceBytes);
    layout.tokens = layout.add(plan_.sharedColumns == 0 ? plan_.columnBytes() : 0);
    return layout;
  }

  std::byte* scratchOf(int worker) const { return scratch_.data() + worker * layout_.bytes; }

  std::byte* sharedSlot(Index column) const {
    return scratchOf(plan_.workers) + column % plan_.sharedColumns * plan_.columnBytes();
  }

  PackedTokens packedTokens(Index column, std::byte* data) const {
    const Range tokens = piece(column % plan_.tokenBlocks, plan_.blockTokens, problem_.n());
    return {.data = data,
            .tokens = tokens,
            .groups = ceilDiv(tokens.size(), kGroupTokens),
            .chunks = plan_.chunks,
            .blockChunks = plan_.blockChunks,
            .tokenBytes = plan_.tokenBytes};
  }

  void pack(Index column, const PackedTokens& packed, Index block) const {
    packTokens(isa_, problem_.tokens.batch(column / plan_.tokenBlocks), routine_.tokenType, packed,
               block);
  }

  void packTogether(Range columns) const {
    const Index blocks = packedTokens(0, nullptr).blocks();
    forEachItem(context_, plan_.workers, columns.size() * blocks, [&](int /*worker*/, Index item) {
      const Index column = columns.begin + item / blocks;
      pack(column, packedTokens(column, sharedSlot(column)), item % blocks);
    });
  }

  PackedTokens tokensFor(Index column, std::byte* scratch, WorkerState& state) const {
    if (plan_.sharedColumns > 0) return packedTokens(column, sharedSlot(column));
    const PackedTokens packed = packedTokens(column, scratch + layout_.tokens);
    if (state.packedColumn != column) {
      for (Index block = 0; block < packed.blocks(); ++block) pack(column, packed, block);
      state.packedColumn = column;
    }
    return packed;
  }

  void multiplyColumns(Range columns) const {
    forEachItem(context_, plan_.workers, columns.size() * plan_.rowBlocks,
                [&](int worker, Index item) {
                  multiplyBlock(scratchOf(worker), columns.begin * plan_.rowBlocks + item);
                });
  }

  void multiplyBlock(std::byte* scratch, Index item) const {
    WorkerState& state = *std::launder(reinterpret_cast<WorkerState*>(scratch));
    const Index column = item / plan_.rowBlocks;
    const Problem problem = problem_.batch(column / plan_.tokenBlocks);
    const Range rows = piece(item % plan_.rowBlocks, plan_.blockRows, plan_.rows.size());

    Block block{.problem = &problem,
                .rows = {plan_.rows.begin + rows.begin, plan_.rows.begin + rows.end},
                .nextRow = rows.end,
                .tokens = tokensFor(column, scratch, state),
                .stashStride = stashStride_,
                .runningSums = scratch + layout_.runningSums,
                .stagedStrip = scratch + layout_.stagedStrip,
                .swizzledStrip = scratch + layout_.swizzledStrip};
    if (problem.stacked()) {
      block.stash = sumFirstHalf(block, rows, scratch + layout_.stash, state.lastItem == item - 1);
    }
    routine_.multiply(block);
    state.lastItem = item;
  }

  /// Sums the first-half rows that pair with `second`, and returns where the partner of its first
  /// row is. Unless H is a multiple of 16, the partners begin in the panel before `rows`, which a
  /// worker that did the previous block has already summed.
  std::byte* sumFirstHalf(const Block& second, Range rows, std::byte* stash,
                          bool followsLastBlock) const {
    const Index half = problem_.m() / 2;
    const Index shift = half - plan_.rows.begin;
    const Index panelBytes = kPanelRows * realBytes_;
    Block first = second;
    first.fillsStash = true;

    if (shift > 0 && rows.begin > 0 && followsLastBlock) {
      for (Index token = 0; token < second.tokens.tokens.size(); ++token) {
        std::byte* line = stash + token * stashStride_ * realBytes_;
        std::memcpy(line, line + plan_.blockRows * realBytes_, panelBytes);
      }
    } else if (shift > 0 && rows.begin > 0) {
      first.rows = {rows.begin - kPanelRows, rows.begin};
      first.nextRow = rows.begin;
      first.stash = stash;
      routine_.multiply(first);
    }

    first.rows = {rows.begin, lesser(rows.end, half)};
    first.nextRow = second.rows.begin;
    first.stash = stash + panelBytes;
    routine_.multiply(first);
    return first.stash - shift * realBytes_;
  }

  const Context& context_;
  const Problem& problem_;
  Isa isa_;
  Routine routine_;
  Blocking plan_;
  Index realBytes_;
  Index stashStride_;
  WorkerLayout layout_;
  Scratch scratch_;
};

}  // namespace

void multiply(const Context& context, const Problem& problem, Isa isa, Form form) {
  Driver(context, problem, isa, form).run();
}

}  // namespace weftlt::cpu
