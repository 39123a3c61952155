#pragma once

#include <cstddef>
#include <span>

#include "core/kernel.h"

namespace weftlt::plan {

inline constexpr std::size_t kMaxKernels = 64;

/// Every matmul kernel of this build.
std::span<const Kernel> kernels();

/// Null if there is none.
const Kernel* findKernel(int id);

}  // namespace weftlt::plan
