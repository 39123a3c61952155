// Which microkernel is the fastest for a problem, by a model that was fitted to weftlt-bench --tune
// on Zen 4, Zen 5, Skylake and Emerald Rapids.
#pragma once

#include "cpu/dispatch/microkernel.h"

namespace weftlt::cpu {

struct Estimator {
  CoreTraits core;
  Isa isa;

  /// For each weight, in units common to the microkernels of one problem.
  double time(Form form, const Problem& problem, Index tokens) const;

 private:
  double decodeRate(const Problem& problem) const;
  double instructions(const Microkernel& kernel, const Problem& problem, Index tokenCount) const;
};

}  // namespace weftlt::cpu
