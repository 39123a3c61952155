// The last step of weftLtMatmul and of a plan's run: to log the call, and to start its kernel.
#pragma once

#include "api/problem_check.h"
#include "core/kernel.h"

namespace weftlt::api {

/// Returns the aligned part of the caller's workspace, and tells the problem its size.
std::byte* alignWorkspace(void* workspace, std::size_t bytes, Problem& problem);

void runKernel(const Context& context, const MatmulDesc& desc, const MatmulLayouts& layouts,
               const Problem& problem, const Kernel& kernel, Launch launch);

}  // namespace weftlt::api
