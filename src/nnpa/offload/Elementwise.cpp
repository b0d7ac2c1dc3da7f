// Translates the body of an elementwise generic, step by step. It runs in the layout of an operand
// that the accelerator already holds, if there is one. What varies only along that layout's last
// axis is left to the CPU, and never broadcast.
#include "dialect/zhigh/Shapes.h"
#include "ir/Expr.h"
#include "ir/Generics.h"
#include "ir/Tensors.h"
#include "lib/nnpa/DLFloat16.h"
#include "nnpa/offload/Costs.h"
#include "nnpa/offload/OffloadMatch.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/Support/FormatVariadic.h"

namespace stickle::nnpa {
namespace {

/// A scalar op that is one op of the accelerator.
struct Counterpart {
  StringRef scalar, zhigh;
  OpKind kind;
};

template <typename OpType> constexpr Counterpart becomes(StringLiteral scalar) {
  return {scalar, OpType::getOperationName(), *kKindOf<OpType>};
}

constexpr Counterpart kCounterparts[] = {
    becomes<zhigh::AddOp>("arith.addf"),
    becomes<zhigh::SubOp>("arith.subf"),
    becomes<zhigh::MulOp>("arith.mulf"),
    becomes<zhigh::DivOp>("arith.divf"),
    becomes<zhigh::MaxOp>("arith.maximumf"),
    becomes<zhigh::MaxOp>("arith.maxnumf"),
    becomes<zhigh::MinOp>("arith.minimumf"),
    becomes<zhigh::MinOp>("arith.minnumf"),
    becomes<zhigh::LogOp>("math.log"),
    becomes<zhigh::ExpOp>("math.exp"),
    becomes<zhigh::TanhOp>("math.tanh"),
    becomes<zhigh::SigmoidOp>("nn.sigmoid"),
    becomes<zhigh::SqrtOp>("math.sqrt"),
    becomes<zhigh::InvSqrtOp>("math.rsqrt"),
    // The two forms differ by less than 5e-4, which is a DLFLOAT16's rounding at 1/2.
    becomes<zhigh::GeluOp>("nn.gelu"),
    becomes<zhigh::GeluOp>("nn.tanh_gelu"),
};

const Counterpart *counterpartOf(Operation *op) {
  const auto *row =
      std::ranges::find(kCounterparts, op->getName().getStringRef(), &Counterpart::scalar);
  return row == std::end(kCounterparts) ? nullptr : row;
}

/// `x < 0 ? slope * x : x`, in any of its spellings.
struct LeakyRelu {
  Value x, slope;
};

std::optional<LeakyRelu> matchLeakyRelu(Operation *op) {
  auto choice = dyn_cast<arith::SelectOp>(op);
  auto test = choice ? choice.getCondition().getDefiningOp<arith::CmpFOp>() : nullptr;
  if (!test || numberIn(test.getRhs()) != 0)
    return std::nullopt;
  using enum arith::CmpFPredicate;
  bool testsNegative = llvm::is_contained({OLT, OLE, ULT, ULE}, test.getPredicate());
  if (!testsNegative && !llvm::is_contained({OGT, OGE, UGT, UGE}, test.getPredicate()))
    return std::nullopt;
  Value x = test.getLhs();
  auto product = op->getOperand(testsNegative ? 1 : 2).getDefiningOp<arith::MulFOp>();
  if (op->getOperand(testsNegative ? 2 : 1) != x || !product ||
      !llvm::is_contained(product->getOperands(), x))
    return std::nullopt;
  return LeakyRelu{x, product->getOperand(product.getLhs() == x)};
}

std::optional<int> matchWholePower(Operation *op) {
  std::optional<double> exponent =
      isa<math::PowFOp>(op) ? numberIn(op->getOperand(1)) : std::nullopt;
  bool isWhole =
      exponent && *exponent >= 1 && *exponent <= 64 && *exponent == std::floor(*exponent);
  return isWhole ? std::optional<int>(*exponent) : std::nullopt;
}

/// Whether `op` bounds a ReLU from above by a number, which the accelerator does in the same step.
bool clipsRelu(Operation *op) {
  Operation *relu = op->getOperand(0).getDefiningOp();
  return isa<arith::MinimumFOp>(op) && numberIn(op->getOperand(1)) > 0 &&
         isa_and_nonnull<arith::MaximumFOp>(relu) && numberIn(relu->getOperand(1)) == 0;
}

/// Whether the body's `value` depends on an element for which `counts` holds.
bool dependsOn(Value value, Block *body, function_ref<bool(BlockArgument)> counts) {
  SetVector<Value> reached(llvm::from_range, ArrayRef(value));
  for (size_t next = 0; next < reached.size(); ++next) {
    if (Value(reached[next]).getParentBlock() != body)
      continue;
    if (Operation *op = reached[next].getDefiningOp())
      reached.insert_range(op->getOperands());
    else if (counts(cast<BlockArgument>(reached[next])))
      return true;
  }
  return false;
}

/// What an operand of a step is outside the body, if it is just that.
Value originOf(Value operand, linalg::GenericOp op) {
  auto element = dyn_cast<BlockArgument>(operand);
  return element && element.getOwner() == op.getBody() ? op->getOperand(element.getArgNumber())
                                                       : operand;
}

/// Whether `number` may be an operand of `op`. A bound that saturates away from the range still
/// bounds, but one that becomes zero no longer keeps a divisor or a logarithm from it.
bool suits(double number, Operation *op) {
  if (isa<arith::MaximumFOp, arith::MaxNumFOp>(op) && number < -1)
    return true;
  if (isa<arith::MinimumFOp, arith::MinNumFOp>(op) && number > 1)
    return true;
  return isSafeConstant(number);
}

/// Whether adding `number` leaves the accelerator no bits for a fraction. `(x + 1.5 * 2^23) - 1.5 *
/// 2^23` is how a formula rounds, and that takes the bits of the type that it was written for.
bool absorbs(double number, Operation *op) {
  return isa<arith::AddFOp, arith::SubFOp>(op) && std::abs(number) >= 1024;
}

/// The refusal, if the accelerator would change what a constant of this step is there for.
std::optional<OffloadMatch> findLostConstant(Operation *step, linalg::GenericOp op) {
  for (Value operand : step->getOperands()) {
    std::optional<double> number = numberIn(originOf(operand, op));
    if (number && absorbs(*number, step))
      return OffloadMatch::refuse(
          llvm::formatv("its constant {0:e1} would swallow all fractions on the accelerator",
                        *number),
          "a constant below 1024");
    number = number ? number : largestIfTiny(originOf(operand, op));
    if (number && !suits(*number, step))
      return OffloadMatch::refuse(
          llvm::formatv("its constant {0:e1} is outside the accelerator's range", *number),
          "a constant between 1e-9 and 1e9");
  }
  return std::nullopt;
}

/// The refusal, if the accelerator cannot take this step of a body.
std::optional<OffloadMatch> findRefusal(Operation *op, Level level) {
  const Counterpart *counterpart = counterpartOf(op);
  StringRef name = op->getName().stripDialect();
  if (counterpart && !isAvailable(counterpart->kind, level))
    return OffloadMatch::refuse("the accelerator has " + name + " only from the z17 on");
  bool isTestOfLeakyRelu =
      isa<arith::CmpFOp>(op) && llvm::all_of(op->getUsers(), [](Operation *user) {
        return matchLeakyRelu(user).has_value();
      });
  if (!counterpart && !isTestOfLeakyRelu && !matchLeakyRelu(op) && !matchWholePower(op) &&
      !isa<arith::NegFOp, math::AbsFOp, math::Log1pOp, arith::ExtFOp, arith::TruncFOp>(op))
    return OffloadMatch::refuse("the accelerator has no " + name);
  Type type = op->getResult(0).getType();
  if (type.isF64() || (type.isFloat() && type.getIntOrFloatBitWidth() < 16))
    return OffloadMatch::refuse("it converts to a type that the accelerator lacks");
  if (isa<arith::ExtFOp>(op) && op->getOperand(0).getDefiningOp<arith::TruncFOp>())
    return OffloadMatch::refuse("it rounds to a narrower type, which the accelerator cannot");
  return findLostConstant(op, cast<linalg::GenericOp>(op->getParentOp()));
}

class BodyTranslator {
public:
  /// `isConstant` has an entry for each input.
  BodyTranslator(linalg::GenericOp op, ArrayRef<bool> isConstant, Level level, Offloader &offloader)
      : op(op), level(level), offloader(offloader), builder(offloader.builder),
        sizes(nn::loopSizesOf(op)), order(nn::loopsOf(nn::resultMapOf(op))) {
    chooseLayout(isConstant);
  }

