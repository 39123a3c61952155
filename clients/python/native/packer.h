// The packer's library: its command, and the writing of a packed file.
#pragma once

#include <nanobind/nanobind.h>

namespace weftlt::python {

void definePacker(nanobind::module_& module);

}  // namespace weftlt::python
