#include "watch.h"

namespace weftlt::python {
namespace {

namespace nb = nanobind;

/// Whether its class, and then a dict's values or an object's attributes, are still these very
/// ones. Ellipsis stands for any.
bool holds(nb::handle owner, nb::handle values) {
  const nb::object dict = PyDict_Check(owner.ptr())
                              ? nb::borrow(owner)
                              : nb::steal(PyObject_GenericGetDict(owner.ptr(), nullptr));
  if (!dict.is_valid()) throw nb::python_error();
  if (PyDict_GET_SIZE(dict.ptr()) + 1 != PyTuple_GET_SIZE(values.ptr()) ||
      !owner.type().is(PyTuple_GET_ITEM(values.ptr(), 0)))
    return false;
  PyObject* value = nullptr;
  for (Py_ssize_t place = 0, i = 1; PyDict_Next(dict.ptr(), &place, nullptr, &value) != 0; ++i) {
    const PyObject* expected = PyTuple_GET_ITEM(values.ptr(), i);
    if (value != expected && expected != Py_Ellipsis) return false;
  }
  return true;
}

/// `watched` has each owner and then a tuple of its values. None stands for `root`.
bool isUnchanged(nb::handle root, const nb::tuple& watched) {
  for (std::size_t i = 0; i + 1 < watched.size(); i += 2) {
    const nb::handle owner = PyTuple_GET_ITEM(watched.ptr(), i);
    const nb::handle values = PyTuple_GET_ITEM(watched.ptr(), i + 1);
    if (!nb::isinstance<nb::tuple>(values) || !holds(owner.is_none() ? root : owner, values))
      return false;
  }
  return true;
}

}  // namespace

void defineWatch(nb::module_& module) { module.def("is_unchanged", &isUnchanged); }

}  // namespace weftlt::python