  Value run() {
    Value sticks = sticksOf(op.getBody()->getTerminator()->getOperand(0));
    // Where the steps cancel, as two negations do, a round trip could only lose range and bits.
    Value result = offloader.findUnconverted(sticks);
    if (!result)
      result = offloader.make<zhigh::UnstickOp>(sticks);
    return offloader.toResultOf(op, view ? view->apply(builder, result) : result, order);
  }

private:
  OpOperand &operandOf(BlockArgument element) { return op->getOpOperand(element.getArgNumber()); }
  bool variesAlong(OpOperand &operand, unsigned loop) {
    return sizes[loop] != 1 && op.getMatchingIndexingMap(&operand).isFunctionOfDim(loop);
  }
  Value arranged(OpOperand &operand, ArrayRef<unsigned> loops) {
    return arrange(builder, operand.get(), op.getMatchingIndexingMap(&operand), sizes, loops);
  }

  void chooseLayout(ArrayRef<bool> isConstant) {
    SmallVector<OpOperand *> inputs = op.getDpsInputOperands();
    // Before any view is built, since those count as users.
    for (OpOperand *input : inputs)
      if (std::optional<Stickified> stickified = findStickified(input->get()))
        isExclusive[input] = stickified->view.isExclusive() && stickified->sticks.hasOneUse() &&
                             op.getMatchingBlockArgument(input).hasOneUse();
    auto merit = [&](OpOperand *input) {
      bool isWhole = llvm::all_of(
          order, [&](unsigned loop) { return sizes[loop] == 1 || variesAlong(*input, loop); });
      return std::tuple(op.payloadUsesValueFromOperand(input), isWhole, isExclusive.contains(input),
                        !isConstant[input->getOperandNumber()]);
    };
    leader = *llvm::max_element(inputs, [&](auto *a, auto *b) { return merit(a) < merit(b); });

    Value tensor = arranged(*leader, order);
    if (std::optional<Stickified> stickified = findStickified(tensor)) {
      view = stickified->view;
      layout = zhigh::layoutOf(stickified->sticks);
      shape = nn::shapeOf(stickified->sticks);
      if (std::optional<unsigned> axis = view->follow(layout == ZDNN_NHWC ? 1 : shape.size() - 1))
        lastLoop = order[*axis];
      return;
    }
    // Rows that are all of one matrix need the least padding.
    shape = {1, 1};
    for (unsigned loop : order)
      if (sizes[loop] != 1) {
        shape = {shape[0] * shape[1], sizes[loop]};
        lastLoop = loop;
      }
  }

