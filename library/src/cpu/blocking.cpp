#include "cpu/blocking.h"

#include <algorithm>

#include "cpu/parallel.h"

namespace weftlt::cpu {
namespace {

// A worker must have a few microseconds of multiply-adds to pay for calling it. Reading a weight
// takes about as long as multiplying it by eight tokens.
constexpr double kWorkPerWorker = 256 << 10;
constexpr Index kTokensPerRead = 8;

// With this many blocks each, workers finish close together even if one core is slower.
constexpr Index kBlocksPerWorker = 16;

// With this many tokens each, workers do better to read the whole weight than to share tokens
// that other cores have packed.
constexpr Index kOwnTokens = 192;

// With this many rows each, they do better to pack the same tokens than to fetch each other's.
constexpr Index kOwnRows = 256;

// Bounds the scratch, except where K is so large that one group of tokens exceeds it.
constexpr Index kPackedTokenBytes = 32 << 20;

/// The largest block that suits the caches.
struct Limits {
  Index rows;
  Index tokens;
  Index chunks;
};

Limits decodeLimits(const Problem& problem, const Routine& routine, const Blocking& plan) {
  constexpr Index kMostTokens = 16 * kGroupTokens;
  const Index tokenBytes = lesser(problem.n(), kMostTokens) * plan.tokenBytes;
  const bool tokensFit = plan.chunks * tokenBytes <= caches().l2 / 2;

  // A block that several passes read stays in L2, beside the next one. A plain one is copied, and
  // the copy stays in L1.
  Index chunks = lesser(caches().l2 / 16, 64 << 10) / kChunkBytes;
  if (!problem.weight.swizzled) {
    chunks = caches().l1 / 2 / kChunkBytes;
  } else if (problem.n() <= routine.streamedTokens && tokensFit) {
    chunks = greater(plan.chunks, 1);
  }

  // With one block of K, or one panel, the weight is read in order of address; a block is then only
  // large enough to hide its overhead. Tokens that overflow L2 are shared by several panels.
  constexpr Index kLeastBlockBytes = 256 << 10;
  Index panels = tokensFit ? 1 : 4;
  if (plan.chunks <= chunks) {
    panels = lesser(ceilDiv(kLeastBlockBytes, greater(plan.chunks, 1) * kChunkBytes), 16);
  }
  return {.rows = panels * kPanelRows, .tokens = kMostTokens, .chunks = chunks};
}

/// All in L2: the transposed strip, a block of tokens in half of it, and the sums in a quarter.
Limits prefillLimits(const Problem& problem, const Routine& routine, const Blocking& plan) {
  constexpr Index kDepthBytes = 1024;  // of one row: enough to hide the start and end of a tile
  const Index tokens = caches().l2 / 2 / kDepthBytes;
  const Index rows = caches().l2 / 4 / (lesser(problem.n(), tokens) * routine.sumBytes);
  return {.rows = lesser(rows, 256), .tokens = tokens, .chunks = kDepthBytes / plan.tokenBytes};
}

/// The size, a multiple of `step`, that cuts `total` most evenly into at most `count` blocks.
Index evenSize(Index total, Index count, Index step) {
  return roundUp(ceilDiv(total, count), step);
}

/// With few strips for each worker, the count of blocks decides how full their last round is.
Index soonestTokenBlocks(Index tokens, Index strips, int workers, Index least) {
  const auto time = [&](Index blocks) {
    return ceilDiv(strips * blocks, workers) * (ceilDiv(tokens, blocks) + kTokensPerRead);
  };
  const Index most =
      lesser(ceilDiv(tokens, kGroupTokens), ceilDiv(kBlocksPerWorker * workers, strips));
  Index best = least;
  for (Index blocks = least + 1; blocks <= most; ++blocks) {
    if (time(blocks) < time(best)) best = blocks;
  }
  return best;
}

void splitTokens(const Problem& problem, const Routine& routine, Index mostTokens, Blocking& plan) {
  const Index n = problem.n();
  const Index tokenBytes = greater(plan.chunks, 1) * plan.tokenBytes;
  Index blocks = ceilDiv(n, std::clamp(kPackedTokenBytes / tokenBytes, kGroupTokens, mostTokens));

  // Rows are split first, because each further block of tokens reads the weight again.
  const Index strips = ceilDiv(plan.rows.size(), routine.stripRows) * problem.batches;
  if (n >= kOwnTokens * plan.workers) {
    blocks = roundUp(blocks, plan.workers);
  } else if (plan.workers > 1) {
    blocks = soonestTokenBlocks(n, strips, plan.workers, blocks);
  }

  plan.blockTokens = evenSize(n, blocks, problem.tokens.swizzled ? kPanelRows : 1);
  plan.tokenBlocks = ceilDiv(n, plan.blockTokens);

  const Index columns = plan.tokenBlocks * problem.batches;
  const bool packsCheaply =
      routine.coding == TokenCoding::floats && plan.rows.size() >= kOwnRows * plan.workers;
  const bool ownColumns = (columns >= plan.workers || packsCheaply) &&
                          plan.columnBytes() <= kPackedTokenBytes / plan.workers;
  if (plan.workers > 1 && !ownColumns && !problem.groups.present() &&
      plan.columnBytes() > caches().l2 / 4) {
    plan.sharedColumns = std::clamp<Index>(kPackedTokenBytes / plan.columnBytes(), 1, columns);
  }
}

void splitRows(const Problem& problem, const Routine& routine, Index mostRows, Blocking& plan) {
  plan.blockRows =
      evenSize(plan.rows.size(), ceilDiv(plan.rows.size(), mostRows), routine.stripRows);
  if (plan.workers > 1) {
    const Index columns =
        plan.sharedColumns > 0 ? plan.sharedColumns : plan.tokenBlocks * problem.batches;
    const Index fine = plan.rows.size() / ceilDiv(kBlocksPerWorker * plan.workers, columns);
    plan.blockRows =
        std::clamp(roundDown(fine, routine.stripRows), routine.stripRows, plan.blockRows);
  }
  plan.rowBlocks = ceilDiv(plan.rows.size(), plan.blockRows);
}

}  // namespace

double workOf(const Problem& problem, Index tokens, Index batches) {
  return static_cast<double>(problem.m()) * static_cast<double>(problem.k() + 1) *
         static_cast<double>(tokens + kTokensPerRead) * static_cast<double>(batches);
}

int workersFor(const Context& context, double work) {
  return workersFor(context, work, kWorkPerWorker);
}

Index scaledRunDepth(const Problem& problem, const Routine& routine) {
  const bool integerRuns = routine.coding != TokenCoding::floats && !problem.integerSums;
  if (!integerRuns && !problem.scalesAlongK() && !isNibble(problem.weight.type)) return 0;
  return std::min(
      {kMostRunDepth, problem.weightScales.groupDepth(), problem.tokenScales.groupDepth()});
}

Blocking chooseBlocking(const Problem& problem, Form form, const Routine& routine, int workers) {
  Blocking plan;
  plan.workers = workers;
  plan.chunks = ceilDiv(problem.k(), problem.weight.pieceLength());
  plan.tokenBytes = routine.steps * kPieceBytes;

  const Index half = problem.m() / 2;
  const Index secondHalf = problem.weight.swizzled ? roundDown(half, kPanelRows) : half;
  plan.rows = {problem.stacked() ? secondHalf : 0, problem.m()};

  const Limits limits = form == Form::decode ? decodeLimits(problem, routine, plan)
                                             : prefillLimits(problem, routine, plan);
  const Index chunks = greater(plan.chunks, 1);
  // No block of K cuts a run, so where the blocks end changes no bits.
  const Index length = problem.weight.pieceLength();
  const Index step = isQuantised(problem.weight.type) ? kMostRunDepth / length : kChunksPerTile;
  plan.blockChunks = evenSize(chunks, ceilDiv(chunks, limits.chunks), step);
  const Index runDepth = scaledRunDepth(problem, routine);
  plan.scaled = runDepth > 0;
  plan.runChunks = plan.scaled ? runDepth / length : plan.blockChunks;
  if (routine.coding != TokenCoding::floats || problem.tokenScales.present)
    plan.tokenRuns = ceilDiv(plan.chunks, plan.runChunks);
  splitTokens(problem, routine, limits.tokens, plan);
  splitRows(problem, routine, limits.rows, plan);
  return plan;
}

}  // namespace weftlt::cpu
