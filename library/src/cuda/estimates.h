// What the tensor-core kernels accept, and how long they should take, in microseconds.
//
// The rates are from data sheets and published kernels, and not from measurements of ours.
#pragma once

#include "core/context.h"
#include "core/problem.h"

namespace weftlt::cuda {

const char* tensorCoreRefusal(const Context& context, const Problem& problem);

/// The time to read the weight once.
double streamingTime(const Context& context, const Problem& problem);

/// The time of a kernel that gives each multiprocessor one tile at a time, and reaches
/// `efficiency` of the tensor cores' peak.
double tiledTime(const Context& context, const Problem& problem, Index rows, Index tokens,
                 double efficiency);

}  // namespace weftlt::cuda
