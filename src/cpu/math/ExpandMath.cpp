// Replaces one op at a time, and looks again at the ops that replace it:
//
//   math.tanh on bf16  →  arith.extf, math.tanh on f32, arith.truncf  →  arith and math.fma
#include "cpu/math/Passes.h"

#include "cpu/math/Functions.h"
#include "dialect/nn/Ops.h"
#include "ir/Dequantization.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace stickle::cpu {
namespace {

using Replacement = SmallVector<Value, 2>;

/// A function of the Math dialect that has its C name, and so can go to libm in f64.
struct Function {
  StringLiteral name;
  std::variant<Expr (*)(Expr), Expr (*)(Expr, FastMathFlags), Expr (*)(Expr, Expr)> ofLanes;
};

constexpr Function kFunctions[] = {
    {"acos", acos},   {"acosh", acosh}, {"asin", asin},   {"asinh", asinh}, {"atan", atan},
    {"atan2", atan2}, {"atanh", atanh}, {"cbrt", cbrt},   {"cos", cos},     {"cosh", cosh},
    {"erf", erf},     {"erfc", erfc},   {"exp", exp},     {"exp2", exp2},   {"expm1", expm1},
    {"log", log},     {"log10", log10}, {"log1p", log1p}, {"log2", log2},   {"sin", sin},
    {"sinh", sinh},   {"tan", tan},     {"tanh", tanh},
};

/// Those that take f64 lanes too.
constexpr StringLiteral kFunctionsOfF64[] = {"cos",  "exp", "expm1", "log", "log1p",
                                             "log2", "sin", "tan",   "tanh"};

FastMathFlags flagsOf(Operation *op) {
  auto flagged = dyn_cast<arith::ArithFastMathInterface>(op);
  arith::FastMathFlagsAttr flags = flagged ? flagged.getFastMathFlagsAttr() : nullptr;
  return flags ? flags.getValue() : FastMathFlags::none;
}

std::optional<Expr> expandFunction(Operation *op, ArrayRef<Expr> operands) {
  const auto *function =
      std::ranges::find(kFunctions, op->getName().stripDialect(),
                        [](const Function &row) -> StringRef { return row.name; });
  if (function == std::end(kFunctions))
    return std::nullopt;
  if (operands[0].element().isF64() && !llvm::is_contained(kFunctionsOfF64, function->name))
    return callLibm(function->name, operands);
  return std::visit(
      llvm::makeVisitor([&](Expr (*f)(Expr)) { return f(operands[0]); },
                        [&](Expr (*f)(Expr, FastMathFlags)) { return f(operands[0], flagsOf(op)); },
                        [&](Expr (*f)(Expr, Expr)) { return f(operands[0], operands[1]); }),
      function->ofLanes);
}

/// The ops that are the same formula on every target.
std::optional<Expr> expandFormula(Operation *op, ArrayRef<Expr> operands) {
  const Expr &x = operands[0];
  return TypeSwitch<Operation *, std::optional<Expr>>(op)
      .Case([&](nn::SigmoidOp) { return sigmoid(x); })
      .Case([&](nn::GeluOp) { return gelu(x); })
      .Case([&](nn::TanhGeluOp) { return tanhGelu(x); })
      .Case<math::PowFOp, math::FPowIOp>([&](auto) { return pow(x, operands[1]); })
      .Case([&](math::IPowIOp) { return integerPow(x, operands[1]); })
      .Case([&](math::ClampFOp) { return clamp(x, operands[1], operands[2]); })
      .Case([&](math::IsNaNOp) { return isNan(x); })
      .Case([&](math::IsInfOp) { return abs(x) == kInfinity; })
      .Case([&](math::IsFiniteOp) { return abs(x) < kInfinity; })
      .Default([&](Operation *) { return expandFunction(op, operands); });
}

/// Under strict precision, these take the place of forms that are inexact near zero.
std::optional<Expr> expandStrictly(Operation *op, const Expr &x) {
  if (!x.element().isF32())
    return std::nullopt;
  return TypeSwitch<Operation *, std::optional<Expr>>(op)
      .Case([&](nn::SigmoidOp) { return strictSigmoid(x); })
      .Case([&](nn::GeluOp) { return strictGelu(x); })
      .Case([&](nn::TanhGeluOp) { return strictTanhGelu(x); })
      .Case([&](math::ExpOp) { return exp(x, FastMathFlags::none); })
      .Default(std::nullopt);
}

/// What the first x86-64 CPUs, which have no fused multiply-add, also lack.
std::optional<Expr> expandForBaseline(Operation *op, ArrayRef<Expr> operands) {
  const Expr &x = operands[0];
  return TypeSwitch<Operation *, std::optional<Expr>>(op)
      .Case([&](math::FloorOp) { return floor(x); })
      .Case([&](math::CeilOp) { return ceil(x); })
      .Case([&](math::TruncOp) { return trunc(x); })
      .Case([&](math::RoundOp) { return round(x); })
      .Case([&](math::RoundEvenOp) { return roundEven(x); })
      .Case([&](math::FmaOp) {
        if (bitEnumContainsAll(flagsOf(op), FastMathFlags::contract))
          return x * operands[1] + operands[2];
        if (x.element().isF64())
          return callLibm("fma", operands);
        return narrow(widen(x) * widen(operands[1]) + widen(operands[2]));
      })
      .Default(std::nullopt);
}

bool isNarrowFloat(Type type) {
  auto real = dyn_cast<FloatType>(getElementTypeOrSelf(type));
  return real && real.getWidth() < 32;
}

/// Whether the op does more with its numbers than move them.
bool computes(Operation *op) {
  if (op->getNumResults() == 0 || isa<TensorType>(op->getResultTypes().front()) ||
      isa<arith::ConstantOp, arith::SelectOp, arith::BitcastOp>(op))
    return false;
  return isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
         isa<nn::SigmoidOp, nn::GeluOp, nn::TanhGeluOp, nn::DequantizeOp, vector::FMAOp,
             vector::ReductionOp>(op);
}

class Expander : public OpBuilder::Listener {
public:
  Expander(const Target &target, Precision precision) : target(target), precision(precision) {}

