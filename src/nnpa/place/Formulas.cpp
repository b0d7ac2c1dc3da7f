#include "nnpa/place/Formulas.h"

#include "ir/Accelerator.h"
#include "ir/State.h"
#include "ir/TripCount.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/FormatVariadic.h"

namespace stickle::nnpa {
namespace {

nn::InputAxis axisOf(Value input, unsigned axis) {
  return {cast<BlockArgument>(input).getArgNumber(), axis};
}

/// What a tensor that comes out of a branch or around a `while` is on one path there; else null.
Value likelySourceOf(Value tensor) {
  auto argument = dyn_cast<BlockArgument>(tensor);
  Operation *op = argument ? argument.getOwner()->getParentOp() : tensor.getDefiningOp();
  unsigned position = argument ? argument.getArgNumber() : cast<OpResult>(tensor).getResultNumber();
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return branch.thenYield().getOperand(position);
  auto loop = dyn_cast<scf::WhileOp>(op);
  if (!loop)
    return nullptr;
  bool isBefore = argument && argument.getOwner() == loop.getBeforeBody();
  return isBefore ? loop.getInits()[position] : loop.getConditionOp().getArgs()[position];
}

} // namespace

void Formula::add(const Formula &other) {
  for (const auto &[factors, nanoseconds] : other.terms)
    terms[factors] += nanoseconds;
}

double Formula::evaluate(ArrayRef<double> factors) const {
  double sum = 0;
  for (const auto &[numbers, nanoseconds] : terms) {
    double term = nanoseconds;
    for (unsigned number : numbers)
      term *= factors[number];
    sum += term;
  }
  return sum;
}

Formulas::Formulas(func::FuncOp main) : main(main), inputs(nn::signatureOf(main).inputs) {
  for (const nn::State &state : nn::statesOf(main))
    inputs.push_back(state.port);
  // What `stickle-opt` reads may have no signature.
  inputs.resize(main.getNumArguments());
}

Size Formulas::resolve(const Size &size) {
  Size dimensions = size.substitute([&](Value symbol) -> Size {
    // The one size that a `while` gives is the number of its trips.
    auto loop = symbol.getDefiningOp<scf::WhileOp>();
    return loop ? resolve(nn::estimateTrips(loop)) : Size::kAssumed;
  });
  return dimensions.substituteDimensions(
      [&](Value tensor, unsigned axis) { return resolveDimension(tensor, axis); });
}

Size Formulas::resolveDimension(Value tensor, unsigned axis) {
  if (isa<BlockArgument>(tensor) && tensor.getParentBlock() == &main.front()) {
    variables.insert(axisOf(tensor, axis));
    return nn::sizeOf(tensor, axis);
  }
  if (auto known = resolved.find({tensor, axis}); known != resolved.end())
    return known->second;
  Value source = likelySourceOf(tensor);
  Size likely = source ? nn::sizeOf(source, axis) : Size::kAssumed;
  // A size that starts out fixed and is dynamic all the same must change on the way.
  likely = likely.constant() ? Size::kAssumed : resolve(likely);
  return resolved[{tensor, axis}] = likely;
}

Formula Formulas::convert(const Cost &cost) {
  auto lookUp = [&](const Size &given) {
    if (auto known =
            std::ranges::find(seen, given, [](auto &entry) -> auto & { return entry.first; });
        known != seen.end())
      return known->second;
    Size factor = resolve(given);
    if (std::optional<int64_t> fixed = factor.constant())
      return seen.emplace_back(given, std::max<double>(*fixed, 0)).second;
    unsigned number = llvm::find(factors, factor) - factors.begin();
    if (number == factors.size())
      factors.push_back(factor);
    return seen.emplace_back(given, number).second;
  };

  Formula formula;
  for (const Cost::Term &term : cost.terms) {
    SmallVector<unsigned, 4> numbers;
    double nanoseconds = term.nanoseconds;
    for (const Size &factor : term.factors) {
      std::variant<unsigned, double> found = lookUp(factor);
      if (std::holds_alternative<double>(found))
        nanoseconds *= std::get<double>(found);
      else
        numbers.push_back(std::get<unsigned>(found));
    }
    llvm::sort(numbers);
    if (nanoseconds != 0)
      formula.terms[numbers] += nanoseconds;
  }
  return formula;
}

std::vector<double> Formulas::evaluateFactors(const CallSizes &sizes) const {
  std::vector<double> values;
  for (const Size &factor : factors) {
    Size value = factor.substituteDimensions([&](Value input, unsigned axis) -> Size {
      auto given = sizes.find(axisOf(input, axis));
      return given == sizes.end() ? Size::kAssumed : given->second;
    });
    values.push_back(std::max<double>(value.estimate(), 0));
  }
  return values;
}

std::map<std::string, SmallVector<nn::InputAxis>> Formulas::findVariables() const {
  std::map<std::string, SmallVector<nn::InputAxis>> byName;
  for (auto [position, axis] : variables) {
    const nn::Port &input = inputs[position];
    const auto *name =
        axis < input.shape.size() ? std::get_if<std::string>(&input.shape[axis]) : nullptr;
    byName[name && !name->empty() ? *name : llvm::formatv("{0}[{1}]", input.name, axis).str()]
        .emplace_back(position, axis);
  }
  return byName;
}

CallSizes Formulas::sizesOf(const InputShapes &call) const {
  std::vector<nn::State> states = nn::statesOf(main);
  size_t fedCount = inputs.size() - states.size();
  CallSizes sizes;
  for (nn::InputAxis variable : variables) {
    // The call is the first of its session.
    nn::StartSize source = variable.first < fedCount
                               ? variable
                               : states[variable.first - fedCount].startShape[variable.second];
    const auto *fed = std::get_if<nn::InputAxis>(&source);
    if (!fed)
      sizes[variable] = std::get<int64_t>(source);
    else if (auto shape = call.find(inputs[fed->first].name);
             shape != call.end() && fed->second < shape->second.size())
      sizes[variable] = shape->second[fed->second];
  }
  return sizes;
}

func::FuncOp Formulas::buildChooser(ArrayRef<Formula> choices) const {
  ImplicitLocOpBuilder builder(UnknownLoc::get(main->getContext()), main->getContext());
  Type real = builder.getF64Type(), integer = builder.getI64Type();
  auto chooser = func::FuncOp::create(
      builder, nn::kChooserName,
      builder.getFunctionType(SmallVector<Type>(variables.size(), builder.getIndexType()),
                              integer));
  chooser.setPrivate();
  builder.setInsertionPointToStart(chooser.addEntryBlock());
  std::map<nn::InputAxis, Size> arguments;
  for (auto [number, variable] : llvm::enumerate(variables)) {
    chooser.setArgAttr(number, nn::kInputAxisAttr,
                       builder.getDenseI64ArrayAttr({variable.first, variable.second}));
    arguments[variable] = Size::symbol(chooser.getArgument(number));
  }

  std::vector<Value> values(factors.size());
  auto valueOf = [&](unsigned number) {
    if (!values[number]) {
      Size factor = factors[number].substituteDimensions(
          [&](Value input, unsigned axis) { return arguments.at(axisOf(input, axis)); });
      values[number] = arith::SIToFPOp::create(
          builder, real,
          arith::IndexCastOp::create(builder, integer, Size::max(factor, 0).build(builder)));
    }
    return values[number];
  };
  auto constant = [&](TypedAttr number) -> Value {
    return arith::ConstantOp::create(builder, number);
  };
  Value least, chosen;
  for (auto [position, choice] : llvm::enumerate(choices)) {
    Value sum = constant(builder.getF64FloatAttr(0));
    for (const auto &[numbers, nanoseconds] : choice.terms) {
      Value term = constant(builder.getF64FloatAttr(nanoseconds));
      for (unsigned number : numbers)
        term = arith::MulFOp::create(builder, term, valueOf(number));
      sum = arith::AddFOp::create(builder, sum, term);
    }
    Value own = constant(builder.getI64IntegerAttr(position));
    Value wins =
        least ? arith::CmpFOp::create(builder, arith::CmpFPredicate::OLT, sum, least) : Value();
    chosen = wins ? arith::SelectOp::create(builder, wins, own, chosen) : own;
    least = wins ? arith::SelectOp::create(builder, wins, sum, least) : sum;
  }
  func::ReturnOp::create(builder, chosen);
  return chooser;
}

} // namespace stickle::nnpa
