// Finds the linear weights among a checkpoint's tensors, by the table of models.
#pragma once

#include "pack/checkpoint.h"

namespace weftlt::pack {

struct FoundWeight {
  Source source;
  std::string gate = {};  // as in a PackedEntry
  bool isHead = false;
  bool isTied = false;            // the source is the embedding, which stays in the file
  std::string borrowedBias = {};  // a head's, which is stored under another module
};

/// By the names of their modules. Throws for one that weftLt cannot represent, or cannot be sure
/// of.
std::map<std::string, FoundWeight> recogniseWeights(const Checkpoint& checkpoint,
                                                    const Options& options);

}  // namespace weftlt::pack
