#pragma once

#include "core/context.h"
#include "core/elementwise.h"

namespace weftlt::cuda {

void run(const Context& context, const Elementwise& work, weftLtStream_t stream);

}  // namespace weftlt::cuda
