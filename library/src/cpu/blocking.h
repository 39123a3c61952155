// How one matmul is cut up for the caches and the threads. No choice here changes a result's bits:
// K is never split between threads, and each sum runs through K in order.
#pragma once

#include "cpu/machine.h"
#include "cpu/routines.h"

namespace weftlt::cpu {

/// The unit of work is one block of `rows` times one *column*: one block of one batch's tokens.
struct Blocking {
  int workers = 1;

  /// The weight's rows that are dealt out. With a stacked gate these are the second half, from the
  /// start of a panel, and each block brings its share of the first half along.
  Range rows;
  Index blockRows = 0;
  Index rowBlocks = 0;

  Index blockTokens = 0;
  Index tokenBlocks = 0;  // per batch

  Index chunks = 0;
  Index blockChunks = 0;
  Index tokenBytes = 0;  // of one packed token in one chunk

  bool scaled = false;  // whether each run is
  Index runChunks = 0;
  Index tokenRuns = 0;  // that one packed token has, if the kernel needs them

  /// How many columns the workers pack together and then share. With 0, each packs its own.
  Index sharedColumns = 0;

  Index columnCodeBytes() const { return blockTokens * chunks * tokenBytes; }
  Index columnBytes() const {
    return roundUp(columnCodeBytes() + blockTokens * tokenRuns * Index{sizeof(TokenRun)},
                   kCacheLineBytes);
  }
};

/// In multiply-adds, with the reading of the weight counted in.
double workOf(const Problem& problem, Index tokens, Index batches);

int workersFor(const Context& context, double work);

/// How much of K is summed before it is scaled, or 0 if nothing is.
Index scaledRunDepth(const Problem& problem, const Routine& routine);

Blocking chooseBlocking(const Problem& problem, Form form, const Routine& routine, int workers);

}  // namespace weftlt::cpu
