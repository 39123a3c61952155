#pragma once

#include "cpu/dispatch/direct_task.h"

namespace weftlt::cpu::WEFTLT_ISA {

void multiplyDirectly(const DirectTask& task);

}  // namespace weftlt::cpu::WEFTLT_ISA
