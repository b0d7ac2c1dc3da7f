#include "dialect/nn/attention/Ops.h"

#include "mlir/IR/DialectImplementation.h"

#include "dialect/nn/attention/Enums.cpp.inc"
#define GET_OP_CLASSES
#include "dialect/nn/attention/Ops.cpp.inc"

namespace stickle::nn {

LogicalResult AttentionOp::verifyRegions() {
  ArrayRef<int64_t> queries = getQueries().getType().getShape(),
                    keys = getKeys().getType().getShape();
  int64_t batch = queries[0], heads = queries[1], length = queries[2], shared = keys[1];
  int64_t features = getValues().getType().getDimSize(3);
  if (shared == 0 || (shared > 0 && heads > 0 && heads % shared != 0))
    return emitOpError() << "cannot share " << shared << " heads among " << heads;

  auto fits = [&](StringRef name, Value tensor, SmallVector<int64_t> shape, bool mayRepeat) {
    if (!tensor)
      return true;
    auto type = cast<RankedTensorType>(tensor.getType());
    for (auto [wanted, size] : llvm::zip_equal(shape, type.getShape()))
      wanted = mayRepeat && size == 1 ? 1 : wanted;
    if (succeeded(verifyCompatibleShape(type.getShape(), shape)))
      return true;
    emitOpError() << "needs " << name << " to be " << type.clone(shape) << ", not " << type;
    return false;
  };
  auto termFits = [&](Value term) {
    return fits("a term", term, {batch, heads, length, keys[2]}, true);
  };
  if (!fits("the keys", getKeys(), {batch, shared, keys[2], queries[3]}, false) ||
      !fits("the values", getValues(), {batch, shared, keys[2], features}, false) ||
      !fits("the output", getOutput(), {batch, length, heads, features}, false) ||
      !fits("the sinks", getSinks(), {heads}, false) ||
      !fits("the begins", getBegins(), {batch, length}, true) ||
      !fits("the ends", getEnds(), {batch, length}, true) ||
      !fits("the limits", getLimits(), {batch, length}, true) ||
      !fits("the flags", getFlat(), {batch, length}, true) || !llvm::all_of(getTerms(), termFits))
    return failure();

  SmallVector<Type> arguments{getType().getElementType()};
  for (Value term : getTerms())
    arguments.push_back(getElementTypeOrSelf(term));
  auto end = dyn_cast<ScoreOp>(getBody()->back());
  if (!llvm::equal(getBody()->getArgumentTypes(), arguments) || !end ||
      end.getScore().getType() != arguments.front())
    return emitOpError("needs a body from a product and an element of each term to a score");
  for (Operation &step : getBody()->without_terminator())
    if (!isa<arith::ConstantOp>(step) && !step.hasTrait<OpTrait::Vectorizable>())
      return emitOpError() << "cannot compute a score with '" << step.getName() << "'";
  return success();
}

} // namespace stickle::nn
