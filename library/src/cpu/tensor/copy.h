// weftLtPad and weftLtRepack on the CPU.
#pragma once

#include "core/context.h"
#include "core/problem.h"

namespace weftlt::cpu {

void copy(const Context& context, const Copy& copy);

}  // namespace weftlt::cpu
