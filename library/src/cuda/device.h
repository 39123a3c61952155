// Finding GPUs. Nothing here creates a context, allocates or waits.
#pragma once

#include <optional>

#include "core/context.h"

namespace weftlt::cuda {

/// Empty if there is no driver or no GPU, or if the current one is too old.
std::optional<int> currentUsableDevice();

/// Fills in the context, or throws why the GPU cannot be used.
void openDevice(Context& context, int index);

}  // namespace weftlt::cuda
