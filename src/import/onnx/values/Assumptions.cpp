#include "import/onnx/values/Assumptions.h"

#include "dialect/nn/Ops.h"
#include "ir/Checks.h"

namespace stickle::onnx {
namespace {

thread_local const Assumptions *current = nullptr;

} // namespace

void expectCase(StringRef text) {
  auto starts = [&](StringRef prefix) { return text.starts_with(prefix); };
  if (text != kBroadcastCase && text != kReshapeCase &&
      llvm::none_of(std::array{kFeedCase, kSqueezeCase, kBranchCase}, starts))
    refuse("--accept has no case '{0}'; it has {1}, {2}, {3}INPUT, {4}NODE:AXIS and {5}NODE", text,
           kBroadcastCase, kReshapeCase, kFeedCase, kSqueezeCase, kBranchCase);
}

Assumptions::Assumptions(func::FuncOp main, ArrayRef<nn::Port> inputs,
                         const std::set<std::string> &accepted)
    : inputs(inputs), namesakes(nn::findNamesakes(inputs)), entry(main.front()),
      accepted(accepted) {
  current = this;
}

Assumptions::~Assumptions() { current = nullptr; }

const Assumptions &assumptions() { return *current; }

Size Assumptions::sizeAt(nn::InputAxis place) const {
  return nn::sizeOf(entry.getArgument(place.first), place.second);
}

Size Assumptions::substitute(const Size &size,
                             function_ref<nn::InputAxis(nn::InputAxis)> choose) const {
  return size.substituteDimensions([&](Value tensor, unsigned axis) {
    auto input = dyn_cast<BlockArgument>(tensor);
    return input && input.getOwner() == &entry ? sizeAt(choose({input.getArgNumber(), axis}))
                                               : nn::sizeOf(tensor, axis);
  });
}

nn::InputAxis Assumptions::firstNamesake(nn::InputAxis place) const {
  auto found = namesakes.find(place);
  return found == namesakes.end() ? place : found->second;
}

Size Assumptions::byName(const Size &size) const {
  if (namesakes.empty())
    return size;
  return substitute(size, [&](nn::InputAxis place) { return firstNamesake(place); });
}

void Assumptions::suggestFixedSizes(Refusal &refusal) const {
  if (!squeezeThatKeptAnAxis.empty())
    static_cast<std::runtime_error &>(refusal) = std::runtime_error(
        llvm::formatv("{0}; Squeeze '{1}' keeps its dynamic sizes, so if one is 1, fix it with "
                      "--shape or --dim",
                      refusal.what(), squeezeThatKeptAnAxis));
}

void assume(const Scalar &condition, const Twine &remedy, const Twine &message,
            ArrayRef<Size> values) {
  if (condition.integer() == 1)
    return;
  require(condition,
          message + "; for such a call, compile with --accept '" + nn::escapeBraces(remedy.str()) +
              "'",
          values);
  cast<nn::CheckOp>(*std::prev(builder().getInsertionPoint())).setRemedy(remedy.str());
}

void assumeNoStretch(const Size &one, const Size &other, const Twine &message) {
  Scalar areEqual = Scalar(one) == other;
  require(areEqual || Scalar(one) == 1 || Scalar(other) == 1, message, {one, other});
  assume(areEqual, kBroadcastCase, message, {one, other});
}

} // namespace stickle::onnx
