#include "cpu/schedule/schedule.h"

#include <cstring>
#include <new>

#include "cpu/schedule/pack_tokens.h"

namespace weftlt::cpu {
namespace {

/// With the sizes of one expert's share, if it has experts.
Problem partOf(Problem whole, Range batches, Range tokens) {
  whole.batches = batches.size();
  whole.tokens.outer = tokens.size();
  return whole;
}

template <class Sum>
void addRows(const std::byte* sums, std::byte* totals, Index tokens, Index rows, Index stride) {
  for (Index first = 0; first < tokens * stride; first += stride) {
    for (Index i = first; i < first + rows; ++i)
      reinterpret_cast<Sum*>(totals)[i] += reinterpret_cast<const Sum*>(sums)[i];
  }
}

}  // namespace

Schedule::Schedule(const Machine& machine, const Problem& problem, Range batches, Range tokens,
                   Isa isa, Form form, int workers)
    : batches_(batches),
      tokens_(tokens),
      unit_(isaUnit(isa)),
      kernel_(*microkernelOf(isa, form, partOf(problem, batches, tokens))),
      core_(machine.core),
      unitValue_(kernel_.unit(problem.weight.type)),
      cut_(choosePartition(machine, partOf(problem, batches, tokens), kernel_, workers)),
      sumBytes_(finishedBytes(problem)),
      // Room for a carried panel, and an odd count of cache lines, which spreads over all sets.
      stashStride_(roundUp(cut_.taskRows * (cut_.slices > 1 ? cut_.rowParts : 1), 2 * kPanelRows) +
                   kPanelRows),
      layout_(layOutWorker(problem)) {}

bool Schedule::suits(const Problem& problem, int workers) const {
  return workers == cut_.workers && problem.m() == cut_.rows.end && problem.n() == tokens_.end &&
         problem.batches == batches_.end;
}

Index Schedule::WorkerLayout::add(Index size) {
  const Index offset = bytes;
  bytes += roundUp(size, kCacheLineBytes);
  return offset;
}

/// Of one column. The epilogue reads whole vectors, so it may go a panel past the last sum.
Index Schedule::stashBytes() const {
  return (cut_.columnTokens * stashStride_ + kPanelRows) * sumBytes_;
}

Schedule::WorkerLayout Schedule::layOutWorker(const Problem& problem) const {
  const Index stashes = cut_.spreadsSlices ? 0 : cut_.slices > 1 ? 2 : problem.stacked() ? 1 : 0;
  const Index stripPieces = kernel_.stripRows * cut_.spanChunks;
  WorkerLayout layout;
  layout.runningSums = layout.add(cut_.taskRows * cut_.columnTokens * kernel_.sumBytes);
  layout.stash = layout.add(stashes * stashBytes());
  layout.stagedStrip = layout.add(stripPieces * kernel_.stagedBytes);
  layout.swizzledStrip =
      layout.add(kernel_.needsCopyOf(problem.weight) ? stripPieces * kPieceBytes : 0);
  // A scale and a zero point for each row and run, read up to four at a time.
  layout.stagedScales = layout.add(cut_.scaled ? (stripPieces + 4) * Index{sizeof(float) + 1} : 0);
  layout.tokens = layout.add(cut_.sharedColumns == 0 ? cut_.columnBytes() : 0);
  return layout;
}

Index Schedule::sharedBytes() const {
  return cut_.spreadsSlices ? columns() * cut_.slices * stashBytes()
                            : cut_.sharedColumns * cut_.columnBytes();
}

void Schedule::startWorker(std::byte* own) { new (own) WorkerState; }

/// Calls `function` with the problem of the column's batch alone.
template <class Function>
void Schedule::withBatchOf(const Problem& problem, Index column, const Function& function) const {
  if (problem.batches == 1 && !problem.hasPointerArrays() && unitValue_ == 1)
    return function(problem);
  Problem batch = problem.batch(batches_.begin + column / cut_.batchColumns);
  batch.alpha *= unitValue_;
  function(batch);
}

Range Schedule::tokensOf(Index column) const {
  const Range own = piece(column % cut_.batchColumns, cut_.columnTokens, tokens_.size());
  return {tokens_.begin + own.begin, tokens_.begin + own.end};
}

PackedTokens Schedule::packedTokens(Index column, Index chunks, std::byte* data) const {
  const Range tokens = tokensOf(column);
  const bool hasRuns = data != nullptr && cut_.tokenRuns > 0;
  return {.data = data,
          .runs = hasRuns ? reinterpret_cast<TokenRun*>(data + cut_.columnCodeBytes()) : nullptr,
          .tokens = tokens,
          .tiles = ceilDiv(tokens.size(), kernel_.tileTokens),
          .fullTile = kernel_.tokenGrain() > 1 ? kernel_.tileTokens : 0,
          .chunks = roundUp(chunks, kernel_.chunkGrain()),
          .spanChunks = cut_.spanChunks,
          .runChunks = cut_.runChunks,
          .tokenBytes = cut_.tokenBytes};
}

PackedTokens Schedule::sharedTokens(Index column, std::byte* shared) const {
  return packedTokens(column, cut_.chunks,
                      shared + column % cut_.sharedColumns * cut_.columnBytes());
}

void Schedule::packShared(const Problem& problem, Index column, Index span,
                          std::byte* shared) const {
  withBatchOf(problem, column, [&](const Problem& batch) {
    packTokens(unit_, kernel_, batch, sharedTokens(column, shared), span);
  });
}

/// It packs the tokens too, unless they are shared or the worker still has them.
Task Schedule::taskOf(const Problem& slice, Index column, Index sliceIndex, Index rowPart,
                      const Workspace& memory) const {
  WorkerState& state = *std::launder(reinterpret_cast<WorkerState*>(memory.own));
  if (state.schedule != this) state = {this};
  const PackedTokens tokens =
      cut_.sharedColumns > 0
          ? sharedTokens(column, memory.shared)
          : packedTokens(column, slice.weight.chunksIn(slice.k()), memory.own + layout_.tokens);
  if (cut_.sharedColumns == 0 && state.packedSlice != column * cut_.slices + sliceIndex) {
    for (Index span = 0, spans = tokens.spans(); span < spans; ++span)
      packTokens(unit_, kernel_, slice, tokens, span);
    state.packedSlice = column * cut_.slices + sliceIndex;
  }

  const Range rows = piece(rowPart, cut_.taskRows, cut_.rows.size());
  return {.problem = &slice,
          .kernel = &kernel_,
          .finish = unit_.finish,
          .rows = {cut_.rows.begin + rows.begin, cut_.rows.begin + rows.end},
          .nextRow = rows.end,
          .tokens = tokens,
          .core = core_,
          .streams = cut_.streams,
          .stashStride = stashStride_,
          .runningSums = memory.own + layout_.runningSums,
          .stagedStrip = memory.own + layout_.stagedStrip,
          .swizzledStrip = memory.own + layout_.swizzledStrip,
          .stagedScales = cut_.scaled ? memory.own + layout_.stagedScales : nullptr};
}

void Schedule::multiply(const Problem& problem, Index item, const Workspace& memory) const {
  const Index column = item / columnItems();
  withBatchOf(problem, column, [&](const Problem& batch) {
    if (cut_.slices == 1) return multiplyWhole(batch, item, memory);
    if (cut_.spreadsSlices) {
      const Index slice = item / cut_.rowParts;  // counted through all columns
      return sumSlice(batch, column, slice % cut_.slices, item % cut_.rowParts, memory,
                      memory.shared + slice * stashBytes());
    }
    std::byte* totals = memory.own + layout_.stash;
    sumSlice(batch, column, 0, 0, memory, totals);
    for (Index slice = 1; slice < cut_.slices; ++slice) {
      sumSlice(batch, column, slice, 0, memory, totals + stashBytes());
      add(batch, column, totals + stashBytes(), totals);
    }
    finish(batch, column, totals);
  });
}

void Schedule::multiplyWhole(const Problem& batch, Index item, const Workspace& memory) const {
  Task task = taskOf(batch, item / cut_.rowParts, 0, item % cut_.rowParts, memory);
  WorkerState& state = *std::launder(reinterpret_cast<WorkerState*>(memory.own));
  if (batch.stacked()) {
    const Range rows{task.rows.begin - cut_.rows.begin, task.rows.end - cut_.rows.begin};
    task.stash = sumFirstHalf(task, rows, memory.own + layout_.stash, state.lastItem == item - 1);
  }
  kernel_.run(task);
  state.lastItem = item;
}

/// Sums the first-half rows that pair with `second`, and returns where the partner of its first
/// row is. Unless H is a multiple of 16, the partners begin in the panel before `rows`, which a
/// worker that did the previous item has already summed.
std::byte* Schedule::sumFirstHalf(const Task& second, Range rows, std::byte* stash,
                                  bool followsLastItem) const {
  const Index half = second.problem->m() / 2;
  const Index shift = half - cut_.rows.begin;
  const Index panelBytes = kPanelRows * sumBytes_;
  Task first = second;
  first.fillsStash = true;

  if (shift > 0 && rows.begin > 0 && followsLastItem) {
    for (Index token = 0; token < second.tokens.tokens.size(); ++token) {
      std::byte* line = stash + token * stashStride_ * sumBytes_;
      std::memcpy(line, line + cut_.taskRows * sumBytes_, panelBytes);
    }
  } else if (shift > 0 && rows.begin > 0) {
    first.rows = {rows.begin - kPanelRows, rows.begin};
    first.nextRow = rows.begin;
    first.stash = stash;
    kernel_.run(first);
  }

  first.rows = {rows.begin, lesser(rows.end, half)};
  first.nextRow = second.rows.begin;
  first.stash = stash + panelBytes;
  kernel_.run(first);
  return first.stash - shift * sumBytes_;
}

/// `sums` has a place for every row.
void Schedule::sumSlice(const Problem& batch, Index column, Index slice, Index rowPart,
                        const Workspace& memory, std::byte* sums) const {
  const Problem part = batch.withinDepth(piece(slice, cut_.sliceDepth, batch.k()));
  Task task = taskOf(part, column, slice, rowPart, memory);
  task.stash = sums + task.rows.begin * sumBytes_;
  task.fillsStash = true;
  kernel_.run(task);
}

void Schedule::add(const Problem& batch, Index column, const std::byte* sums,
                   std::byte* totals) const {
  (batch.integerSums ? addRows<std::uint32_t>
   : sumBytes_ == sizeof(float)
       ? addRows<float>
       : addRows<double>)(sums, totals, tokensOf(column).size(), batch.m(), stashStride_);
}

void Schedule::finish(const Problem& batch, Index column, const std::byte* totals) const {
  const Index first = batch.stacked() ? batch.m() / 2 : 0;
  unit_.finish(batch, {totals + first * sumBytes_,
                       stashStride_,
                       batch.stacked() ? totals : nullptr,
                       stashStride_,
                       {first, batch.m()},
                       tokensOf(column)});
}

void Schedule::addSlices(const Problem& problem, Index column, std::byte* shared) const {
  withBatchOf(problem, column, [&](const Problem& batch) {
    std::byte* totals = shared + column * cut_.slices * stashBytes();
    for (Index slice = 1; slice < cut_.slices; ++slice)
      add(batch, column, totals + slice * stashBytes(), totals);
    finish(batch, column, totals);
  });
}

}  // namespace weftlt::cpu
