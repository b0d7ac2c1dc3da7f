#include "import/onnx/values/Strings.h"

#include "import/onnx/values/Iteration.h"
#include "import/onnx/values/Lists.h"
#include "import/onnx/values/RuntimeTensors.h"
#include "runtime/Utf8.h"

#include "llvm/ADT/StringExtras.h"

namespace stickle::onnx {
namespace {

using runtime::Notation;

thread_local ConstantStrings *current = nullptr;

template <typename Element, typename Function>
Tensor combineStrings(Function function, const Tensor &lhs, const Tensor &rhs, DType dtype) {
  Shape shape = broadcastShapes(lhs.shape(), rhs.shape());
  Tensor left = expectStrings(lhs, "the first input").broadcastTo(shape);
  Tensor right = expectStrings(rhs, "the second input").broadcastTo(shape);
  Result<Element> result(shape, dtype);
  function.call(builder(), kAnyAlignment, {left.count(), in(left), in(right), result});
  return result.tensor();
}

DType widestLike(DType dtype) {
  return dtype.isInteger() ? DType::integer(64, dtype.isUnsigned()) : DType::Float64;
}

Notation notationOf(DType dtype, Notation ofFloats) {
  return dtype.isFloat() ? ofFloats : dtype.isSigned() ? Notation::Signed : Notation::Unsigned;
}

} // namespace

ConstantStrings::ConstantStrings() {
  current = this;
  handleOf("");
}

ConstantStrings::~ConstantStrings() { current = nullptr; }

ConstantStrings &constantStrings() { return *current; }

int64_t ConstantStrings::handleOf(StringRef text) {
  if (!utf8::isValid(text))
    refuse("it holds a string that is not UTF-8, and starts with '{0}'",
           text.take_front(50).take_while(llvm::isPrint));
  auto [entry, isNew] = handles.try_emplace(text, handles.size());
  if (isNew) {
    llvm::append_range(bytes, text);
    offsets.push_back(std::ssize(bytes));
  }
  return entry->second;
}

std::vector<int64_t> ConstantStrings::handlesOf(ArrayRef<StringRef> texts) {
  std::vector<int64_t> all;
  for (StringRef text : texts)
    all.push_back(handleOf(text));
  return all;
}

StringRef ConstantStrings::textOf(int64_t handle) const {
  return StringRef(bytes.data(), bytes.size()).slice(offsets[handle], offsets[handle + 1]);
}

void ConstantStrings::publish(Block &entry) const {
  if (bytes.empty())
    return;
  OpBuilder::InsertionGuard guard(builder());
  builder().setInsertionPointToStart(&entry);
  // The runtime keeps these two pointers, which is sound since constants stay in the library.
  STICKLE_RUNTIME(stickleUseConstantStrings)
      .call(builder(), kAnyAlignment,
            {handles.size(), in(constantList(offsets, DType::Int64)),
             in<char>(constantList(bytes, DType::UInt8))});
}

Scalar stringOf(StringRef text) { return {Size(constantStrings().handleOf(text)), DType::String}; }

Tensor stringsOf(ArrayRef<StringRef> texts) {
  return constantList(constantStrings().handlesOf(texts), DType::String);
}

Tensor expectStrings(const Tensor &tensor, StringRef role) {
  if (!holdsStrings(tensor))
    refuse("{0} must be strings, not {1}", role, tensor.dtype().name());
  return tensor;
}

Tensor equalStrings(const Tensor &lhs, const Tensor &rhs) {
  return combineStrings<bool>(STICKLE_RUNTIME(stickleEqualStrings), lhs, rhs, DType::Bool);
}

Tensor joinStrings(const Tensor &lhs, const Tensor &rhs) {
  return combineStrings<int64_t>(STICKLE_RUNTIME(stickleJoinStrings), lhs, rhs, DType::String);
}

Tensor rankStrings(const Tensor &strings) {
  Result<> scratch(strings.shape(), DType::Int64), ranks(strings.shape(), DType::Int64);
  STICKLE_RUNTIME(stickleRankStrings)
      .call(builder(), kAnyAlignment, {strings.count(), in(strings), scratch, ranks});
  return ranks.tensor();
}

Tensor formatNumbers(const Tensor &numbers, Notation ofFloats) {
  Tensor wide = numbers.to(widestLike(numbers.dtype()));
  Result<> strings(numbers.shape(), DType::String);
  STICKLE_RUNTIME(stickleFormatNumbers)
      .call(builder(), kAnyAlignment,
            {notationOf(wide.dtype(), ofFloats), wide.count(), in<uint64_t>(wide), strings});
  return strings.tensor();
}

Tensor parseNumbers(const Tensor &strings, DType dtype) {
  DType wide = widestLike(dtype);
  Result<uint64_t> numbers(strings.shape(), wide);
  STICKLE_RUNTIME(stickleParseNumbers)
      .call(builder(), kAnyAlignment,
            {notationOf(wide, Notation::EightDigits), int64_t(dtype.bits()), strings.count(),
             in(strings), numbers});
  return numbers.tensor();
}

} // namespace stickle::onnx
