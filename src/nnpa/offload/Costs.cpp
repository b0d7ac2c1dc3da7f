// The accelerator's figures round the linear fits that onnx-mlir 0.5.1 publishes for the two
// machines. The CPU's follow from the core's peak rates. None was measured with Stickle's code.
#include "nnpa/offload/Costs.h"

#include "dialect/nn/Ops.h"
#include "ir/Generics.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace stickle::nnpa {
namespace {

struct Fit {
  double startNanoseconds, picosecondsPerUnit;
};

/// In the order of Work.
constexpr Fit kZ16[] = {{2200, 38}, {12000, 11}, {38000, 730}, {3200, 1.25}};
constexpr Fit kZ17[] = {{2100, 22}, {11000, 10}, {2000, 950}, {1800, 0.89}};

/// The time of as many units of work as the product of `counts`.
Cost timeOf(ArrayRef<Size> counts, double picosecondsEach) {
  Cost cost(picosecondsEach / 1e3);
  for (const Size &count : counts)
    cost *= count;
  return cost;
}

Cost acceleratorNanoseconds(Work work, ArrayRef<Size> counts, Level level) {
  Fit fit = (level == Level::Z16 ? kZ16 : kZ17)[llvm::to_underlying(work)];
  return fit.startNanoseconds + timeOf(counts, fit.picosecondsPerUnit);
}

// A core at 5.2 GHz has two vector units of four floats, so a multiply-add takes 24 ps at best.
constexpr double kCpuMultiplyAddPicoseconds = 35, kCpuSimplePicoseconds = 50;
constexpr double kCpuTranscendentalPicoseconds = 500, kCpuConversionPicoseconds = 100;
/// With few rows a product waits for its weights, which come from the second-level cache.
constexpr double kCpuWeightPicoseconds = 60;

Size countRows(const Size &rows) { return rows.roundUp(2) + rows.roundUp(kSticksPerPage); }
Size countColumns(const Size &columns) { return columns.roundUp(kStickElements); }

/// The factors of the fits' unit of work, for a tensor taken as one matrix.
Shape workOf(ArrayRef<Size> shape) {
  while (!shape.empty() && shape.back() == 1)
    shape = shape.drop_back();
  if (shape.empty())
    return {countRows(1), countColumns(1)};
  return {countRows(nn::product(shape.drop_back())), countColumns(shape.back())};
}

double stepPicoseconds(Operation &step) {
  // A step for each operand, one to widen a zero point that varies, and one to make a float.
  if (auto op = dyn_cast<nn::DequantizeOp>(step))
    return kCpuSimplePicoseconds *
           (op->getNumOperands() + isa_and_present<BlockArgument>(op.getZeroPoint()) +
            op.getType().isFloat());
  return isa<math::MathDialect, nn::NNDialect>(step.getDialect()) || isa<arith::DivFOp>(step)
             ? kCpuTranscendentalPicoseconds
             : kCpuSimplePicoseconds;
}

Cost genericNanoseconds(linalg::GenericOp op) {
  Shape points = nn::loopSizesOf(op);
  if (nn::matchMultiplyAdd(op)) {
    Cost cost = timeOf(points, kCpuMultiplyAddPicoseconds);
    for (Value input : op.getInputs())
      if (isa<TensorType>(input.getType()))
        cost += timeOf(nn::shapeOf(input), kCpuWeightPicoseconds);
    return cost;
  }
  double each = 0;
  for (Operation &step : op.getBody()->without_terminator())
    each += stepPicoseconds(step);
  return timeOf(points, each);
}

} // namespace

Cost &Cost::operator+=(const Cost &other) {
  llvm::append_range(terms, other.terms);
  return *this;
}

Cost &Cost::operator*=(double factor) {
  for (Term &term : terms)
    term.nanoseconds *= factor;
  return *this;
}

Cost &Cost::operator*=(const Size &factor) {
  if (std::optional<int64_t> fixed = factor.constant())
    return *this *= std::max<double>(*fixed, 0);
  for (Term &term : terms)
    term.factors.push_back(factor);
  return *this;
}

Cost passNanoseconds(Work work, ArrayRef<Size> shape, Level level) {
  return acceleratorNanoseconds(work, workOf(shape), level);
}

Cost productNanoseconds(const Size &stack, const Size &rows, const Size &shared,
                        const Size &columns, Level level) {
  return acceleratorNanoseconds(
      Work::Product, {stack, countRows(rows), countColumns(shared), countColumns(columns)}, level);
}

Cost conversionNanoseconds(ArrayRef<Size> shape) {
  return timeOf(workOf(shape), kCpuConversionPicoseconds / 2);
}

Cost cpuNanoseconds(Operation *op) {
  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    return genericNanoseconds(generic);
  if (auto layer = dyn_cast<nn::RecurrentOp>(op)) {
    Shape x = nn::shapeOf(layer.getX()), hidden = nn::shapeOf(layer.getHiddenWeights());
    Cost perSequence =
        timeOf({hidden[0], hidden[1], hidden[2] + x[2]}, kCpuMultiplyAddPicoseconds) +
        timeOf({hidden[0], hidden[1]}, kCpuTranscendentalPicoseconds);
    return x[0] * (x[1] * perSequence + timeOf(hidden, kCpuWeightPicoseconds));
  }
  // Softmax: an exponential, and four simple steps.
  return timeOf(nn::shapeOf(op->getResult(0)),
                kCpuTranscendentalPicoseconds + 4 * kCpuSimplePicoseconds);
}

} // namespace stickle::nnpa
