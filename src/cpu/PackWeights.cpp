// Stores a contraction's constant operand in panels. The op stays a plain generic:
//
//   generic ins(%x, %w : tensor<100x40xf32>)          with (k, n)
//   generic ins(%x, %panels : tensor<3x100x16xf32>)   with (n floordiv 16, k, n mod 16)
//
// Other generics, such as direct products, get their constants transposed so that vectors can be
// loaded from them.
#include "cpu/Contraction.h"
#include "cpu/DirectProduct.h"
#include "cpu/Passes.h"
#include "ir/Constants.h"
#include "ir/Tensors.h"

namespace stickle::cpu {
namespace {

using nn::Shape;

void replaceOperand(linalg::GenericOp op, OpOperand &operand, Value tensor, AffineMap map) {
  tensor.getDefiningOp()->setAttr(nn::kPrecomputeAttr, UnitAttr::get(op.getContext()));
  nn::setOperand(op, operand, tensor, map);
}

/// The right factor as [batch..., depth..., column], in the type that the tile multiplies.
Value gatherRightFactor(ImplicitLocOpBuilder &builder, const Contraction &product,
                        ArrayRef<unsigned> loops) {
  SmallVector<AffineExpr> indices(product.loopSizes.size(), builder.getAffineConstantExpr(0));
  for (auto [axis, loop] : llvm::enumerate(loops))
    indices[loop] = builder.getAffineDimExpr(axis);
  AffineMap read = product.mapOf(product.right).replaceDimsAndSymbols(indices, {}, loops.size(), 0);

  Type type = product.tile.factor;
  auto convert = [&](ImplicitLocOpBuilder &inner, ValueRange elements) {
    Value value = elements[0];
    if (Operation *cast = product.right.value.getDefiningOp()) {
      Operation *copy = inner.clone(*cast);
      copy->setOperand(0, value);
      value = copy->getResult(0);
    }
    return value.getType() == type ? value : arith::TruncIOp::create(inner, type, value);
  };
  return nn::generic(builder, product.right.operand->get(),
                     nn::empty(builder, product.sizesOf(loops), type),
                     {read, builder.getMultiDimIdentityMap(loops.size())}, convert);
}

/// Panels with one axis of depth no longer give each loop's size, so an unread operand does. Adding
/// it moves the others.
void stateDepthSizes(const Contraction &product) {
  linalg::GenericOp op = product.op;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  unsigned position = op.getNumDpsInputs();
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps.insert(maps.begin() + position, AffineMap::getMultiDimMapWithTargets(
                                           op.getNumLoops(), product.depth, op.getContext()));
  op.setIndexingMapsAttr(builder.getAffineMapArrayAttr(maps));
  op.getInputsMutable().append(
      nn::empty(builder, product.sizesOf(product.depth), builder.getI1Type()));
  op.getBody()->insertArgument(position, builder.getI1Type(), op.getLoc());
}

void packPanels(Contraction &product, const Target &target) {
  if (product.fitsSixteenBits() && product.tile.depthPerWord() == 1)
    product.tile = product.tile.narrowedTo(16, target);
  ImplicitLocOpBuilder builder(product.op.getLoc(), product.op);
  SmallVector<unsigned> loops = product.batch;
  loops.append(product.depth);
  loops.push_back(product.column);
  Value weights = gatherRightFactor(builder, product, loops);

  // [batch..., depth..., column] becomes [batch..., panels, depth..., width]. Pairs make the depth
  // one axis of words, and their two parts go last.
  int64_t width = product.tile.width();
  bool pairs = product.tile.depthPerWord() == 2;
  nn::Size columns = product.loopSizes[product.column], depth = product.countOf(product.depth);
  Shape shape = product.sizesOf(product.batch);
  shape.append(pairs ? Shape{depth} : product.sizesOf(product.depth));
  shape.push_back(columns);
  Shape none(shape.size()), fill = none;
  fill.back() = columns.roundUp(width) - columns;
  if (pairs)
    fill[product.batch.size()] = depth.mod(2);
  weights = nn::reshape(builder, weights, shape);
  if (fill != none) {
    Value zero = arith::ConstantOp::create(builder, builder.getZeroAttr(product.tile.factor));
    weights = nn::pad(builder, weights, none, fill, zero);
  }

  shape.pop_back();
  auto order = llvm::to_vector(llvm::seq<int64_t>(shape.size()));
  if (pairs) {
    shape.back() = depth.ceilDiv(2);
    shape.push_back(2);
  }
  order.insert(order.begin() + product.batch.size(), shape.size());
  order.push_back(shape.size() + 1);
  if (pairs)
    order.push_back(shape.size() - 1);
  shape.append({columns.ceilDiv(width), width});
  weights = nn::transpose(builder, nn::reshape(builder, weights, shape), order);
  replaceOperand(product.op, *product.right.operand, weights, product.panelMap());

  // The panels are already converted, so the body at most widens them.
  BlockArgument element = product.op.getMatchingBlockArgument(product.right.operand);
  element.setType(product.tile.factor);
  if (product.right.value != element) {
    builder.setInsertionPointToStart(product.op.getBody());
    Value widened = element;
    if (pairs)
      widened = arith::ExtSIOp::create(builder, product.tile.accumulator, element);
    product.right.value.replaceAllUsesWith(widened);
    product.right.value.getDefiningOp()->erase();
  }
  if (pairs)
    stateDepthSizes(product);
}

bool canPack(const Contraction &product, nn::ConstantAnalysis &constants) {
  Value weights = product.right.operand->get();
  AffineMap map = product.mapOf(product.right);
  linalg::GenericOp op = product.op;
  return constants.isConstant(weights) && nn::product(nn::shapeOf(weights)).constant() &&
         map.isProjectedPermutation(/*allowZeroInResults=*/true) &&
         op.getMatchingBlockArgument(product.right.operand).hasOneUse() &&
         llvm::all_of(product.depth, [&](unsigned loop) { return map.isFunctionOfDim(loop); });
}

/// Transposes an operand so that it is contiguous along `loop`, if it has such an axis.
void moveInnermost(linalg::GenericOp op, OpOperand &input, AffineExpr loop) {
  AffineMap map = op.getMatchingIndexingMap(&input);
  std::optional<unsigned> axis = map.getResultPosition(loop);
  if (!axis || nn::product(ArrayRef<nn::Size>(nn::shapeOf(input.get())).drop_front(*axis + 1)) == 1)
    return;
  auto order = llvm::to_vector(llvm::seq<int64_t>(map.getNumResults()));
  std::rotate(order.begin() + *axis, order.begin() + *axis + 1, order.end());
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  replaceOperand(op, input, nn::transpose(builder, input.get(), order),
                 map.dropResult(*axis).insertResult(loop, map.getNumResults() - 1));
}

/// Vectors will run along the loop in which the main run-time input is contiguous, so the constants
/// follow that.
void alignConstants(linalg::GenericOp op, nn::ConstantAnalysis &constants) {
  AffineMap result = nn::resultMapOf(op);
  AffineExpr lane;
  for (OpOperand *input : op.getDpsInputOperands()) {
    ArrayRef<AffineExpr> indices = op.getMatchingIndexingMap(input).getResults();
    if (indices.empty() || constants.isConstant(input->get()))
      continue;
    auto loop = dyn_cast<AffineDimExpr>(indices.back());
    if (loop &&
        (result.isFunctionOfDim(loop.getPosition()) ? loop == result.getResults().back() : !lane))
      lane = loop;
  }
  for (OpOperand *input : op.getDpsInputOperands())
    if (lane && constants.isConstant(input->get()))
      moveInnermost(op, *input, lane);
}

} // namespace

LogicalResult packWeights(ModuleOp module, const Target &target) {
  nn::ConstantAnalysis constants;
  module.walk([&](linalg::GenericOp op) {
    if (constants.isConstant(op.getResult(0)))
      return;
    std::optional<DirectProduct> direct = DirectProduct::match(op);
    std::optional<Contraction> product = Contraction::match(op, target);
    if (direct && constants.isConstant(direct->right.operand->get()))
      moveInnermost(op, *direct->right.operand, getAffineDimExpr(direct->column, op.getContext()));
    else if (product && !product->isThin() && canPack(*product, constants))
      packPanels(*product, target);
    else if (!product || !product->suitsTile())
      alignConstants(op, constants);
  });
  return success();
}

} // namespace stickle::cpu
