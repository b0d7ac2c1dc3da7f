#include "simplify/recurrent/StepFormula.h"

#include "dialect/nn/Ops.h"
#include "ir/Elements.h"
#include "ir/Generics.h"
#include "ir/Tensors.h"
#include "ir/Views.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

namespace stickle::simplify {
namespace {

using nn::Shape;
using nn::Size;

/// A masked LSTM stays far below both. Past them, reading a body could take exponential time.
constexpr int kMaxEffort = 2000;
constexpr size_t kMaxTerms = 32;

/// Adding a number this large and taking it away again rounds, which a polynomial would not.
constexpr double kRoundingConstant = 1024;

struct Unreadable {};

void expect(bool holds) {
  if (!holds)
    throw Unreadable();
}

/// The number in a constant scalar, or in every element of a tensor.
std::optional<double> constantIn(Value value) {
  while (isa_and_nonnull<nn::ReshapeOp, linalg::FillOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  if (APFloat real(0.0); matchPattern(value, m_ConstantFloat(&real)))
    return real.isFinite() ? std::optional(real.convertToDouble()) : std::nullopt;
  if (APInt truth; matchPattern(value, m_ConstantInt(&truth)) && truth.getBitWidth() == 1)
    return truth.getZExtValue();
  return std::nullopt;
}

/// Like nn::reshapeIndices. Where the shapes differ in one size only, that size must be the same.
std::optional<Shape> indicesUnder(const Shape &indices, const Shape &from, const Shape &to) {
  if (nn::product(from) == nn::product(to))
    return nn::reshapeIndices(indices, from, to);
  auto differs = [](auto sizes) { return std::get<0>(sizes) != std::get<1>(sizes); };
  if (from.size() == to.size() && llvm::count_if(llvm::zip(from, to), differs) == 1)
    return indices;
  return std::nullopt;
}

/// The position in each loop of `op` that gives the element at `indices`, and `summed` in the rest.
Shape loopsAt(linalg::GenericOp op, const Shape &indices, const Size &summed = 0) {
  AffineMap result = nn::resultMapOf(op);
  expect(op.getNumResults() == 1 && result.isProjectedPermutation(/*allowZeroInResults=*/true));
  Shape loops(op.getNumLoops(), summed);
  for (auto [expression, index] : llvm::zip_equal(result.getResults(), indices))
    if (auto loop = dyn_cast<AffineDimExpr>(expression))
      loops[loop.getPosition()] = index;
  return loops;
}

Shape indicesOf(linalg::GenericOp op, OpOperand *operand, const Shape &loops) {
  return nn::evaluate(op.getMatchingIndexingMap(operand), loops);
}

} // namespace

Formula::Formula(double constant) {
  if (constant != 0)
    terms[{}] = constant;
}

Formula Formula::ofAtom(unsigned atom) {
  Formula formula;
  formula.terms[{atom}] = 1;
  return formula;
}

Formula operator+(Formula lhs, const Formula &rhs) {
  for (const auto &[product, coefficient] : rhs.terms) {
    lhs.terms[product] += coefficient;
    if (lhs.terms[product] == 0)
      lhs.terms.erase(product);
  }
  return lhs;
}

Formula operator*(const Formula &lhs, const Formula &rhs) {
  Formula all;
  for (const auto &[left, first] : lhs.terms)
    for (const auto &[right, second] : rhs.terms) {
      Formula::Product product;
      std::ranges::merge(left, right, std::back_inserter(product));
      all.terms[product] += first * second;
    }
  return Formula() + all;
}

Shape shapeInLoop(scf::ForOp loop, Value tensor) {
  auto resolve = [&](Value sized, unsigned axis) {
    auto carried = dyn_cast<BlockArgument>(sized);
    bool isCarried = carried && carried.getOwner() == loop.getBody();
    return nn::sizeOf(isCarried ? loop.getTiedLoopInit(carried)->get() : sized, axis);
  };
  return llvm::map_to_vector<4>(
      nn::shapeOf(tensor), [&](const Size &size) { return size.substituteDimensions(resolve); });
}

bool isKnownBefore(scf::ForOp loop, const Size &size) {
  bool isKnown = true;
  auto note = [&](Value value, auto...) {
    isKnown &= loop.isDefinedOutsideOfLoop(value);
    return Size(1);
  };
  size.substitute(note);
  size.substituteDimensions(note);
  return isKnown;
}

Value skipReshapes(Value tensor) {
  while (auto reshape = tensor.getDefiningOp<nn::ReshapeOp>())
    tensor = reshape.getSource();
  return tensor;
}

StepReader::StepReader(scf::ForOp loop, const Size &batch, const Size &hidden) : loop(loop) {
  auto addSymbol = [&] {
    return symbols.addArgument(IndexType::get(loop.getContext()), loop.getLoc());
  };
  step = {loop.getInductionVar(), Size::max(Size::of(loop.getUpperBound()), 0)};
  row = {addSymbol(), batch};
  unit = {addSymbol(), hidden};
  addSymbol();
}

std::optional<Formula> StepReader::read(Value tensor, bool isUnmasked) try {
  assumesUnmasked = isUnmasked;
  effort = 0;
  tensor = skipReshapes(tensor);
  Shape shape = shapeInLoop(loop, tensor);
  expect(nn::product(shape) == row.size * unit.size);
  return elementOf(tensor,
                   nn::reshapeIndices({row.index(), unit.index()}, {row.size, unit.size}, shape));
} catch (const Unreadable &) {
  return std::nullopt;
}

std::optional<Read> StepReader::stateAt(BlockArgument state, const Axis &column) const {
  std::optional<Shape> indices = indicesUnder({row.index(), column.index()},
                                              {row.size, column.size}, shapeInLoop(loop, state));
  return indices ? std::optional(Read{state, *indices}) : std::nullopt;
}

Formula StepReader::formulaOf(const Atom &atom) {
  size_t position = llvm::find(atoms, atom) - atoms.begin();
  if (position == atoms.size())
    atoms.push_back(atom);
  return Formula::ofAtom(position);
}

void StepReader::spendEffort() { expect(++effort <= kMaxEffort); }

/// Follows an element back through the ops of the body that only move it.
Read StepReader::locate(Value tensor, Shape indices) {
  while (true) {
    spendEffort();
    Shape shape = shapeInLoop(loop, tensor);
    for (auto [index, size] : llvm::zip_equal(indices, shape))
      index = size == 1 ? 0 : index;
    Operation *op = tensor.getDefiningOp();
    if (!op || loop.isDefinedOutsideOfLoop(tensor))
      return {tensor, indices};

    if (auto reshape = dyn_cast<nn::ReshapeOp>(op)) {
      std::optional<Shape> under =
          indicesUnder(indices, shape, shapeInLoop(loop, reshape.getSource()));
      expect(under.has_value());
      indices = *under;
    } else if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op)) {
      expect(slice.getSourceType().getRank() == std::ssize(indices));
      indices = nn::sliceIndices(slice, indices);
    } else if (auto copy = dyn_cast<linalg::GenericOp>(op); copy && nn::isCopy(copy)) {
      indices = indicesOf(copy, copy.getDpsInputOperand(0), loopsAt(copy, indices));
    } else {
      return {tensor, indices};
    }
    locations.insert(op->getLoc());
    tensor = op->getOperand(0);
    expect(isa<RankedTensorType>(tensor.getType()));
  }
}

