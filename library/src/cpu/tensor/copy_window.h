// Moves a cache-sized window of a matrix between orders, on one thread.
#pragma once

#include "layout/matrix.h"

namespace weftlt::cpu {

/// Copies `source` to the top left of `target`, which has the same type, and zeroes the rest of
/// `target`. A plain matrix must have a stride of 1 along one axis.
void copyWindow(const Matrix& source, const Matrix& target);

}  // namespace weftlt::cpu
