// Finds the files that a model's tensors name. It reads the whole model, and not only what the
// importer happens to need, so that every release finds the same.
#include "import/onnx/Import.h"

#include "import/onnx/file/Weights.h"

#include "llvm/Support/FileSystem.h"

namespace stickle::onnx {
namespace {

struct Locations {
  void add(const TensorProto &tensor) {
    if (tensor.isExternal)
      all.insert(tensor.location);
    if (tensor.sparseIndices)
      add(*tensor.sparseIndices);
  }

  void add(ArrayRef<AttributeProto> attributes) {
    for (const AttributeProto &attribute : attributes) {
      if (attribute.tensor)
        add(*attribute.tensor);
      if (attribute.graph)
        add(*attribute.graph);
    }
  }

  void add(const GraphProto &graph) {
    for (const TensorProto &initializer : graph.initializers)
      add(initializer);
    for (const NodeProto &node : graph.nodes)
      add(node.attributes);
  }

  std::set<StringRef> all;
};

/// Since the import succeeded, no node reads a location that is not a file in the model's folder.
std::optional<std::string> findFile(StringRef model, StringRef location) try {
  std::string path(pathBeside(model, location));
  return llvm::sys::fs::is_regular_file(path) ? std::optional(path) : std::nullopt;
} catch (const Refusal &) {
  return std::nullopt;
}

} // namespace

std::vector<std::string> listDataFiles(const llvm::MemoryBuffer &file) {
  ModelProto model = readModel(file.getBuffer());
  Locations locations;
  locations.add(model.graph);
  for (const FunctionProto &function : model.functions) {
    locations.add(function.body);
    locations.add(function.defaults);
  }
  std::vector<std::string> paths;
  for (StringRef location : locations.all)
    if (std::optional<std::string> path = findFile(file.getBufferIdentifier(), location))
      paths.push_back(*path);
  return paths;
}

} // namespace stickle::onnx
