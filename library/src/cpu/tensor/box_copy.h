// Moves a cache-sized box of elements between two sets of strides, on one thread.
#pragma once

#include "layout/tensor.h"

namespace weftlt::cpu {

/// Calls `function(offset in a, offset in b)` at each position of the box, in elements.
template <class Function>
void forEachPosition(const Box& box, const Dims& a, const Dims& b, const Function& function) {
  Dims position;
  Index offsetA = 0;
  Index offsetB = 0;
  for (int dim = 0; dim < box.rank || dim == 0;) {
    for (Index i = 0; i < box.extents[0]; ++i) function(offsetA + i * a[0], offsetB + i * b[0]);
    for (dim = 1; dim < box.rank && ++position[dim] == box.extents[dim]; ++dim) {
      position[dim] = 0;
      offsetA -= (box.extents[dim] - 1) * a[dim];
      offsetB -= (box.extents[dim] - 1) * b[dim];
    }
    if (dim < box.rank) offsetA += a[dim];
    if (dim < box.rank) offsetB += b[dim];
  }
}

/// The strides of a box with no gaps.
Dims denseStrides(const Box& box);

/// Takes out of the box the dimensions along which `strides` runs without a gap from its first
/// element, and returns how many elements that run has. With `inOrder`, only leading ones count.
Index takeRun(Box& box, const Dims& strides, bool inOrder);

/// Copies elements of one size.
void copyBox(Box box, const Strided& source, const Strided& target);

/// As memcpy, but whole cache lines go past the cache, and are not first read from memory.
void streamBytes(std::byte* target, const std::byte* source, Index bytes);

/// Makes streamed bytes visible to other threads.
void finishStreaming();

}  // namespace weftlt::cpu
