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

double acceleratorNanoseconds(Work work, double units, Level level) {
  Fit fit = (level == Level::Z16 ? kZ16 : kZ17)[llvm::to_underlying(work)];
  return fit.startNanoseconds + fit.picosecondsPerUnit * units / 1e3;
}

// A core at 5.2 GHz has two vector units of four floats, so a multiply-add takes 24 ps at best.
constexpr double kCpuMultiplyAddPicoseconds = 35, kCpuSimplePicoseconds = 50;
constexpr double kCpuTranscendentalPicoseconds = 500, kCpuConversionPicoseconds = 100;
/// With few rows a product waits for its weights, which come from the second-level cache.
constexpr double kCpuWeightPicoseconds = 60;

double count(const Size &size) { return std::max<int64_t>(size.estimate(), 0); }
double countRows(const Size &rows) { return count(rows.roundUp(2) + rows.roundUp(kSticksPerPage)); }
double countColumns(const Size &columns) { return count(columns.roundUp(kStickElements)); }

/// The fits' unit of work, for a tensor taken as one matrix.
double workOf(ArrayRef<Size> shape) {
  while (!shape.empty() && shape.back() == 1)
    shape = shape.drop_back();
  return shape.empty() ? countRows(1) * countColumns(1)
                       : countRows(nn::product(shape.drop_back())) * countColumns(shape.back());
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

double cpuPicoseconds(linalg::GenericOp op) {
  double points = count(nn::product(nn::loopSizesOf(op)));
  if (nn::matchMultiplyAdd(op)) {
    double loaded = 0;
    for (Value input : op.getInputs())
      loaded += isa<TensorType>(input.getType()) ? count(nn::product(nn::shapeOf(input))) : 0;
    return points * kCpuMultiplyAddPicoseconds + loaded * kCpuWeightPicoseconds;
  }
  double each = 0;
  for (Operation &step : op.getBody()->without_terminator())
    each += stepPicoseconds(step);
  return points * each;
}

} // namespace

double passNanoseconds(Work work, ArrayRef<Size> shape, Level level) {
  return acceleratorNanoseconds(work, workOf(shape), level);
}

double productNanoseconds(const Size &stack, const Size &rows, const Size &shared,
                          const Size &columns, Level level) {
  double units = count(stack) * countRows(rows) * countColumns(shared) * countColumns(columns);
  return acceleratorNanoseconds(Work::Product, units, level);
}

double conversionNanoseconds(ArrayRef<Size> shape) {
  return kCpuConversionPicoseconds * workOf(shape) / 2 / 1e3;
}

double cpuNanoseconds(Operation *op) {
  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    return cpuPicoseconds(generic) / 1e3;
  if (auto layer = dyn_cast<nn::RecurrentOp>(op)) {
    Shape x = nn::shapeOf(layer.getX()), hidden = nn::shapeOf(layer.getHiddenWeights());
    double weights = count(hidden[0] * hidden[1] * (hidden[2] + x[2]));
    double perSequence = weights * kCpuMultiplyAddPicoseconds +
                         count(hidden[0] * hidden[1]) * kCpuTranscendentalPicoseconds;
    return count(x[0]) *
           (count(x[1]) * perSequence + count(nn::product(hidden)) * kCpuWeightPicoseconds) / 1e3;
  }
  // Softmax: an exponential, and four simple steps.
  return count(nn::product(nn::shapeOf(op->getResult(0)))) *
         (kCpuTranscendentalPicoseconds + 4 * kCpuSimplePicoseconds) / 1e3;
}

} // namespace stickle::nnpa
