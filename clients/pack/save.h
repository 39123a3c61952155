// Writes a packed file of weights that are already packed in memory.
#pragma once

#include "pack/options.h"

namespace weftlt::pack {

/// `tensors` are those of the recipes, and all others. The file is replaced whole or not at all.
void save(const std::filesystem::path& path, std::vector<Recipe> recipes,
          const std::vector<StoredTensor>& tensors, std::map<std::string, std::string> metadata);

}  // namespace weftlt::pack
