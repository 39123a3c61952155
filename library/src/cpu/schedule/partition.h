// How one matmul is cut up for the caches and the threads. Only the slices of K change a result's
// bits, and they depend on M and K alone.
#pragma once

#include "core/context.h"
#include "cpu/dispatch/microkernel.h"

namespace weftlt::cpu {

/// A task is some of `rows` times one *column*, which is some tokens of one batch, over one slice.
struct Partition {
  int workers = 1;

  /// The weight's rows that are dealt out. With a stacked gate and one slice these are the second
  /// half, from the start of a panel, and each task brings its share of the first half along.
  Range rows;
  Index taskRows = 0;
  Index rowParts = 0;
  Index streams = 0;  // of a task, if its microkernel has them

  Index columnTokens = 0;
  Index batchColumns = 0;

  Index slices = 1;
  Index sliceDepth = 0;
  /// Whether the slices go to different workers. If not, one worker takes all of a column's.
  bool spreadsSlices = false;

  Index chunks = 0;  // in a slice
  Index spanChunks = 0;
  Index tokenBytes = 0;  // of one packed token in one chunk

  bool scaled = false;  // whether each run is
  Index runChunks = 0;
  Index tokenRuns = 0;  // that one packed token has, if the microkernel needs them

  /// How many columns the workers pack together and then share. With 0, each packs its own.
  Index sharedColumns = 0;

  Index columnCodeBytes() const { return columnTokens * chunks * tokenBytes; }
  Index columnBytes() const {
    return roundUp(columnCodeBytes() + columnTokens * tokenRuns * Index{sizeof(TokenRun)},
                   kCacheLineBytes);
  }
};

/// In multiply-adds, with the reading of the weight counted in.
double workOf(const Problem& problem, Index tokens, Index batches);

int workersFor(const Context& context, double work);

/// How much of K is summed before the problem's own scales apply, or 0 if they never do.
Index scaledRunDepth(const Problem& problem, const Microkernel& kernel);

Partition choosePartition(const Machine& machine, const Problem& problem, const Microkernel& kernel,
                          int workers);

}  // namespace weftlt::cpu
