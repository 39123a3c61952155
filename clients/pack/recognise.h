// Finds the linear weights among a checkpoint's tensors.
#pragma once

#include "pack/checkpoint.h"
#include "pack/options.h"
#include "pack/source.h"

namespace weftlt::pack {

/// By the names of their modules. Throws for a quantised one that weftLt cannot represent.
std::map<std::string, Source> recogniseWeights(const Checkpoint& checkpoint,
                                               const Options& options);

/// The embedding that stands in for a missing lm_head, if there is one.
std::optional<Source> recogniseTiedHead(const Checkpoint& checkpoint, const Options& options);

/// Tables that are looked up, and routers, whose choices should not change.
bool staysPlain(const std::string& module);

/// What follows the last dot.
std::string leafOf(const std::string& module);

}  // namespace weftlt::pack
