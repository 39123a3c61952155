#pragma once

#include "core/context.h"
#include "core/recode.h"

namespace weftlt::cpu {

void run(const Context& context, const Recode& recode);

}  // namespace weftlt::cpu
