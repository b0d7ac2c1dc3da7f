// The operators of ai.onnx.ml that take a map, or give maps.
#include "import/onnx/ops/Indexing.h"
#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/values/Lookup.h"
#include "import/onnx/values/Loops.h"
#include "import/onnx/values/Strings.h"

namespace stickle::onnx {
namespace {

/// A matrix of one row, with each of `values` at its position, unless that lies outside.
Tensor spread(const Tensor &values, const Tensor &positions, int64_t width, const Scalar &filler) {
  return update(full({1, width}, filler.to(values.dtype())), [&](const Buffer &row) {
    forEach(values.count(), [&](X entry) {
      Scalar position = positions.at(entry);
      when(position >= 0 && position < width, [&] { row.set({0, position}, values.at(entry)); });
    });
  });
}

Tensor dictVectorizer(Node &node) {
  const auto &[keys, values] = node.expect<Map>(0);
  StringRef name = holdsStrings(keys) ? "string_vocabulary" : "int64_vocabulary";
  std::vector<int64_t> vocabulary = holdsStrings(keys)
                                        ? constantStrings().handlesOf(node.texts(name))
                                        : ArrayRef<int64_t>(node.integers(name)).vec();
  if (vocabulary.empty() ||
      std::set(vocabulary.begin(), vocabulary.end()).size() < vocabulary.size())
    refuse("attribute '{0}' must list the keys, each once", name);
  return spread(values, findKeys(keys, vocabulary), std::ssize(vocabulary), 0);
}

Tensor convertValues(const Tensor &values, DType dtype) {
  if (holdsStrings(values) == (dtype == DType::String))
    return values.to(dtype);
  return holdsStrings(values) ? parseNumbers(values, dtype).to(dtype)
                              : formatNumbers(values, runtime::Notation::SixDecimals);
}

Tensor castMap(Node &node) {
  auto [keys, values] = node.expect<Map>(0);
  keys.expectIntegers("the keys");
  StringRef wanted = node.choice("cast_to", {"TO_FLOAT", "TO_INT64", "TO_STRING"});
  DType dtype = wanted == "TO_FLOAT"   ? DType::Float32
                : wanted == "TO_INT64" ? DType::Int64
                                       : DType::String;
  values = convertValues(values, dtype);
  if (node.choice("map_form", {"DENSE", "SPARSE"}) == "DENSE") {
    node.ignore({"max_map"});
    Tensor inOrderOfKeys = importAs("Unique", node, keys)[1];
    return gather(values, inOrderOfKeys, 0).unsqueeze(0);
  }
  Scalar least = minimum(keys, 0).item();
  require(least >= 0, "key {} is negative", least.size());
  // That odd text is ONNX Runtime's.
  return spread(values, keys, node.positive("max_map", 1),
                dtype == DType::String ? stringOf("0.f") : 0);
}

GraphValue zipMap(Node &node) {
  SmallVector<StringRef> strings = node.texts("classlabels_strings");
  Integers integers = node.integers("classlabels_int64s", Integers());
  if (strings.empty() == integers.empty())
    refuse("it must list its labels in either 'classlabels_strings' or 'classlabels_int64s'");
  ArrayAttr labels =
      strings.empty() ? builder().getI64ArrayAttr(integers) : builder().getStrArrayAttr(strings);
  Tensor scores = node[0].expectFloats("the input");
  scores = scores.rank() == 1 ? scores.unsqueeze(0) : scores.expectRank(2, "the input");
  return LabeledRows{scores.expectDim(1, labels.size(), "the input"), labels};
}

} // namespace

const OperatorTable kMapOperators = {
    {"ai.onnx.ml.CastMap", 1, castMap},
    {"ai.onnx.ml.DictVectorizer", 1, dictVectorizer},
    {"ai.onnx.ml.ZipMap", 1, zipMap},
};

} // namespace stickle::onnx
