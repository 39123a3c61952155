// weftLtPad and weftLtRepack on a GPU.
#pragma once

#include "core/context.h"
#include "core/problem.h"

namespace weftlt::cuda {

void copy(const Context& context, const Copy& copy, weftLtStream_t stream);

/// The launch alone, for a caller that has selected the GPU and checked the pointers.
void launchCopy(const Copy& given, weftLtStream_t stream);

}  // namespace weftlt::cuda
