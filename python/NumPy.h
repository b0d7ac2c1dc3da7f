// NumPy's C API, for all the files of the module. Those but Native.cpp define NO_IMPORT_ARRAY.
#pragma once

#include <nanobind/nanobind.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL stickleNumPyApi
#include <numpy/arrayobject.h>

namespace stickle::python {

/// Takes the new reference that a C function returns, or raises that function's error.
inline nanobind::object own(PyObject *result) {
  if (!result)
    throw nanobind::python_error();
  return nanobind::steal(result);
}

} // namespace stickle::python