  bool isRow(Value value) {
    return !dependsOn(value, op.getBody(), [&](BlockArgument element) {
      OpOperand &operand = operandOf(element);
      return &operand == leader || isExclusive.contains(&operand) ||
             llvm::any_of(order, [&](unsigned loop) {
               return loop != lastLoop && variesAlong(operand, loop);
             });
    });
  }

  /// A tensor of rank 1 with `value`'s own type.
  Value computeRow(Value value) {
    if (Value known = rows.lookup(value))
      return known;
    if (value.getParentBlock() != op.getBody())
      return nn::fill(builder, shape.back(), value);
    Operation *step = value.getDefiningOp();
    if (!step) {
      OpOperand &operand = operandOf(cast<BlockArgument>(value));
      if (lastLoop)
        return arranged(operand, *lastLoop);
      return arrange(builder, arranged(operand, {}), AffineMap::get(1, 0, op.getContext()),
                     shape.back(), 0);
    }
    if (step->getNumOperands() == 0)
      return nn::fill(builder, shape.back(), builder.clone(*step)->getResult(0));
    auto operands =
        llvm::map_to_vector(step->getOperands(), [&](Value x) { return computeRow(x); });
    return rows[value] = nn::map(builder, operands, value.getType(),
                                 [&](ImplicitLocOpBuilder &inner, ValueRange x) {
                                   Operation *copy = inner.clone(*step);
                                   copy->setOperands(x.drop_back());
                                   return copy->getResult(0);
                                 });
  }

  Row rowOf(Value value) {
    if (std::optional<double> number = numberIn(originOf(value, op)))
      return *number;
    // A copy of our own, since views that go unused are swept away.
    return Row(nn::map(builder, computeRow(value), builder.getF32Type(),
                       [](ImplicitLocOpBuilder &inner, ValueRange x) {
                         return nn::Expr(inner, x[0]).to(inner.getF32Type());
                       }));
  }

  /// With `reciprocal`, a zero gives NaN, so that the accelerator reports it.
  Row inverseOf(Value value, bool reciprocal) {
    Row row = rowOf(value);
    if (!row.tensor)
      return reciprocal ? (row.number == 0 ? NAN : 1 / row.number) : -row.number;
    return Row(nn::map(builder, row.tensor, builder.getF32Type(),
                       [&](ImplicitLocOpBuilder &inner, ValueRange x) {
                         nn::Expr number(inner, x[0]);
                         return reciprocal ? select(number == 0, double(NAN), 1 / number) : -number;
                       }));
  }

