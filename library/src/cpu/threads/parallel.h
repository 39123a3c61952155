// Deals numbered items of work to threads.
#pragma once

#include "core/context.h"
#include "numeric/integer.h"

namespace weftlt::cpu {

/// As many workers as the context allows and as can each be given `workPerWorker`.
int workersFor(const Context& context, double work, double workPerWorker);

using ItemFunction = void (*)(const void* data, int worker, Index item);

void forEachItem(const Context& context, int workers, Index items, ItemFunction function,
                 const void* data);

/// Calls `function(worker, item)` once for each item, on the caller's parallel-for or the pool.
///
/// Each worker goes through a contiguous share in order, so that it reads memory as one stream,
/// and then helps with the shares of slower ones. No worker waits for another.
template <class Function>
void forEachItem(const Context& context, int workers, Index items, const Function& function) {
  const ItemFunction call = [](const void* data, int worker, Index item) {
    (*static_cast<const Function*>(data))(worker, item);
  };
  forEachItem(context, workers, items, call, &function);
}

}  // namespace weftlt::cpu
