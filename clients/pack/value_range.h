// Refuses to convert or quantise values that the new format would turn into others.
#pragma once

#include <span>

#include "pack/options.h"

namespace weftlt::pack {

/// `values` are of a floating `type`, and aligned for it.
void requireRepresentable(std::span<const std::byte> values, weftLtDataType_t type,
                          const Format& format);

}  // namespace weftlt::pack
