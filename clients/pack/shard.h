// Tensor parallelism: which rows or columns of each weight one rank gets.
#pragma once

#include "pack/checkpoint.h"

namespace weftlt::pack {

/// Each rank's share of each recipe. Throws unless the ranks are known to make up the whole model.
std::vector<std::vector<Recipe>> shardRecipes(const std::vector<Recipe>& recipes,
                                              const Checkpoint& checkpoint, int ranks);

}  // namespace weftlt::pack
