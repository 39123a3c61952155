// Decides what each packed tensor is made of.
#pragma once

#include "pack/checkpoint.h"

namespace weftlt::pack {

/// Each rank's recipes, or those of the one file. Listing and packing refuse the same things here.
std::vector<std::vector<Recipe>> planFiles(weftLtHandle_t handle, const Checkpoint& checkpoint,
                                           const Options& options);

}  // namespace weftlt::pack
