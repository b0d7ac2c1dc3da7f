// What the manual's generator needs of the importer.
#pragma once

#include <string>

namespace stickle::onnx {

/// The supported operators, as the table in docs/onnx-operators.md.
std::string operatorTable();

} // namespace stickle::onnx
