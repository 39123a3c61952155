#pragma once

#include <string>

#include "api/problem_check.h"
#include "core/kernel.h"

namespace weftlt::api {

/// The weftlt-bench command that runs a bound problem again, with the same kernel.
std::string benchCommand(const Context& context, const MatmulDesc& desc,
                         const MatmulLayouts& layouts, const Problem& problem,
                         const Kernel& kernel);

}  // namespace weftlt::api
