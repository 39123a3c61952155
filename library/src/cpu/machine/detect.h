// Asks the processor what it is.
#pragma once

#include <string>

#include "core/machine.h"

namespace weftlt::cpu {

/// With only the features that WEFTLT_MAX_ISA allows.
Machine usableMachine();

/// The maker and the numbers of the core's design, as one word: AuthenticAMD-25-17.
const std::string& modelName();

}  // namespace weftlt::cpu
