// Between NumPy's arrays of `str` and the two tensors in which a library takes and gives strings.
#pragma once

#include <nanobind/nanobind.h>

namespace stickle::python {

/// Gives where each string ends, and their UTF-8. `strings` is an array or a nest of lists.
nanobind::tuple encodeStrings(nanobind::handle strings);
/// The reverse, for a library's own outputs.
nanobind::object decodeStrings(nanobind::handle ends, nanobind::handle bytes);

} // namespace stickle::python
