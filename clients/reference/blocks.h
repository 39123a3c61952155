// GGUF's blocks by their definitions, one value at a time. The Python tests hold the library
// against the gguf package too.
#pragma once

#include <weftlt/weftlt.h>

#include <cstddef>

namespace weftlt::reference {

struct BlockFormat {
  int length;
  int bytes;
  /// Its scales of the whole block lie side by side, from this byte on.
  int scaleOffset;
  int scaleCount;
  weftLtDataType_t scaleType;
  /// About the largest magnitude under scales of 1.
  double reach;
  double (*value)(const std::byte* block, int index);
};

/// Null for a type of plain elements.
const BlockFormat* blockFormatOf(weftLtDataType_t type);

}  // namespace weftlt::reference
