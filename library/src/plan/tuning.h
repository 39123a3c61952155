// Tuning files, which name the best kernel for exact problems. docs/tuning.md has the format.
#pragma once

#include <string>

#include "core/kernel.h"

namespace weftlt::plan {

/// Gives the context the entries of WEFTLT_TUNING_FILE that are for its hardware.
void loadTuning(Context& context);

/// Null if the problem has no entry. The kernel may still refuse it.
const Kernel* tunedKernel(const Context& context, const Problem& problem);

/// The line that makes `kernel` the choice for `problem` on this hardware.
std::string tuningEntry(const Context& context, const Problem& problem, const Kernel& kernel);

}  // namespace weftlt::plan
