// Tells in a fraction of a microsecond whether anything that a shortcut relies on has changed.
#pragma once

#include <nanobind/nanobind.h>

namespace weftlt::python {

void defineWatch(nanobind::module_& module);

}  // namespace weftlt::python
