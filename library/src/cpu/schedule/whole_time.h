// How long all of a problem takes, with its padding, its copies and its setting up. Those decide
// between the forms wherever one size is small. The unit is the Estimator's.
#pragma once

#include "cpu/dispatch/direct_task.h"
#include "cpu/schedule/estimator.h"

namespace weftlt::cpu {

/// Of decode or prefill, on a machine whose best set is that.
double wholeTime(Isa best, const Estimator& estimator, Form form, const Problem& problem);

/// The most tokens that a task of the direct form has, and so that share a copy of the weight.
inline constexpr Index kMostDotTokens = 96;
inline constexpr Index kMostOuterTokens = 384;
/// The longest span of its outer products.
inline constexpr Index kMostOuterDepth = 384;

struct DirectWay {
  DirectLoop loop;
  bool exchanges;  // A and B
  double time;
};

DirectWay quickestDirectWay(Isa isa, const Problem& problem);

}  // namespace weftlt::cpu
