#include "cpu/schedule/direct.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "cpu/dispatch/unit.h"
#include "cpu/schedule/normal_forms.h"
#include "cpu/schedule/partition.h"
#include "cpu/schedule/whole_time.h"
#include "cpu/threads/parallel.h"
#include "cpu/threads/scratch.h"

namespace weftlt::cpu::direct {
namespace {

constexpr Index kItemsPerWorker = 4;
/// The rows of the widest pass of outer products.
constexpr Index kStripRows = 4 * kPanelRows;

/// A task's sizes. Where the spans end depends on the problem alone, as the bits do.
struct Cut {
  Index batches = 1;
  Index rows = 0;
  Index tokens = 0;
  Index depth = 0;
};

Index evenSize(Index total, Index most, Index step) {
  return roundUp(ceilDiv(total, ceilDiv(total, most)), step);
}

/// As large as the caches allow.
Cut largestCut(const Caches& caches, const Problem& problem, DirectLoop loop) {
  const Index n = problem.n();
  const Index room =
      caches.l2 / 4 / Index{sizeof(float)};  // for the weight, and again for the sums
  if (loop == DirectLoop::dots) {
    const Index tokens = evenSize(n, kMostDotTokens, 1);
    return {.rows = room / tokens,
            .tokens = tokens,
            .depth = evenSize(problem.k(), n <= kTileTokens ? 4096 : 1024, kPanelRows)};
  }
  // A few long lines at a time are what the hardware can fetch ahead.
  const bool streams = loop == DirectLoop::outerProducts && problem.m() > 4 * kStripRows;
  const Index depth = evenSize(problem.k(),
                               !streams           ? kMostOuterDepth
                               : n <= kTileTokens ? kPanelRows
                                                  : 32,
                               kPanelRows);
  const bool keepsSums = depth < problem.k() || !readsAsTheyLie(problem.tokens, loop);
  const Index tokens = keepsSums ? evenSize(n, kMostOuterTokens, kTileTokens) : n;
  return {.rows = room / greater(lesser(depth, problem.k()),
                                 depth < problem.k() ? lesser(tokens, n) : kPanelRows),
          .tokens = lesser(tokens, n),
          .depth = depth};
}

Cut cutOf(const Caches& caches, const Problem& problem, DirectLoop loop, int workers) {
  const Index m = problem.m(), n = problem.n();
  const Index step = loop == DirectLoop::dots ? 4 : kStripRows;
  Cut cut = largestCut(caches, problem, loop);
  Index rowParts = ceilDiv(m, greater(roundDown(cut.rows, step), step));
  Index columns = ceilDiv(n, cut.tokens);
  if (rowParts * columns * problem.batches < kItemsPerWorker * workers && workers > 1) {
    // The longer side is cut, so that the other is what several workers read.
    const auto evenedUp = [&](Index parts, Index others) {
      return roundUp(parts * others, workers) / others;
    };
    if (m > n && m > step) {
      rowParts = evenedUp(rowParts, columns * problem.batches);
    } else {
      columns = evenedUp(columns, rowParts * problem.batches);
    }
  }
  cut.rows = roundUp(ceilDiv(m, rowParts), step);
  cut.tokens = ceilDiv(n, columns);
  if (cut.rows >= m && cut.tokens == n)
    cut.batches = ceilDiv(problem.batches, kItemsPerWorker * workers);
  return cut;
}

void finish(const DirectTask& task, Index batch, Range tokens, const float* sums) {
  const FinishedSums finished{
      reinterpret_cast<const std::byte*>(sums), task.sumStride, nullptr, 0, task.rows, tokens};
  const Problem& problem = *task.problem;
  if (problem.batches == 1 && !problem.hasPointerArrays())
    return task.unit->finish(problem, finished);
  task.unit->finish(problem.batch(batch), finished);
}

void multiply(Isa isa, DirectLoop loop, const Context& context, const Problem& problem) {
  // Writing an output takes as long as several multiply-adds.
  const double writing = 4 * static_cast<double>(problem.batches * problem.m() * problem.n());
  const int workers = workersFor(context, workOf(problem, problem.n(), problem.batches) + writing);
  const Cut cut = cutOf(context.machine.caches, problem, loop, workers);
  const Index sumStride = roundUp(cut.rows, 2 * kPanelRows) + kPanelRows;
  const bool keepsSums = loop == DirectLoop::dots || cut.depth < problem.k();
  const Index sumFloats = (keepsSums ? cut.tokens : kTileTokens) * sumStride + kPanelRows;
  const Index tokenFloats =
      readsAsTheyLie(problem.tokens, loop) ? 0 : cut.tokens * (cut.depth + kPanelRows);
  const Index weightFloats =
      loop == DirectLoop::stagedOuterProducts ? cut.rows * lesser(cut.depth, problem.k()) : 0;
  const Index ownFloats = sumFloats + tokenFloats + weightFloats;
  const Scratch scratch(workers * ownFloats * Index{sizeof(float)});
  problem.forEachAmax([](std::byte* amax, Index bytes) { std::memset(amax, 0, bytes); });

  const IsaUnit& unit = isaUnit(isa);
  const Index rowParts = ceilDiv(problem.m(), cut.rows), columns = ceilDiv(problem.n(), cut.tokens);
  forEachItem(context, workers, ceilDiv(problem.batches, cut.batches) * rowParts * columns,
              [&](int worker, Index item) {
                float* own = reinterpret_cast<float*>(scratch.data()) + worker * ownFloats;
                unit.multiplyDirectly(
                    {.problem = &problem,
                     .loop = loop,
                     .batches = piece(item / (rowParts * columns), cut.batches, problem.batches),
                     .rows = piece(item % rowParts, cut.rows, problem.m()),
                     .tokens = piece(item / rowParts % columns, cut.tokens, problem.n()),
                     .spanDepth = cut.depth,
                     .sums = own,
                     .sumStride = sumStride,
                     .tokenCopy = own + sumFloats,
                     .weightCopy = own + sumFloats + tokenFloats,
                     .finish = finish,
                     .unit = &unit});
              });
}

}  // namespace

const char* refusal(Isa isa, const Context& context, const Problem& problem) {
  if (!context.machine.has(traitsOf(isa).needs)) return kLacksInstructions;
  if (!isSingle(problem.weight.type) || !isSingle(problem.tokens.type) || problem.k() == 0)
    return "it needs A and B in f32, f16 or bf16, and K of at least 1";
  if (problem.groups.present() || problem.stacked() || problem.batchInvariant)
    return "it has no groups, no stacked gate and no batch invariance";
  return nullptr;
}

double cost(Isa isa, const Context& context, const Problem& problem) {
  // Estimating takes a tenth of a tiny call, and a narrower set is never the quicker.
  return &isaUnit(isa) == &isaUnit(bestIsa(context.machine)) ? quickestDirectWay(isa, problem).time
                                                             : HUGE_VAL;
}

Prepared prepare(Isa isa, const Problem& problem) {
  return std::make_shared<const DirectWay>(quickestDirectWay(isa, problem));
}

void run(Isa isa, const Context& context, const Problem& problem, const Launch& launch) {
  const DirectWay way = launch.prepared != nullptr ? *static_cast<const DirectWay*>(launch.prepared)
                                                   : quickestDirectWay(isa, problem);
  visitNormalised(problem, way.exchanges,
                  [&](const Problem& normal) { multiply(isa, way.loop, context, normal); });
}

}  // namespace weftlt::cpu::direct
