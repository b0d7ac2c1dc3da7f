//   x * 0.5 * (1 + erf(x / 1.414)), in one generic or in five  →  nn.gelu x
//
// Exporters group and order such formulas in every possible way, so none is matched by its shape.
// A formula of one variable is evaluated instead, in f64 and with the exact numbers that its
// constants stand for. Its ops are all analytic, so one that follows an activation across the
// samples is that activation. Any other constant, such as an epsilon, makes it another formula.
#include "simplify/Passes.h"

#include "dialect/nn/Ops.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>
#include <numbers>

namespace stickle::simplify {
namespace {

constexpr double kSamples[] = {0.8, -0.8, 0,    0.1, -0.3, 0.45, 1.3, -1.4, 1.9,
                               -2,  2.7,  -2.7, 3.6, -4,   6,    -7,  15,   -15};
/// The longest spelling, of the tanh form, has about this many values.
constexpr size_t kMaxTerms = 32;
/// What evaluating a formula in f64 may be off by.
constexpr double kTolerance = 1e-13;

/// The tanh form of GELU is `x * sigmoid(kSlope * (x + kCubic * x^3))`.
constexpr double kSlope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi, kCubic = 0.044715;

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double gelu(double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); }
double tanhGelu(double x) { return x * sigmoid(kSlope * (x + kCubic * x * x * x)); }

/// The number in an activation's definition that a constant of this type stands for, or NaN.
double exactValueOf(double constant, Type type) {
  double magnitude = std::abs(constant);
  if (llvm::is_contained({0.0, 0.25, 0.5, 1.0, 2.0, 3.0, 4.0}, magnitude))
    return constant;
  auto real = dyn_cast<FloatType>(getElementTypeOrSelf(type));
  if (!real)
    return NAN;
  for (double base : {std::numbers::sqrt2, kSlope, kCubic, kSlope * kCubic, 2 / std::numbers::pi,
                      std::numbers::pi}) {
    for (double exact : {base, base / 2, 1 / base, 2 / base}) {
      // It may have been computed in its type, or written with as few as six digits.
      double roundings = std::ldexp(2 * exact, -int(real.getFPMantissaWidth()));
      double halfDigit = real.isF64() ? 0 : 5e-6 * std::pow(10, std::floor(std::log10(exact)));
      if (std::abs(magnitude - exact) <= std::max(roundings, halfDigit))
        return std::copysign(exact, constant);
    }
  }
  return NAN;
}

struct Activation {
  StringLiteral name;
  double (*function)(double);
};

constexpr Activation kActivations[] = {{nn::SigmoidOp::getOperationName(), sigmoid},
                                       {nn::GeluOp::getOperationName(), gelu},
                                       {nn::TanhGeluOp::getOperationName(), tanhGelu}};

/// NaN for an op that cannot be part of a formula.
double apply(Operation *op, double x, double y) {
  return TypeSwitch<Operation *, double>(op)
      .Case([&](arith::AddFOp) { return x + y; })
      .Case([&](arith::SubFOp) { return x - y; })
      .Case([&](arith::MulFOp) { return x * y; })
      .Case([&](arith::DivFOp) { return x / y; })
      .Case([&](arith::NegFOp) { return -x; })
      .Case<math::PowFOp, math::FPowIOp>([&](auto) { return std::pow(x, y); })
      .Case([&](math::SqrtOp) { return std::sqrt(x); })
      .Case([&](math::ExpOp) { return std::exp(x); })
      .Case([&](math::TanhOp) { return std::tanh(x); })
      .Case([&](math::ErfOp) { return std::erf(x); })
      .Case([&](math::ErfcOp) { return std::erfc(x); })
      .Case([&](nn::SigmoidOp) { return sigmoid(x); })
      .Default(double(NAN));
}

bool isTranscendental(Operation *op) {
  return isa_and_present<math::ExpOp, math::TanhOp, math::ErfOp, math::ErfcOp, nn::SigmoidOp>(op);
}

bool isElementwise(linalg::GenericOp op) {
  return op && op.getNumResults() == 1 && op.getIndexingMapsArray().back().isIdentity();
}

/// The input that a value of a body is an element of.
OpOperand *inputBehind(Value value) {
  auto element = dyn_cast<BlockArgument>(value);
  auto op = dyn_cast<linalg::GenericOp>(value.getParentBlock()->getParentOp());
  if (!element || !op || element.getArgNumber() >= op.getNumDpsInputs())
    return nullptr;
  return op.getDpsInputOperand(element.getArgNumber());
}

/// The number that a scalar is, or that fills a tensor.
std::optional<double> constantOf(Value value) {
  while (isa_and_present<nn::ReshapeOp, linalg::FillOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  if (APFloat real(0.0); matchPattern(value, m_ConstantFloat(&real)))
    return real.convertToDouble();
  if (APInt whole; matchPattern(value, m_ConstantInt(&whole)))
    return whole.signedRoundToDouble();
  OpOperand *input = inputBehind(value);
  return input ? constantOf(input->get()) : std::nullopt;
}

/// What a value is made from directly. An element comes from its tensor, where that is read in
/// place, and a tensor from the value that its generic yields.
SmallVector<Value, 2> sourcesOf(Value value) {
  if (OpOperand *input = inputBehind(value)) {
    auto reader = cast<linalg::GenericOp>(input->getOwner());
    if (reader.getMatchingIndexingMap(input).isIdentity())
      return {input->get()};
  }
  Operation *op = value.getDefiningOp();
  if (auto generic = dyn_cast_or_null<linalg::GenericOp>(op); isElementwise(generic))
    return {generic.getBody()->back().getOperand(0)};
  if (op && !isa<ShapedType>(value.getType()) && !std::isnan(apply(op, 1, 1)))
    return op->getOperands();
  return {};
}

/// The values between a result and one variable that it may be a function of.
class Formula {
public:
  Formula(Value result, Value variable) : result(result), variable(variable) {}

  /// The worst difference from `function`; NaN if the result depends on anything else.
  double distanceFrom(double (*function)(double)) {
    double worst = 0;
    for (double x : kSamples) {
      values.clear();
      values[variable] = x;
      double error = std::abs(evaluate(result) - function(x)) / std::max(std::abs(x), 1.0);
      if (std::isnan(error))
        return error;
      worst = std::max(worst, error);
    }
    return worst;
  }

  /// Of the values that were last evaluated.
  Location fusedLocation() const {
    auto locations =
        llvm::map_to_vector(llvm::drop_begin(values.keys()), std::mem_fn(&Value::getLoc));
    return FusedLoc::get(result.getContext(), locations);
  }

private:
  double evaluate(Value value) {
    auto [constant, isNew] = constants.try_emplace(value);
    if (std::optional<double> written = isNew ? constantOf(value) : std::nullopt)
      constant->second = exactValueOf(*written, value.getType());
    if (constant->second)
      return *constant->second;
    if (!values.try_emplace(value, NAN).second || values.size() > 2 * kMaxTerms)
      return values[value];
    SmallVector<Value, 2> sources = sourcesOf(value);
    if (sources.empty())
      return NAN;
    double first = evaluate(sources.front()), last = evaluate(sources.back());
    // pow would make a number of an unknown base or exponent.
    if (std::isnan(first) || std::isnan(last))
      return NAN;
    Operation *op = value.getDefiningOp();
    return values[value] = op && !isa<linalg::GenericOp>(op) ? apply(op, first, last) : first;
  }

  Value result, variable;
  llvm::MapVector<Value, double> values;
  /// The same at every sample, and slow to read.
  DenseMap<Value, std::optional<double>> constants;
};

/// The element of `variable`, a tensor or a value of this body, in the body of `op`.
Value elementIn(linalg::GenericOp op, Value variable) {
  if (variable.getParentBlock() == op.getBody())
    return variable;
  unsigned position = op.getNumDpsInputs();
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps.push_back(maps.back());
  op.getInputsMutable().append(variable);
  op.setIndexingMapsAttr(Builder(op).getAffineMapArrayAttr(maps));
  return op.getBody()->insertArgument(position, getElementTypeOrSelf(variable), op.getLoc());
}

/// Drops the steps and inputs that raising has left without a use.
void prune(linalg::GenericOp op) {
  for (Operation &step : llvm::make_early_inc_range(llvm::reverse(*op.getBody())))
    if (isOpTriviallyDead(&step))
      step.erase();
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  for (unsigned position : llvm::reverse(llvm::seq<unsigned>(op.getNumDpsInputs()))) {
    if (!op.getBody()->getArgument(position).use_empty())
      continue;
    op.getBody()->eraseArgument(position);
    op.getInputsMutable().erase(position);
    maps.erase(maps.begin() + position);
  }
  op.setIndexingMapsAttr(Builder(op).getAffineMapArrayAttr(maps));
}

bool raise(linalg::GenericOp op, Value result) {
  SetVector<Value> terms;
  terms.insert(result);
  for (size_t next = 0; next < std::min(terms.size(), kMaxTerms); ++next)
    terms.insert_range(sourcesOf(terms[next]));
  if (llvm::none_of(terms, [](Value term) { return isTranscendental(term.getDefiningOp()); }))
    return false;

  for (Value variable : llvm::drop_begin(terms)) {
    if (!isa<TensorType>(variable.getType()) && variable.getParentBlock() != op.getBody())
      continue;
    Formula formula(result, variable);
    const Activation *nearest =
        std::ranges::min_element(kActivations, {}, [&](const Activation &each) {
          return formula.distanceFrom(each.function);
        });
    if (!(formula.distanceFrom(nearest->function) <= kTolerance))
      continue;
    op->setLoc(FusedLoc::get(op.getContext(), {op.getLoc(), formula.fusedLocation()}));
    OpBuilder builder(result.getDefiningOp());
    Operation *activation = builder.create(op.getLoc(), builder.getStringAttr(nearest->name),
                                           elementIn(op, variable), result.getType());
    result.replaceAllUsesWith(activation->getResult(0));
    return true;
  }
  return false;
}

} // namespace

LogicalResult raiseActivations(ModuleOp module) {
  module.walk([](linalg::GenericOp op) {
    if (!isElementwise(op))
      return;
    bool raised = false;
    for (Operation &step : *op.getBody())
      if (isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp>(step))
        raised |= raise(op, step.getResult(0));
    if (raised)
      prune(op);
  });
  return success();
}

} // namespace stickle::simplify
