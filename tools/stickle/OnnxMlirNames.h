// A file that onnx-mlir saved names ops as they are after its own rewrites. This leads from those
// names back to the model's.
#pragma once

#include <set>
#include <string>
#include <vector>

namespace stickle::cli {

using NodeNames = std::set<std::string, std::less<>>;

/// The names of all nodes in an ONNX file, those of its subgraphs included; none for other files.
NodeNames readNodeNames(const std::string &path);

/// The nodes that an op stands for, if onnx-mlir made its name by joining theirs with dashes and
/// adding a number, as in "Plus214-Times212_2". In place of the number there may be ".*".
std::vector<std::string> findOriginalNames(std::string_view name, const NodeNames &known);

/// A node whose name differs from `name` only in its last number; empty if there is none.
std::string findNumberedSibling(std::string_view name, const NodeNames &known);

/// A type, or a pattern for types, with ONNX's names for those that onnx-mlir renames, such as
/// "onnx.MaxPoolSingleOut" and "onnx.ReduceMeanV13".
std::string toOnnxType(const std::string &type);

} // namespace stickle::cli
