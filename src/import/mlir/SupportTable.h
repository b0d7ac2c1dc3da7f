// What the manual's generator needs of the importer.
#pragma once

#include <string>

namespace stickle::mlir_input {

/// The ops of TOSA, Linalg and Math that are taken and refused, as the table in docs/mlir-ops.md.
std::string supportTable();

} // namespace stickle::mlir_input
