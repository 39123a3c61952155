#include "cpu/blocking.h"

#include <algorithm>

#include "cpu/parallel.h"

namespace weftlt::cpu {
namespace {
inline Index knob(const char* n, Index d) { const char* v = getenv(n); return v ? atol(v) : d; }

// A worker must have a few microseconds of multiply-adds to pay for calling it. Reading a weight
// takes about as long as multiplying it by eight tokens.
constexpr double kWorkPerWorker = 256 << 10;
constexpr Index kTokensPerRead = 8;

// With this many blocks each, workers finish close together even if one core is slower.
constexpr Index kBlocksPerWorker = 4;

// Bounds the scratch, except where K is so large that one group of tokens exceeds it.
constexpr Index kPackedTokenBytes = 32 << 20;

struct Limits {
  Index rows;
  Index tokens;
  Index chunks;
};

/// A block of one panel stays in L1 while each group of tokens passes over it.
Limits decodeLimits(const Routine& routine) {
  return {.rows = knob("DR", 64),
          .tokens = 8 * routine.groupTokens,
          .chunks = knob("DC", caches().l1 / 2 / kChunkBytes)};
}

/// The transposed strip takes half of L1. A block of tokens and the sums take a quarter of L2 each.
Limits prefillLimits(const Routine& routine, Index tokenBytes, Index tokens) {
  const Index chunks = knob("PC", caches().l1 / 2) / (routine.stripRows * tokenBytes);
  const Index mostTokens = knob("PT", caches().l2 / 4) / (chunks * tokenBytes);
  const Index rows = knob("PR", caches().l2 / 4) / (lesser(tokens, mostTokens) * Index{sizeof(float)});
  return {.rows = lesser(rows, knob("PM", 256)), .tokens = mostTokens, .chunks = chunks};
}

/// The size, a multiple of `step`, that cuts `total` most evenly into at most `count` blocks.
Index evenSize(Index total, Index count, Index step) {
  return roundUp(ceilDiv(total, count), step);
}

}  // namespace

Blocking chooseBlocking(const Context& context, const Problem& problem, Form form,
                        const Routine& routine) {
  Blocking plan;
  const double work = static_cast<double>(problem.m()) * static_cast<double>(problem.k() + 1) *
                      static_cast<double>(problem.n() + kTokensPerRead) *
                      static_cast<double>(problem.batches);
  plan.workers = workersFor(context, work, kWorkPerWorker);
  plan.chunks = ceilDiv(problem.k(), problem.weight.pieceLength());
  plan.tokenBytes = problem.weight.pieceLength() * elementBytes(routine.tokenType);

  const Index half = problem.m() / 2;
  const Index secondHalf = problem.weight.swizzled ? roundDown(half, kPanelRows) : half;
  plan.rows = {problem.stacked() ? secondHalf : 0, problem.m()};

  const Limits limits = form == Form::decode
                            ? decodeLimits(routine)
                            : prefillLimits(routine, plan.tokenBytes, problem.n());
  const Index chunks = greater(plan.chunks, 1);
  plan.blockChunks = evenSize(chunks, ceilDiv(chunks, limits.chunks), kChunksPerTile);

  // Rows are split before tokens, because each further block of tokens reads the weight again.
  const Index strips = ceilDiv(plan.rows.size(), routine.stripRows);
  const Index mostTokens = std::clamp(kPackedTokenBytes / (chunks * plan.tokenBytes),
                                      routine.groupTokens, limits.tokens);
  const Index tokenBlocksForWorkers = lesser(ceilDiv(plan.workers, strips * problem.batches),
                                             ceilDiv(problem.n(), routine.groupTokens));
  plan.blockTokens =
      evenSize(problem.n(), greater(ceilDiv(problem.n(), mostTokens), tokenBlocksForWorkers),
               problem.tokens.swizzled ? kPanelRows : 1);
  plan.tokenBlocks = ceilDiv(problem.n(), plan.blockTokens);

  const Index columns = plan.tokenBlocks * problem.batches;
  const bool packsApart = plan.workers == 1 || plan.columnBytes() <= knob("SH", caches().l2 / 4);
  plan.sharedColumns =
      packsApart ? 0 : std::clamp<Index>(kPackedTokenBytes / plan.columnBytes(), 1, columns);

  Index rowBlocks = ceilDiv(plan.rows.size(), limits.rows);
  if (plan.workers > 1) {
    const Index columnsAtOnce = packsApart ? columns : plan.sharedColumns;
    rowBlocks = greater(rowBlocks, ceilDiv(kBlocksPerWorker * plan.workers, columnsAtOnce));
    if (columnsAtOnce < plan.workers) rowBlocks = roundUp(rowBlocks, plan.workers);
  }
  plan.blockRows = evenSize(plan.rows.size(), rowBlocks, routine.stripRows);
  plan.rowBlocks = ceilDiv(plan.rows.size(), plan.blockRows);
  return plan;
}

}  // namespace weftlt::cpu
