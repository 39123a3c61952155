// An instruction set that has never run on real hardware must agree with the portable kernels on
// some small products before it is used.
#pragma once

#include "cpu/machine/isa.h"

namespace weftlt::cpu {

/// The machine must have the set.
bool agreesWithPortableKernels(const Machine& machine, Isa isa);

using Trial = bool (*)(const Machine&, Isa);

/// The machine without the features of each unproven set that fails the trial.
Machine afterProbation(Machine machine, Trial trial);

/// The same, by agreesWithPortableKernels, which a set must pass once in a process.
Machine afterProbation(const Machine& machine);

}  // namespace weftlt::cpu
