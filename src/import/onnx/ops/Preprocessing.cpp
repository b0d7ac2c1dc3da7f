// The operators of ai.onnx.ml that prepare numbers for a predictor.
#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/ops/Scores.h"
#include "import/onnx/values/Lists.h"

namespace stickle::onnx {
namespace {

/// An attribute's list, which has a number for each feature or one for all.
Tensor perFeature(const Tensor &list, const Tensor &input, StringRef name) {
  if (list.count() == 1)
    return list.reshape({});
  require(Scalar(list.count()) == input.dim(-1),
          "attribute '" + name + "' has {} numbers, but the input has {} features",
          {list.count(), input.dim(-1)});
  return list.reshape(input.dim(-1));
}

Tensor scaler(Node &node) {
  Tensor input = toReals(node[0]);
  auto read = [&](StringRef name, double fallback) {
    SmallVector<double> numbers =
        node.hasAttribute(name) ? node.reals(name) : SmallVector{fallback};
    return perFeature(constantReals(numbers, input.dtype()), input, name);
  };
  // A tree's threshold may lie exactly on a result, so these two roundings must stay as they are.
  return ((input - read("offset", 0)) * read("scale", 1)).to(DType::Float32);
}

Tensor imputer(Node &node) {
  Tensor input = node[0];
  bool isFloat = input.dtype().isFloat();
  StringRef name = isFloat ? "imputed_value_floats" : "imputed_value_int64s";
  Scalar missing = isFloat ? Scalar(node.real("replaced_value_float", 0))
                           : Scalar(node.integer("replaced_value_int64", 0));
  node.ignore({"replaced_value_float", "replaced_value_int64"});
  Tensor values = isFloat ? constantReals(node.reals(name), toReals(input).dtype())
                          : constantList(ArrayRef(node.integers(name)).vec(), DType::Int64);
  bool replacesNaN = std::isnan(*missing.real());
  return map(input, perFeature(values, input, name), [&](X x, X value) {
    return select(replacesNaN ? isNaN(x) : x.to(value.dtype()) == missing, value.to(x.dtype()), x);
  });
}

Tensor normalizer(Node &node) {
  Tensor rows = featuresOf(node), norms;
  StringRef norm = node.choice("norm", {"MAX", "L1", "L2"});
  if (norm == "MAX")
    norms = maximum(map(rows, [](X x) { return select(isNaN(x), -HUGE_VAL, x); }), 1);
  else
    norms = norm == "L1" ? sum(map(rows, abs), 1) : map(sum(rows * rows, 1), sqrt);
  Tensor scaled = map(rows, norms, [](X x, X size) { return select(size == 0, x, x / size); });
  return scaled.to(DType::Float32).reshape(node[0].shape());
}

Tensor binarizer(Node &node) {
  double threshold = node.real("threshold", 0);
  return map(node[0], [&](X x) {
    return (x.to(x.dtype().isFloat() ? x.dtype() : DType::Float64) > threshold).to(x.dtype());
  });
}

/// Cuts or pads each input's rows to their stated length, and joins them.
Tensor featureVectorizer(Node &node) {
  Integers lengths = node.integers("inputdimensions");
  Tensors parts = node.inputs();
  if (lengths.size() != parts.size())
    refuse("attribute 'inputdimensions' has {0} numbers, but there are {1} inputs", lengths.size(),
           parts.size());
  for (auto [part, stated] : llvm::zip_equal(parts, lengths)) {
    Size length = checkedSize(stated, "a length in attribute 'inputdimensions'");
    part = part.expectRankAtLeast(1, "an input").to(DType::Float32).flattenAt(part.rank() > 1);
    Size kept = Size::min(length, part.dim(1));
    part = part.sliceAxis(1, 0, kept).pad({0, 0}, {0, length - kept}, 0);
    part = part.reshape({part.dim(0), length});
  }
  return concat(parts, 1);
}

} // namespace

const OperatorTable kPreprocessingOperators = {
    {"ai.onnx.ml.Binarizer", 1, binarizer}, {"ai.onnx.ml.FeatureVectorizer", 1, featureVectorizer},
    {"ai.onnx.ml.Imputer", 1, imputer},     {"ai.onnx.ml.Normalizer", 1, normalizer},
    {"ai.onnx.ml.Scaler", 1, scaler},
};

} // namespace stickle::onnx
