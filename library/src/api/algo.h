#pragma once

#include <weftlt/weftlt.h>

#include "core/kernel.h"

namespace weftlt::api {

/// The algo's kernel. Throws if there is none, or if it cannot run the problem.
const Kernel& kernelFor(const weftLtMatmulAlgo_t* algo, const Context& context,
                        const Problem& problem);

}  // namespace weftlt::api
