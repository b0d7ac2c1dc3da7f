// The parts of onnx.proto that bear on a model's meaning. Names and data are views into the file.
#pragma once

#include "Mlir.h"

#include <map>
#include <memory>
#include <optional>

namespace stickle::onnx {

using Integers = SmallVector<int64_t>;

struct TensorProto {
  StringRef name;
  int64_t type = 0;
  Integers dims;
  /// Elements are little-endian bytes, packed varints or a word each, or are in another file.
  StringRef raw, varints;
  std::vector<uint64_t> words;
  std::vector<StringRef> strings;
  bool isExternal = false;
  StringRef location, offset, length;
  /// Set for a sparse tensor: where in a tensor of `denseDims` this one's elements go.
  std::shared_ptr<TensorProto> sparseIndices;
  Integers denseDims;
};

struct GraphProto;

struct AttributeProto {
  enum Kind { Undefined, Float, Int, String, Tensor, Graph, Floats, Ints, Strings, Sparse = 11 };

  StringRef name;
  /// In a function's body, the attribute of the call that this one stands for.
  StringRef reference;
  int64_t kind = Undefined;
  /// A single value is a list of one.
  SmallVector<double, 1> reals;
  SmallVector<int64_t, 1> integers;
  SmallVector<StringRef, 1> texts;
  std::shared_ptr<TensorProto> tensor;
  std::shared_ptr<GraphProto> graph;
};

struct NodeProto {
  StringRef name, op, domain, overload;
  SmallVector<StringRef, 2> inputs, outputs;
  std::vector<AttributeProto> attributes;
};

struct ValueInfoProto {
  struct Dimension {
    /// Negative unless fixed.
    int64_t size = -1;
    StringRef name;
  };

  StringRef name;
  /// "optional", "sequence", "map" and so on, from the outside in; empty for a tensor.
  SmallVector<StringRef, 0> containers;
  /// The type and the shape are those of the innermost tensors.
  int64_t type = 0, keyType = 0;
  std::optional<std::vector<Dimension>> shape;
};

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<ValueInfoProto> inputs, outputs;
  /// The encoded `value_info` entries, which are seldom needed. See readValueInfo.
  std::vector<StringRef> valueInfos;
};

/// Versions by domain. The default domain is always spelled "".
using Opsets = std::map<StringRef, int64_t>;

struct FunctionProto {
  StringRef name, domain, overload;
  GraphProto body;
  std::vector<AttributeProto> defaults;
  Opsets opsets;
};

struct ModelProto {
  GraphProto graph;
  Opsets opsets;
  std::vector<FunctionProto> functions;
};

/// In the file, and again with its functions inlined.
constexpr int64_t kMaxNodes = 250'000;

/// Refuses a file that is no ONNX model, saying what it is if that can be told.
ModelProto readModel(StringRef file);
/// Gives a nameless entry for a damaged one, since the model means the same without it.
ValueInfoProto readValueInfo(StringRef message);

} // namespace stickle::onnx