  Value broadcast(const Row &row) {
    if (!row.tensor)
      return offloader.make<zhigh::StickifiedConstantOfShapeOp>(
          zhigh::buildSizeTensor(builder, shape),
          {builder.getNamedAttr("value", builder.getF32FloatAttr(row.number)),
           zhigh::layoutAttribute(builder, layout)});
    AffineMap last = builder.getMultiDimIdentityMap(shape.size()).getMinorSubMap(1);
    auto all = llvm::to_vector(llvm::seq<unsigned>(shape.size()));
    return offloader.stick(arrange(builder, row.tensor, last, shape, all), layout);
  }

  Value sticksOf(Value value) {
    if (Value known = sticks.lookup(value))
      return known;
    Value result = isRow(value) ? broadcast(rowOf(value)) : offloader.compute(translate(value));
    return sticks[value] = result;
  }

  /// What a step that uses `value` may go on from.
  ScaleShift scaledOf(Value value) {
    return value.hasOneUse() ? translate(value)
                             : ScaleShift{.sticks = sticksOf(value), .isExclusive = false};
  }

  ScaleShift load(OpOperand &operand) {
    Value tensor = arranged(operand, order);
    tensor = view ? view->undo(builder, tensor) : reshaped(builder, tensor, shape);
    if (layout == ZDNN_NHWC)
      tensor = transposed(builder, tensor, kToChannelsLast);
    return offloader.resume(offloader.stick(tensor, layout), isExclusive.lookup(&operand));
  }

  /// Arithmetic with a row, if `step` is that.
  std::optional<ScaleShift> translateAffine(Operation *step) {
    if (!isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp>(step))
      return std::nullopt;
    Value lhs = step->getOperand(0), rhs = step->getOperand(1);
    bool rowIsFirst = isRow(lhs);
    if (rowIsFirst ? isa<arith::DivFOp>(step) : !isRow(rhs))
      return std::nullopt;
    ScaleShift scaled = scaledOf(rowIsFirst ? rhs : lhs);
    Value row = rowIsFirst ? lhs : rhs;
    if (isa<arith::MulFOp, arith::DivFOp>(step))
      return offloader.times(scaled, isa<arith::MulFOp>(step) ? rowOf(row) : inverseOf(row, true));
    if (isa<arith::AddFOp>(step))
      return offloader.plus(scaled, rowOf(row));
    return rowIsFirst ? offloader.plus(offloader.times(scaled, -1), rowOf(row))
                      : offloader.plus(scaled, inverseOf(row, false));
  }

  Value inverseRoot(Value x) {
    return offloader.make<zhigh::InvSqrtOp>(
        sticksOf(x), builder.getNamedAttr("epsilon", builder.getF32FloatAttr(0)));
  }

  Value leakyRelu(const LeakyRelu &leakyRelu) {
    Value x = sticksOf(leakyRelu.x);
    std::optional<double> slope = numberIn(leakyRelu.slope);
    if (isAvailable(OpKind::LeakyRelu, level) && slope >= 0 && slope <= 1)
      return offloader.make<zhigh::LeakyReluOp>(
          x, builder.getNamedAttr("alpha", builder.getF32FloatAttr(*slope)));
    Value positive = offloader.make<zhigh::ReluOp>(x);
    Value negative = offloader.make<zhigh::SubOp>({x, positive});
    negative = isRow(leakyRelu.slope)
                   ? offloader.compute(offloader.times({negative}, rowOf(leakyRelu.slope)))
                   : offloader.make<zhigh::MulOp>({negative, sticksOf(leakyRelu.slope)});
    return offloader.make<zhigh::AddOp>({positive, negative});
  }

  /// The sum `1 + x` drops the low bits of `x`, and all of a small one. What it dropped comes back
  /// through the logarithm's slope.
  Value logOfOnePlus(Value x) {
    Value sum = offloader.compute({.sticks = x, .shift = 1, .isExclusive = false});
    Value kept = offloader.compute({.sticks = sum, .shift = -1, .isExclusive = false});
    Value dropped = offloader.make<zhigh::SubOp>({x, kept});
    return offloader.make<zhigh::AddOp>(
        {offloader.make<zhigh::LogOp>(sum), offloader.make<zhigh::DivOp>({dropped, sum})});
  }

  Value power(Value x, int exponent) {
    if (exponent == 1)
      return x;
    Value root = power(x, exponent / 2), square = offloader.make<zhigh::MulOp>({root, root});
    return exponent % 2 ? offloader.make<zhigh::MulOp>({square, x}) : square;
  }

