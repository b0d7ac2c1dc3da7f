#include "python/Strings.h"

#define NO_IMPORT_ARRAY
#include "python/NumPy.h"

#include <span>
#include <string>

namespace nb = nanobind;

namespace stickle::python {
namespace {

PyArrayObject *asArray(nb::handle array) { return reinterpret_cast<PyArrayObject *>(array.ptr()); }

template <typename Element> std::span<Element> elementsOf(nb::handle array) {
  return {static_cast<Element *>(PyArray_DATA(asArray(array))),
          static_cast<size_t>(PyArray_SIZE(asArray(array)))};
}

nb::object makeLike(nb::handle array, int type) {
  return own(PyArray_SimpleNew(PyArray_NDIM(asArray(array)), PyArray_DIMS(asArray(array)), type));
}

std::string_view textOf(PyObject *string, size_t position) {
  if (string && PyBytes_Check(string))
    return {PyBytes_AS_STRING(string), static_cast<size_t>(PyBytes_GET_SIZE(string))};
  if (!string || !PyUnicode_Check(string))
    own(PyErr_Format(PyExc_TypeError, "element %zu has type %s", position,
                     Py_TYPE(string ? string : Py_None)->tp_name));
  Py_ssize_t size = 0;
  const char *text = PyUnicode_AsUTF8AndSize(string, &size);
  if (!text)
    throw nb::python_error();
  return {text, static_cast<size_t>(size)};
}

} // namespace

nb::tuple encodeStrings(nb::handle strings) {
  nb::object objects = own(PyArray_FROM_OTF(strings.ptr(), NPY_OBJECT, NPY_ARRAY_IN_ARRAY));
  nb::object ends = makeLike(objects, NPY_INT64);
  std::span<PyObject *> elements = elementsOf<PyObject *>(objects);
  std::span<int64_t> places = elementsOf<int64_t>(ends);
  std::string text;
  for (size_t position = 0; position < elements.size(); ++position)
    places[position] = std::ssize(text += textOf(elements[position], position));
  npy_intp size = std::ssize(text);
  nb::object bytes = own(PyArray_SimpleNew(1, &size, NPY_UINT8));
  text.copy(elementsOf<char>(bytes).data(), text.size());
  return nb::make_tuple(ends, bytes);
}

nb::object decodeStrings(nb::handle ends, nb::handle bytes) {
  nb::object strings = makeLike(ends, NPY_OBJECT);
  const char *text = elementsOf<char>(bytes).data();
  PyObject **next = elementsOf<PyObject *>(strings).data();
  for (int64_t start = 0; int64_t end : elementsOf<int64_t>(ends)) {
    nb::object string = own(PyUnicode_DecodeUTF8(text + start, end - start, "strict"));
    Py_XDECREF(std::exchange(*next++, string.release().ptr()));
    start = end;
  }
  return strings;
}

} // namespace stickle::python
