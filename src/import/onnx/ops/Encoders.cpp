// The operators of ai.onnx.ml that look values up in a table, or pick columns.
#include "import/onnx/ops/Indexing.h"
#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/values/Lists.h"
#include "import/onnx/values/Lookup.h"
#include "import/onnx/values/Strings.h"

namespace stickle::onnx {
namespace {

std::vector<int64_t> integersIn(Node &node, StringRef name) {
  return ArrayRef<int64_t>(node.integers(name)).vec();
}

std::vector<int64_t> handlesIn(Node &node, StringRef name) {
  if (!node.hasAttribute(name))
    refuse("attribute '{0}' is missing", name);
  return constantStrings().handlesOf(node.texts(name));
}

/// What a key that is not in the table gives.
Scalar defaultFor(Node &node, DType dtype) {
  node.ignore({"default_float", "default_int64", "default_string"});
  if (node.hasAttribute("default_tensor"))
    return node.tensor("default_tensor").item();
  if (dtype == DType::String)
    return stringOf(node.hasAttribute("default_string") ? node.text("default_string") : "_Unused");
  return dtype.isFloat() ? Scalar(node.real("default_float", -0.0))
                         : Scalar(node.integer("default_int64", -1));
}

Tensor translate(Node &node, ArrayRef<int64_t> keys, const Tensor &values, Repeated repeated) {
  if (values.count() != Size(keys.size()))
    refuse("it has {0} keys, but {1} values", keys.size(), *values.count().constant());
  return valuesAt(findKeys(node[0], keys, repeated), values.flatten(),
                  defaultFor(node, values.dtype()));
}

/// Goes either way, as the input's type suggests.
Tensor translateBetween(Node &node, std::vector<int64_t> strings, std::vector<int64_t> integers) {
  if (holdsStrings(node[0]))
    return translate(node, strings, constantList(std::move(integers), DType::Int64),
                     Repeated::Last);
  node[0].expectIntegers("an input that is not strings");
  return translate(node, integers, constantList(std::move(strings), DType::String), Repeated::Last);
}

Tensor categoryMapper(Node &node) {
  return translateBetween(node, handlesIn(node, "cats_strings"), integersIn(node, "cats_int64s"));
}

Tensor numberClasses(Node &node) {
  std::vector<int64_t> classes = handlesIn(node, "classes_strings"), numbers(classes.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  return translateBetween(node, std::move(classes), std::move(numbers));
}

/// LabelEncoder's keys or values, which may be in any of four attributes.
Tensor listIn(Node &node, const std::string &stem) {
  if (node.hasAttribute(stem + "_tensor"))
    return node.tensor(stem + "_tensor");
  if (node.hasAttribute(stem + "_strings"))
    return stringsOf(node.texts(stem + "_strings"));
  if (!node.hasAttribute(stem + "_floats"))
    return constantList(integersIn(node, stem + "_int64s"), DType::Int64);
  return constantReals(node.reals(stem + "_floats"), DType::Float32);
}

Tensor labelEncoder(Node &node) {
  Tensor listed = listIn(node, "keys");
  DType own = listed.dtype(), given = node[0].dtype();
  if (own != given && !(own.isFloat() && given.isFloat()) && !(own.isSigned() && given.isSigned()))
    refuse("its keys are {0}, but its input is {1}", own.name(), given.name());
  std::vector<int64_t> keys = keysIn(listed);
  // ONNX Runtime finds a NaN only from opset 4 on. No float has the key -1.
  if (own.isFloat() && node.opset < 4)
    std::ranges::replace(keys, keyOfFloat(NAN), -1);
  return translate(node, keys, listIn(node, "values"), Repeated::First);
}

/// A float counts as its whole part.
Tensor findCategories(const Tensor &input, ArrayRef<int64_t> categories) {
  if (!input.dtype().isFloat())
    return findKeys(input, categories, Repeated::Last);
  auto fits = [](X x) { return abs(x) < 0x1p63; };
  Tensor whole = map(input, [&](X x) { return select(fits(x), x, 0).to(DType::Int64); });
  return map(input, findKeys(whole, categories, Repeated::Last),
             [&](X x, X position) { return select(fits(x), position, -1); });
}

Tensor oneHotEncoder(Node &node) {
  Tensor input = node[0];
  std::vector<int64_t> categories =
      holdsStrings(input) ? handlesIn(node, "cats_strings") : integersIn(node, "cats_int64s");
  Tensor positions = findCategories(input, categories);
  if (!node.flag("zeros", true)) {
    Tensor unknown = mapWithIndices(positions.flatten(), [](X position, Scalars at) {
      return select(position < 0, at[0], Scalar::highest(DType::Int64));
    });
    Scalar first = minimum(unknown, 0).item();
    require(first >= input.count(), "element {} of the input is none of the categories",
            first.size());
  }
  return map(positions.unsqueeze(-1), iota(categories.size()),
             [](X position, X own) { return (position == own).to(DType::Float32); });
}

Tensor arrayFeatureExtractor(Node &node) {
  Tensor input = node[0].expectRankAtLeast(1, "the input"), indices = node[1].flatten();
  requireWithin(indices, 0, input.dim(-1) - 1, "index");
  return gather(input.rank() == 1 ? input.unsqueeze(0) : input, indices, -1);
}

} // namespace

const OperatorTable kEncoderOperators = {
    {"ai.onnx.ml.ArrayFeatureExtractor", 1, arrayFeatureExtractor},
    {"ai.onnx.ml.CategoryMapper", 1, categoryMapper},
    {"ai.onnx.ml.LabelEncoder", 1, numberClasses},
    {"ai.onnx.ml.LabelEncoder", 2, labelEncoder},
    {"ai.onnx.ml.OneHotEncoder", 1, oneHotEncoder},
};

} // namespace stickle::onnx