Formula StepReader::elementOf(Value tensor, const Shape &indices) {
  Type element = getElementTypeOrSelf(tensor);
  expect(element.isF32() || element.isInteger(1));
  if (std::optional<double> number = constantIn(tensor))
    return *number;
  expect(isa<RankedTensorType>(tensor.getType()));
  Read read = locate(tensor, indices);
  if (std::optional<double> number = constantIn(read.tensor))
    return *number;

  if (Operation *op = read.tensor.getDefiningOp(); op && loop->isProperAncestor(op)) {
    auto generic = dyn_cast<linalg::GenericOp>(op);
    expect(bool(generic));
    locations.insert(op->getLoc());
    if (generic.getNumReductionLoops() > 0)
      return contractionOf(generic, read.indices);
    return scalarOf(generic.getBody()->getTerminator()->getOperand(0), generic,
                    loopsAt(generic, read.indices));
  }
  if (element.isF32())
    return formulaOf({Atom::Element, {read}});
  expect(mask ? *mask == read : canGather(read, {step, row}));
  mask = read;
  return assumesUnmasked;
}

Formula StepReader::contractionOf(linalg::GenericOp op, const Shape &indices) {
  std::optional<std::array<nn::Factor, 2>> factors = nn::matchMultiplyAdd(op);
  expect(factors && op.getNumReductionLoops() == 1);
  SmallVector<unsigned> summed;
  op.getReductionDims(summed);
  Atom atom{.kind = Atom::Contraction, .depth = nn::loopSizesOf(op)[summed.front()]};
  expect(isKnownBefore(loop, atom.depth));
  Shape loops = loopsAt(op, indices, term(atom.depth).index());
  for (const nn::Factor &factor : *factors) {
    expect(isa<BlockArgument>(factor.value));
    atom.reads.push_back(locate(factor.operand->get(), indicesOf(op, factor.operand, loops)));
  }
  return formulaOf(atom) + elementOf(op.getOutputs()[0], indices);
}

