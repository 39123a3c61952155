// The reader of packed files and the table of models, for Python.
#pragma once

#include <nanobind/nanobind.h>

namespace weftlt::python {

void defineFiles(nanobind::module_& module);

}  // namespace weftlt::python
