#pragma once

#include "pack/options.h"

namespace weftlt::pack {

void pack(weftLtHandle_t handle, const Options& options);
void unpack(weftLtHandle_t handle, const Options& options);

/// Prints the packed tensors of a packed file, or those that packing a checkpoint would make.
void list(weftLtHandle_t handle, const Options& options);

}  // namespace weftlt::pack
