// What the elementary functions are built from.
#include "cpu/math/Functions.h"

#include "mlir/Dialect/LLVMIR/FunctionCallUtils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <cmath>

namespace stickle::cpu {

Expr mulAdd(const Expr &a, const Expr &b, const Expr &c) {
  return {a.builder(),
          math::FmaOp::create(a.builder(), a, a.like(b), a.like(c), FastMathFlags::contract)};
}

Expr polynomial(const Expr &x, ArrayRef<double> coefficients) {
  Expr sum = coefficients.back();
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = mulAdd(x, sum, coefficient);
  return sum;
}

SmallVector<double> inverseFactorials(int first, int step, int count, double sign) {
  SmallVector<double> coefficients;
  double factorial = 1;
  for (int n = 1; std::ssize(coefficients) < count; factorial *= ++n)
    if (n >= first && (n - first) % step == 0)
      coefficients.push_back((coefficients.size() % 2 ? sign : 1) / factorial);
  return coefficients;
}

Expr copySign(const Expr &magnitude, const Expr &sign) {
  return magnitude.apply<math::CopySignOp>(sign);
}

Expr sqrt(const Expr &x) { return x.apply<math::SqrtOp>(); }
Expr widen(const Expr &x) { return x.to(x.builder().getF64Type()); }
Expr narrow(const Expr &x) { return x.to(x.builder().getF32Type()); }

unsigned fractionBits(const Expr &x) {
  return cast<FloatType>(x.element()).getFPMantissaWidth() - 1;
}

double roundingShift(const Expr &x) { return std::ldexp(1.5, fractionBits(x)); }

Expr callLibm(StringRef name, ArrayRef<Expr> arguments) {
  ImplicitLocOpBuilder &builder = arguments[0].builder();
  Type f64 = builder.getF64Type();
  auto module = builder.getBlock()->getParentOp()->getParentOfType<ModuleOp>();
  LLVM::LLVMFuncOp function =
      *LLVM::lookupOrCreateFn(builder, module, name, SmallVector<Type>(arguments.size(), f64), f64);
  auto lanes = dyn_cast<VectorType>(arguments[0].type());
  SmallVector<Value> results;
  for (int64_t lane : llvm::seq(lanes ? lanes.getNumElements() : 1)) {
    SmallVector<Value> scalars;
    for (Value argument : arguments)
      scalars.push_back(lanes ? vector::ExtractOp::create(builder, argument, lane) : argument);
    results.push_back(LLVM::CallOp::create(builder, function, scalars).getResult());
  }
  return {builder, lanes ? vector::FromElementsOp::create(builder, lanes, results) : results[0]};
}

// Rounding, for a CPU without the instruction. From 2^fractionBits on, every float is an integer.

Expr roundEven(Expr x) {
  double whole = std::ldexp(1, fractionBits(x));
  Expr a = abs(x);
  return select(a < whole, copySign(a + whole - whole, x), x);
}

Expr floor(Expr x) {
  Expr nearest = roundEven(x);
  return select(nearest > x, nearest - 1, nearest);
}

Expr ceil(Expr x) { return -floor(-x); }
Expr trunc(Expr x) { return copySign(floor(abs(x)), x); }

Expr round(Expr x) {
  Expr a = abs(x), below = floor(a);
  return copySign(select(a - below >= 0.5, below + 1, below), x);
}

/// While the quotient has a bit for each unit, it is at most one too large, and a fused
/// multiply-add gives what it leaves without rounding.
Expr fmod(const Expr &x, const Expr &y) {
  Expr a = abs(x), b = abs(y), quotient = (a / b).apply<math::FloorOp>();
  Expr rest = (-quotient).apply<math::FmaOp>(b, a);
  Expr isUsual = (quotient < std::ldexp(1, fractionBits(x))) & (b < kInfinity);
  return withRareCase(copySign(select(rest < 0, rest + b, rest), x), ~isUsual,
                      [&] { return callLibm("fmod", {widen(x), widen(y)}).to(x.element()); });
}

} // namespace stickle::cpu
