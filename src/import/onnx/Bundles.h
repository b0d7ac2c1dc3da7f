// A library takes and gives only tensors of numbers. So an input or output that is anything else is
// a bundle of consecutive tensors, its parts, which docs/c-api.md lists:
//
//   strings x     →  x (where each ends), x.bytes
//   a sequence x  →  x.values, x.shapes
//   a map x       →  x.keys, x.values
//   an optional x →  the parts of its contents, x.present
//
// Keys and values that are strings are two parts in turn. A tensor of numbers is a bundle of one.
#pragma once

#include "import/onnx/file/Proto.h"
#include "import/onnx/values/GraphValue.h"
#include "ir/Signature.h"

namespace stickle::onnx {

struct Bundle {
  enum class Container { Tensor, Sequence, Map, LabeledRows };

  /// The type and shape are those of the tensor, of each in a sequence, or of a map's values.
  nn::Port whole;
  Container container = Container::Tensor;
  bool isOptional = false;
  /// False for a sequence whose tensors may have any rank.
  bool hasRank = true;
  DType dtype, keyType;
  ArrayAttr labels;

  /// All but the shape. Refuses a container that is not supported.
  static Bundle declaredAs(const ValueInfoProto &info);
  std::vector<nn::Port> parts() const;
  /// Checks the parts, which are the library's inputs from number `first` on, and moves past them.
  GraphValue assemble(ArrayRef<Tensor> inputs, size_t &first) const;
};

/// An output, taken apart.
struct Disassembly {
  Disassembly(const ValueInfoProto &info, GraphValue value);

  /// Its shape is left to the caller.
  Bundle bundle;
  /// For a sequence, nothing stands for a size that varies.
  SmallVector<std::optional<Size>> sizes;
  Tensors parts;

private:
  void add(const Tensor &tensor);
};

} // namespace stickle::onnx
