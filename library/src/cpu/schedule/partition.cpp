#include "cpu/schedule/partition.h"

#include <algorithm>
#include <bit>

#include "cpu/threads/parallel.h"

namespace weftlt::cpu {
namespace {

// A worker must have a few microseconds of multiply-adds to pay for calling it. Reading a weight
// takes about as long as multiplying it by eight tokens.
constexpr double kWorkPerWorker = 256 << 10;
constexpr Index kTokensPerRead = 8;

// With this many tasks each, workers finish close together even if one core is slower.
constexpr Index kTasksPerWorker = 16;
constexpr Index kFewestTasks = 4;

// But with one token, setting a task up takes as long as streaming a tenth of this.
constexpr Index kLeastStreamedBytes = 48 << 10;

// With this many tokens each, workers do better to read the whole weight than to share tokens
// that other cores have packed.
constexpr Index kOwnTokens = 192;

// With this many rows each, they do better to pack the same tokens than to fetch each other's.
constexpr Index kOwnRows = 256;

// Bounds the scratch, except where K is so large that one tile of tokens exceeds it.
constexpr Index kMostScratchBytes = 32 << 20;

/// The largest task and span that suit the caches.
struct Limits {
  Index rows;
  Index tokens;
  Index chunks;
};

Limits inPlaceLimits(const Caches& caches, const Problem& problem, const Microkernel& kernel,
                     const Partition& cut) {
  const Index mostTokens = 16 * kTileTokens;  // whose sums for a panel fill most of L1
  const Index tokenBytes = lesser(problem.n(), mostTokens) * cut.tokenBytes;
  const bool tokensFit = cut.chunks * tokenBytes <= caches.l2 / 2;

  // A span that several passes read stays in L2, beside the next one. A plain one is copied, and
  // the copy stays in L1.
  Index chunks = lesser(caches.l2 / 16, 64 << 10) / kChunkBytes;
  if (kernel.needsCopyOf(problem.weight)) {
    chunks = caches.l1 / 2 / kChunkBytes;
  } else if (problem.n() <= kernel.streamedTokens && (tokensFit || cut.streams > 0)) {
    chunks = greater(cut.chunks, 1);
  }

  // With one span, or one panel, the weight is read in order of address; a task is then only large
  // enough to hide its overhead. Tokens that overflow L2 are shared by several panels.
  constexpr Index kLeastTaskBytes = 256 << 10;
  Index panels = tokensFit ? 1 : 4;
  if (cut.chunks <= chunks) {
    panels = lesser(ceilDiv(kLeastTaskBytes, greater(cut.chunks, 1) * kChunkBytes), 16);
  }
  return {.rows = panels * kPanelRows, .tokens = mostTokens, .chunks = chunks};
}

/// All in L2: the staged strip, a column's span in half of it, and the sums in a quarter. AMX
/// outruns L2, so its strip stays in L1, and it leaves room for the next span's tokens.
Limits stagedLimits(const Caches& caches, const Problem& problem, const Microkernel& kernel,
                    Index spanStep) {
  constexpr Index kSpanBytes = 1024;  // of one token: enough to hide the start and end of a tile
  const bool inL1 = kernel.coding == TokenCoding::lines;
  const Index tokens = caches.l2 / (inL1 ? 4 : 2) / kSpanBytes;
  const Index rows = caches.l2 / 4 / (lesser(problem.n(), tokens) * kernel.sumBytes);
  const Index chunks = inL1 ? caches.l1 * 2 / 3 / (kernel.stripRows * kernel.stagedBytes)
                            : kSpanBytes / kernel.tokenBytes;
  return {.rows = lesser(rows, inL1 ? 2 * kOwnRows : kOwnRows),
          .tokens = tokens,
          .chunks = greater(roundDown(chunks, spanStep), spanStep)};
}

bool encodesTokens(const Microkernel& kernel) {
  return kernel.coding == TokenCoding::shorts || kernel.coding == TokenCoding::bytes;
}

/// The size, a multiple of `step`, that cuts `total` most evenly into at most `count` parts.
Index evenSize(Index total, Index count, Index step) {
  return roundUp(ceilDiv(total, count), step);
}

/// A weight with few rows and a long K has too few strips for the workers. A slice is a power of
/// two, so that it has whole blocks and whole groups, or lies within one group.
void sliceDepth(const Problem& problem, Partition& cut) {
  constexpr Index kMostRows = 8 * kPanelRows;
  constexpr Index kLeastDepth = 2048;  // at which one panel is a worker's least work
  constexpr Index kFewestSlices = 4;
  constexpr Index kMostSlices = 64;
  cut.sliceDepth = problem.k();
  if (problem.m() > kMostRows || problem.k() < kFewestSlices * kLeastDepth) return;
  cut.sliceDepth = static_cast<Index>(
      std::bit_ceil<std::uint64_t>(greater(ceilDiv(problem.k(), kMostSlices), kLeastDepth)));
  cut.slices = ceilDiv(problem.k(), cut.sliceDepth);
  const Index mostTokens = kMostScratchBytes / (cut.slices * kMostRows * finishedBytes(problem));
  cut.spreadsSlices = cut.workers > 1 && !problem.groups.present() &&
                      problem.n() * problem.batches < lesser(kOwnTokens * cut.workers, mostTokens);
}

/// With few parts for each worker, the count of columns decides how full their last round is.
Index soonestColumns(Index tokens, Index tileTokens, Index parts, int workers, Index least) {
  const auto time = [&](Index columns) {
    return ceilDiv(parts * columns, workers) * (ceilDiv(tokens, columns) + kTokensPerRead);
  };
  const Index most = lesser(ceilDiv(tokens, tileTokens), ceilDiv(kTasksPerWorker * workers, parts));
  Index best = least;
  for (Index columns = least + 1; columns <= most; ++columns) {
    if (time(columns) < time(best)) best = columns;
  }
  return best;
}

void splitTokens(const Problem& problem, const Microkernel& kernel, Index mostTokens,
                 Partition& cut) {
  const Index n = problem.n();
  const Index tokenBytes = greater(cut.chunks, 1) * cut.tokenBytes;
  Index columns =
      ceilDiv(n, std::clamp(kMostScratchBytes / tokenBytes, kernel.tileTokens, mostTokens));

  // Rows and slices are split first, because each further column reads the weight again.
  const Index strips = ceilDiv(cut.rows.size(), kernel.stripRows);
  const Index parts = cut.spreadsSlices ? strips * cut.slices : cut.slices > 1 ? 1 : strips;
  if (n >= kOwnTokens * cut.workers) {
    columns = roundUp(columns, cut.workers);
  } else if (cut.workers > 1) {
    columns = soonestColumns(n, kernel.tileTokens, parts * problem.batches, cut.workers, columns);
  }

  cut.columnTokens =
      evenSize(n, columns, problem.tokens.swizzled ? kPanelRows : kernel.tokenGrain());
  cut.batchColumns = ceilDiv(n, cut.columnTokens);
}

void shareColumns(const Caches& caches, const Problem& problem, const Microkernel& kernel,
                  Partition& cut) {
  if (cut.workers == 1 || cut.slices > 1 || problem.groups.present()) return;
  const Index columns = cut.batchColumns * problem.batches;
  const bool packsCheaply =
      (kernel.coding == TokenCoding::floats || kernel.coding == TokenCoding::lines) &&
      cut.rows.size() >= kOwnRows * cut.workers;
  const bool ownColumns = (columns >= cut.workers || packsCheaply) &&
                          cut.columnBytes() <= kMostScratchBytes / cut.workers;
  if (!ownColumns && cut.columnBytes() > caches.l2 / 4)
    cut.sharedColumns = std::clamp<Index>(kMostScratchBytes / cut.columnBytes(), 1, columns);
}

void splitRows(const Problem& problem, const Microkernel& kernel, Index mostRows, Partition& cut) {
  const bool addsSlicesItself = cut.slices > 1 && !cut.spreadsSlices;
  cut.taskRows = evenSize(
      cut.rows.size(), addsSlicesItself ? 1 : ceilDiv(cut.rows.size(), mostRows), kernel.stripRows);
  if (cut.workers > 1 && !addsSlicesItself) {
    const Index columns =
        cut.sharedColumns > 0 ? cut.sharedColumns : cut.batchColumns * problem.batches * cut.slices;
    Index fine = cut.rows.size() / ceilDiv(kTasksPerWorker * cut.workers, columns);
    if (problem.n() == 1 && columns == 1) {
      const Index rowBytes = greater(problem.weight.bytesOf(problem.k()), 1);
      fine = greater(fine, lesser(kLeastStreamedBytes / rowBytes,
                                  cut.rows.size() / (kFewestTasks * cut.workers)));
    }
    cut.taskRows = std::clamp(roundDown(fine, kernel.stripRows), kernel.stripRows, cut.taskRows);
  }
  // Each stream needs a panel, so long as each worker still has a few tasks.
  const Index streamRows = cut.streams * kPanelRows;
  if (cut.streams > 0 && cut.rows.size() >= kFewestTasks * cut.workers * streamRows)
    cut.taskRows = roundUp(cut.taskRows, streamRows);
  cut.rowParts = ceilDiv(cut.rows.size(), cut.taskRows);
}

}  // namespace

double workOf(const Problem& problem, Index tokens, Index batches) {
  return static_cast<double>(problem.m()) * static_cast<double>(problem.k() + 1) *
         static_cast<double>(tokens + kTokensPerRead) * static_cast<double>(batches);
}

int workersFor(const Context& context, double work) {
  return workersFor(context, work, kWorkPerWorker);
}

Index scaledRunDepth(const Problem& problem, const Microkernel& kernel) {
  if (isBlockType(problem.weight.type)) return 0;
  const bool integerRuns = encodesTokens(kernel) && !problem.integerSums;
  if (!integerRuns && !problem.scalesAlongK() && !isNibble(problem.weight.type)) return 0;
  return std::min(
      {kMostRunDepth, problem.weightScales.groupDepth(), problem.tokenScales.groupDepth()});
}

Partition choosePartition(const Machine& machine, const Problem& problem, const Microkernel& kernel,
                          int workers) {
  const Matrix& weight = problem.weight;
  Partition cut;
  cut.workers = workers;
  sliceDepth(problem, cut);
  cut.chunks = roundUp(weight.chunksIn(cut.sliceDepth), kernel.chunkGrain());
  cut.tokenBytes = kernel.tokenBytes;
  // On Zen 3 one core does best with four, and two cores with three each.
  if (kernel.hasStreams && problem.n() <= kernel.streamedTokens && !kernel.needsCopyOf(weight))
    cut.streams = workers == 1 ? kMostStreams : 3;

  const Index half = problem.m() / 2;
  const Index secondHalf = weight.swizzled ? roundDown(half, kPanelRows) : half;
  cut.rows = {problem.stacked() && cut.slices == 1 ? secondHalf : 0, problem.m()};

  // No span cuts a run or a block, so where the spans end changes no bits.
  const Index step = isQuantised(weight.type) ? weight.chunksIn(kMostRunDepth)
                                              : greater(kChunksPerTile, weight.chunksIn(1));
  const Limits limits = kernel.stagedBytes == 0 || problem.n() <= kernel.streamedTokens
                            ? inPlaceLimits(machine.caches, problem, kernel, cut)
                            : stagedLimits(machine.caches, problem, kernel, step);
  const Index chunks = greater(cut.chunks, 1);
  cut.spanChunks = evenSize(chunks, ceilDiv(chunks, limits.chunks), step);
  const Index runDepth = scaledRunDepth(problem, kernel);
  cut.scaled = runDepth > 0;
  cut.runChunks = cut.scaled ? weight.chunksIn(runDepth) : cut.spanChunks;
  if (encodesTokens(kernel) || problem.tokenScales.present)
    cut.tokenRuns = ceilDiv(cut.chunks, cut.runChunks);
  splitTokens(problem, kernel, limits.tokens, cut);
  shareColumns(machine.caches, problem, kernel, cut);
  splitRows(problem, kernel, limits.rows, cut);
  return cut;
}

}  // namespace weftlt::cpu
