// The calls that a model makes for each token, whole in C++. Each takes only the usual case, and
// returns None for any other, which Python then runs the long way.
#pragma once

#include "tensors.h"

namespace weftlt::python {

void defineQuickMatmul(nb::module_& module);
void defineQuickRows(nb::module_& module);

}  // namespace weftlt::python
