// Input data. The names are hipblaslt-bench's, and a seed always gives the same values.
#pragma once

#include <cstdint>

#include "reference/scales.h"
#include "reference/shape.h"

namespace weftlt::client {

enum class Fill : std::uint8_t {
  hpl,        // uniform in [-0.5, 0.5]
  randInt,    // whole numbers from -2 to 2, whose sums are exact
  trigFloat,  // sines
  normDist,   // standard normal
  special,    // the largest half and the smallest normal one, by turns of the seed
  zero,
  ones,
  uniform01,
};

/// Sets each element of a plain matrix, and leaves the gaps between them alone.
void fill(const reference::View& matrix, Fill kind, std::uint64_t seed);

/// Sets scales and zero points that bring codes of this type and kind to about 1.
void fill(const reference::ScaleView& scales, weftLtDataType_t codes, Fill kind,
          std::uint64_t seed);

}  // namespace weftlt::client