Formula StepReader::scalarOf(Value scalar, linalg::GenericOp op, const Shape &loops) {
  spendEffort();
  expect(scalar.getType().isF32() || scalar.getType().isInteger(1));
  if (std::optional<double> number = constantIn(scalar))
    return *number;
  expect(scalar.getParentBlock() == op.getBody());
  if (auto element = dyn_cast<BlockArgument>(scalar)) {
    OpOperand *operand = op.getMatchingOpOperand(element);
    return elementOf(operand->get(), indicesOf(op, operand, loops));
  }

  Operation *step = scalar.getDefiningOp();
  auto operand = [&](unsigned position) {
    Formula formula = scalarOf(step->getOperand(position), op, loops);
    auto isLong = [](const auto &term) { return term.first.size() > kMaxTerms; };
    expect(formula.terms.size() <= kMaxTerms && llvm::none_of(formula.terms, isLong));
    auto constant = formula.terms.find({});
    expect(constant == formula.terms.end() || std::abs(constant->second) < kRoundingConstant);
    return formula;
  };
  if (isa<arith::AddFOp>(step))
    return operand(0) + operand(1);
  if (isa<arith::SubFOp>(step))
    return operand(0) - operand(1);
  if (isa<arith::MulFOp>(step))
    return operand(0) * operand(1);
  if (isa<arith::NegFOp>(step))
    return operand(0) * -1;
  if (isa<nn::SigmoidOp, math::TanhOp>(step))
    return formulaOf(
        {.kind = isa<math::TanhOp>(step) ? Atom::Tanh : Atom::Sigmoid, .argument = operand(0)});
  // Every truth value is 0 or 1, since the mask's is assumed.
  if (isa<arith::XOrIOp>(step))
    return operand(0) != operand(1);
  if (isa<arith::SelectOp>(step))
    return operand(operand(0) == 1 ? 1 : 2);
  expect(isa<arith::UIToFPOp>(step));
  return operand(0);
}

/// The part of a tensor that a Read covers, and the map from its axes to that part's.
struct StepReader::Slice {
  Shape offsets, sizes, strides;
  SmallVector<AffineExpr> subscripts;
};

std::optional<StepReader::Slice> StepReader::sliceFor(const Read &read, ArrayRef<Axis> axes) const {
  if (!loop.isDefinedOutsideOfLoop(read.tensor))
    return std::nullopt;
  Slice slice;
  for (auto [index, extent] : llvm::zip_equal(read.indices, nn::shapeOf(read.tensor))) {
    Size offset = index, size = 1, stride = 1;
    AffineExpr subscript = getAffineConstantExpr(0, loop.getContext());
    const Axis *axis =
        llvm::find_if(axes, [&](auto &each) { return index.dependsOn(each.symbol); });
    if (axis != axes.end()) {
      std::optional<Size> along = index.strideAlong(axis->symbol);
      subscript = getAffineDimExpr(axis - axes.begin(), loop.getContext());
      if (!along || !along->constant() || llvm::is_contained(slice.subscripts, subscript))
        return std::nullopt;
      offset = index - *along * Size::symbol(axis->symbol);
      size = axis->size;
      stride = *along;
    }
    auto isLeft = [&](Value symbol) { return offset.dependsOn(symbol); };
    if (llvm::any_of(symbols.getArguments(), isLeft) || !isKnownBefore(loop, offset))
      return std::nullopt;
    // A loop that is sure to leave the tensor must fail as it would have.
    for (const Size &end : {offset, offset + (size - 1) * stride})
      if (end.constant().value_or(0) < 0 || (extent - end).constant().value_or(1) <= 0)
        return std::nullopt;
    slice.offsets.push_back(offset);
    slice.sizes.push_back(size);
    slice.strides.push_back(stride);
    slice.subscripts.push_back(subscript);
  }
  return slice;
}

bool StepReader::canGather(const Read &read, ArrayRef<Axis> axes) const {
  return sliceFor(read, axes).has_value();
}

Value StepReader::gather(ImplicitLocOpBuilder &builder, const Read &read,
                         ArrayRef<Axis> axes) const {
  Slice slice = *sliceFor(read, axes);
  Shape sizes = llvm::map_to_vector<4>(axes, [](const Axis &axis) { return axis.size; });
  return nn::arrange(builder,
                     nn::slice(builder, read.tensor, slice.offsets, slice.sizes, slice.strides),
                     AffineMap::get(axes.size(), 0, slice.subscripts, builder.getContext()), sizes,
                     llvm::to_vector(llvm::seq<unsigned>(axes.size())));
}

} // namespace stickle::simplify