  ScaleShift translate(Value value) {
    Operation *step = value.getDefiningOp();
    if (!step)
      return load(operandOf(cast<BlockArgument>(value)));
    if (std::optional<ScaleShift> affine = translateAffine(step))
      return *affine;
    Value x = step->getOperand(0), last = step->getOperands().back();
    if (isa<arith::ExtFOp, arith::TruncFOp>(step))
      return scaledOf(x);
    if (isa<arith::NegFOp>(step))
      return offloader.times(scaledOf(x), -1);
    if (isa<math::AbsFOp>(step))
      return {offloader.make<zhigh::MaxOp>(
          {sticksOf(x), offloader.compute({.sticks = sticksOf(x), .scale = -1})})};
    if (isa<math::Log1pOp>(step))
      return {logOfOnePlus(sticksOf(x))};
    if (isa<math::RsqrtOp>(step))
      return {inverseRoot(x)};
    if (auto root = last.getDefiningOp<math::SqrtOp>();
        root && isa<arith::DivFOp>(step) && numberIn(x) == 1)
      return {inverseRoot(root.getOperand())};
    if (std::optional<LeakyRelu> matched = matchLeakyRelu(step))
      return {leakyRelu(*matched)};
    if (std::optional<int> exponent = matchWholePower(step))
      return {.sticks = power(sticksOf(x), *exponent), .isExclusive = false};

    const Counterpart *counterpart = counterpartOf(step);
    if (counterpart->kind == OpKind::Max && (numberIn(x) == 0 || numberIn(last) == 0))
      return {offloader.make<zhigh::ReluOp>(sticksOf(numberIn(x) == 0 ? last : x))};
    auto operands = llvm::map_to_vector(step->getOperands(), [&](Value y) { return sticksOf(y); });
    return {zhigh::build(builder, counterpart->zhigh, operands)->getResult(0)};
  }

  linalg::GenericOp op;
  Level level;
  Offloader &offloader;
  ImplicitLocOpBuilder &builder;
  Shape sizes;
  /// The loops in the order of the result's axes.
  SmallVector<unsigned> order;

  /// Has the operands that the accelerator holds.
  DenseMap<OpOperand *, bool> isExclusive;
  /// The operand that sets the layout, and the views that lead to it if that is held.
  OpOperand *leader = nullptr;
  std::optional<View> view;
  Layout layout = ZDNN_2D;
  Shape shape;
  std::optional<unsigned> lastLoop;
  DenseMap<Value, Value> rows, sticks;
};

/// Whether `op` adds a row to the result of a product, which then takes it as its bias.
bool addsBias(linalg::GenericOp op) {
  if (op.getNumDpsInputs() != 2 || !isa<arith::AddFOp>(op.getBody()->front()))
    return false;
  auto product = View(op.getInputs()[0]).source.getDefiningOp<linalg::GenericOp>();
  return product && nn::matchMultiplyAdd(product) &&
         llvm::count_if(nn::shapeOf(op.getInputs()[1]), [](const Size &n) { return n != 1; }) <= 1;
}

} // namespace

OffloadMatch matchElementwise(linalg::GenericOp op, Level level, nn::ConstantAnalysis &constants) {
  Block *body = op.getBody();
  if (op.getNumDpsInputs() == 0 || op.payloadUsesValueFromOperand(op.getDpsInitOperand(0)) ||
      !llvm::all_of(op.getOperandTypes(), llvm::IsaPred<TensorType>))
    return OffloadMatch::refuse("the accelerator has no such operation");
  int64_t steps = 0;
  for (Operation &step : body->without_terminator()) {
    if (step.getNumRegions() > 0 || step.getNumResults() != 1)
      return OffloadMatch::refuse("the accelerator has no " + step.getName().stripDialect());
    if (!dependsOn(step.getResult(0), body, [](BlockArgument) { return true; }))
      continue;
    if (std::optional<OffloadMatch> refusal = findRefusal(&step, level))
      return *refusal;
    if (!clipsRelu(&step))
      steps += isa<math::Log1pOp>(step) ? 6 : !isa<CastOpInterface, arith::CmpFOp>(step);
  }
  if (steps == 0)
    return {.obstacle = "it only converts between types", .isIncidental = true};
  auto isConstant =
      llvm::map_to_vector(op.getInputs(), [&](Value input) { return constants.isConstant(input); });
  return {[=](Offloader &offloader) -> SmallVector<Value> {
            return {BodyTranslator(op, isConstant, level, offloader).run()};
          },
          (steps - addsBias(op)) *
              passNanoseconds(Work::Elementwise, nn::shapeOf(op.getResult(0)), level)};
}

} // namespace stickle::nnpa
