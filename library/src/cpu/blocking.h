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

  /// How many columns the workers pack together and then share. With 0, each packs its own.
  Index sharedColumns = 0;

  Index columnBytes() const { return roundUp(blockTokens * chunks * tokenBytes, kCacheLineBytes); }
};

Blocking chooseBlocking(const Context& context, const Problem& problem, Form form,
                        const Routine& routine);

}  // namespace weftlt::cpu