  void run(ModuleOp module) {
    module.walk([&](Operation *op) { notifyOperationInserted(op, {}); });
    while (!pending.empty()) {
      Operation *op = pending.pop_back_val();
      ImplicitLocOpBuilder builder(op->getLoc(), op, this);
      auto operands =
          llvm::map_to_vector(op->getOperands(), [&](Value each) { return Expr(builder, each); });
      if (Replacement results = expand(op, operands); !results.empty()) {
        op->replaceAllUsesWith(results);
        op->erase();
      }
    }
  }

private:
  void notifyOperationInserted(Operation *op, OpBuilder::InsertPoint) override {
    if (computes(op))
      pending.push_back(op);
  }

  Replacement expand(Operation *op, ArrayRef<Expr> operands) {
    const Expr &x = operands[0];
    Type result = getElementTypeOrSelf(op->getResult(0));
    if (auto dequantize = dyn_cast<nn::DequantizeOp>(op))
      return {nn::expandDequantize(x.builder(), dequantize)};
    if (isa<arith::ExtFOp, arith::TruncFOp>(op))
      return convert(x, cast<FloatType>(result));
    if (isa<math::IsNormalOp>(op)) {
      APFloat least =
          APFloat::getSmallestNormalized(cast<FloatType>(x.element()).getFloatSemantics());
      Expr a = abs(isNarrowFloat(x.type()) ? narrow(x) : x);
      return {(a >= least.convertToDouble()) & (a < kInfinity)};
    }
    if (isNarrowFloat(result) || llvm::any_of(op->getOperandTypes(), isNarrowFloat))
      return computeWider(op, operands);
    if (auto both = dyn_cast<math::SincosOp>(op))
      return {math::SinOp::create(x.builder(), Value(x), flagsOf(op)),
              math::CosOp::create(x.builder(), Value(x), flagsOf(op))};
    // A ReLU is a comparison and a mask, where x86's general maximum takes three slower steps.
    if (isa<arith::MaximumFOp>(op) && matchPattern(op->getOperand(1), m_PosZeroFloat()))
      return {select(x <= 0, 0, x)};
    if (isa<arith::RemFOp>(op) && isa<VectorType>(x.type()) &&
        (result.isF32() || target.has(Features::FusedMultiplyAdd)))
      return {fmod(x, operands[1])};
    if (!isa<math::MathDialect, nn::NNDialect>(op->getDialect()))
      return {};
    std::optional<Expr> expanded =
        precision == Precision::Strict ? expandStrictly(op, x) : std::nullopt;
    if (!expanded)
      expanded = expandFormula(op, operands);
    if (!expanded && !target.has(Features::FusedMultiplyAdd))
      expanded = expandForBaseline(op, operands);
    return expanded ? Replacement{*expanded} : Replacement{};
  }

  Replacement convert(const Expr &x, FloatType result) const {
    auto isNative = [&](Type narrowType, Type other) {
      return !isNarrowFloat(narrowType) ||
             (target.has(Features::F16Conversions) && narrowType.isF16() && other.isF32());
    };
    if (!isNative(x.element(), result))
      return {decode(x).to(result)};
    if (!isNative(result, x.element()))
      return {encode(x, result)};
    return {};
  }

  /// The same op in f32, between conversions. A long integer needs f64 to be rounded only once.
  static Replacement computeWider(Operation *op, ArrayRef<Expr> operands) {
    ImplicitLocOpBuilder &builder = operands[0].builder();
    bool fromLongInteger = !operands[0].isFloat() && operands[0].bitWidth() > 24;
    Type wide = fromLongInteger ? builder.getF64Type() : builder.getF32Type();
    Operation *wider = op->clone();
    for (auto [position, operand] : llvm::enumerate(operands))
      if (isNarrowFloat(operand.type()))
        wider->setOperand(position, operand.to(wide));
    builder.insert(wider);
    Replacement results;
    for (Value result : wider->getResults()) {
      Type element = getElementTypeOrSelf(result);
      if (auto lanes = dyn_cast<VectorType>(result.getType()); isNarrowFloat(element))
        result.setType(lanes ? lanes.clone(wide) : wide);
      results.push_back(Expr(builder, result).to(element));
    }
    return results;
  }

  const Target &target;
  Precision precision;
  SmallVector<Operation *> pending;
};

} // namespace

LogicalResult expandMath(ModuleOp module, const Target &target, Precision precision) {
  Expander(target, precision).run(module);
  return success();
}

} // namespace stickle::cpu
