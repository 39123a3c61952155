// One row of a source whose format is in blocks, on its way to or from the library's plain order.
#pragma once

#include "pack/slab.h"

namespace weftlt::pack {

/// `line` counts rows through all of the source's experts.
void moveBlockRow(Direction direction, const Source& source, const Locator& locate, Index line,
                  Range columns, std::byte* blocks);

/// What multiplies all of one expert's values.
float factorOf(const Source& source, const Locator& locate, Index expert);

}  // namespace weftlt::pack
