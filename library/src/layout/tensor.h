// Strided tensors that are walked together.
#pragma once

#include <cstddef>

#include "numeric/element.h"

namespace weftlt {

/// One more than callers get, for the words of an element or the cuts of a swizzled matrix.
inline constexpr int kMaxRank = WEFTLT_MAX_RANK + 1;

/// One number for each dimension. Inside the library, dimension 0 is the innermost.
struct Dims {
  Index at[kMaxRank] = {};

  WEFTLT_INLINE Index& operator[](int dim) { return at[dim]; }
  WEFTLT_INLINE const Index& operator[](int dim) const { return at[dim]; }
};

struct Box {
  int rank = 0;
  Dims extents;

  WEFTLT_INLINE Index volume() const {
    Index product = 1;
    for (int dim = 0; dim < rank; ++dim) product *= extents[dim];
    return product;
  }
};

/// Where a tensor's elements are. Its extents are those of a Box that it shares with others.
struct Strided {
  std::byte* data = nullptr;
  DataType type = WEFTLT_R_32F;
  Dims strides;  // in elements

  WEFTLT_INLINE Index offset(const Dims& position, int rank) const {
    Index sum = 0;
    for (int dim = 0; dim < rank; ++dim) sum += position[dim] * strides[dim];
    return sum;
  }
};

}  // namespace weftlt
