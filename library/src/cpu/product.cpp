#include "cpu/product.h"

#include <cstring>
#include <new>

#include "cpu/pack_tokens.h"

namespace weftlt::cpu {
namespace {

Blocking blockingOf(const Problem& whole, Range batches, Range tokens, Form form,
                    const Routine& routine, int workers) {
  if (!whole.groups.present()) return chooseBlocking(whole, form, routine, workers);
  Problem part = whole;
  part.batches = batches.size();
  part.tokens.outer = tokens.size();
  return chooseBlocking(part, form, routine, workers);
}

}  // namespace

Product::Product(const Problem& problem, Range batches, Range tokens, Isa isa, Form form,
                 int workers)
    : problem_(problem),
      batches_(batches),
      tokens_(tokens),
      isa_(isa),
      routine_(routineOf(isa, form, problem)),
      plan_(blockingOf(problem, batches, tokens, form, routine_, workers)),
      realBytes_(greater(elementBytes(problem.weight.type), sizeof(float))),
      // Room for a carried panel, and an odd count of cache lines, which spreads over all sets.
      stashStride_(roundUp(plan_.blockRows, 2 * kPanelRows) + kPanelRows),
      layout_(layOutWorker(form)) {}

Index Product::WorkerLayout::add(Index size) {
  const Index offset = bytes;
  bytes += roundUp(size, kCacheLineBytes);
  return offset;
}

Product::WorkerLayout Product::layOutWorker(Form form) const {
  // The epilogue reads whole vectors, so it may go a panel past the last sum.
  const Index stashBytes = (plan_.blockTokens * stashStride_ + kPanelRows) * realBytes_;
  const Index stripPieces = routine_.stripRows * plan_.blockChunks;
  WorkerLayout layout;
  layout.runningSums = layout.add(plan_.blockRows * plan_.blockTokens * routine_.sumBytes);
  layout.stash = layout.add(problem_.stacked() ? stashBytes : 0);
  layout.stagedStrip = layout.add(form == Form::prefill ? stripPieces * plan_.tokenBytes : 0);
  layout.swizzledStrip = layout.add(problem_.weight.swizzled ? 0 : stripPieces * kPieceBytes);
  // A scale and a zero point for each row and run, read up to four at a time.
  layout.stagedScales =
      layout.add(plan_.scaled ? (stripPieces / plan_.runChunks + 4) * Index{sizeof(float) + 1} : 0);
  layout.tokens = layout.add(plan_.sharedColumns == 0 ? plan_.columnBytes() : 0);
  return layout;
}

void Product::startWorker(std::byte* scratch) { new (scratch) WorkerState; }

PackedTokens Product::packedTokens(Index column, std::byte* data) const {
  const Range tokens = piece(column % plan_.tokenBlocks, plan_.blockTokens, tokens_.size());
  const bool hasRuns = data != nullptr && plan_.tokenRuns > 0;
  return {.data = data,
          .runs = hasRuns ? reinterpret_cast<TokenRun*>(data + plan_.columnCodeBytes()) : nullptr,
          .tokens = {tokens_.begin + tokens.begin, tokens_.begin + tokens.end},
          .groups = ceilDiv(tokens.size(), kGroupTokens),
          .chunks = plan_.chunks,
          .blockChunks = plan_.blockChunks,
          .runChunks = plan_.runChunks,
          .tokenBytes = plan_.tokenBytes};
}

PackedTokens Product::sharedTokens(Index column, std::byte* shared) const {
  return packedTokens(column, shared + column % plan_.sharedColumns * plan_.columnBytes());
}

void Product::packShared(Index column, Index block, std::byte* shared) const {
  packTokens(isa_, routine_, problem_, batchOf(column), sharedTokens(column, shared), block);
}

PackedTokens Product::ownTokens(Index column, std::byte* scratch, WorkerState& state) const {
  const PackedTokens packed = packedTokens(column, scratch + layout_.tokens);
  for (Index block = 0; state.packedColumn != column && block < packed.blocks(); ++block)
    packTokens(isa_, routine_, problem_, batchOf(column), packed, block);
  state.packedColumn = column;
  return packed;
}

void Product::multiply(Index item, std::byte* scratch, std::byte* shared) const {
  if (problem_.batches == 1 && !problem_.hasPointerArrays() && routine_.unit == 1)
    return multiply(problem_, item, scratch, shared);
  Problem problem = problem_.batch(batchOf(item / plan_.rowBlocks));
  problem.alpha *= routine_.unit;
  multiply(problem, item, scratch, shared);
}

/// `problem` is of the item's batch alone.
void Product::multiply(const Problem& problem, Index item, std::byte* scratch,
                       std::byte* shared) const {
  WorkerState& state = *std::launder(reinterpret_cast<WorkerState*>(scratch));
  if (state.product != this) state = {this};
  const Index column = item / plan_.rowBlocks;

  const Range rows = piece(item % plan_.rowBlocks, plan_.blockRows, plan_.rows.size());

  Block block{.problem = &problem,
              .finish = isaUnit(isa_).finish,
              .rows = {plan_.rows.begin + rows.begin, plan_.rows.begin + rows.end},
              .nextRow = rows.end,
              .tokens = plan_.sharedColumns > 0 ? sharedTokens(column, shared)
                                                : ownTokens(column, scratch, state),
              .core = coreTraits(),
              .stashStride = stashStride_,
              .runningSums = scratch + layout_.runningSums,
              .stagedStrip = scratch + layout_.stagedStrip,
              .swizzledStrip = scratch + layout_.swizzledStrip,
              .stagedScales = plan_.scaled ? scratch + layout_.stagedScales : nullptr};
  if (problem.stacked()) {
    block.stash = sumFirstHalf(block, rows, scratch + layout_.stash, state.lastItem == item - 1);
  }
  routine_.multiply(block);
  state.lastItem = item;
}

/// Sums the first-half rows that pair with `second`, and returns where the partner of its first
/// row is. Unless H is a multiple of 16, the partners begin in the panel before `rows`, which a
/// worker that did the previous block has already summed.
std::byte* Product::sumFirstHalf(const Block& second, Range rows, std::byte* stash,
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

}  // namespace weftlt::cpu
