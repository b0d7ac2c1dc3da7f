#include "dialect/cpu/Ops.h"

#include "ir/Constants.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "dialect/cpu/Dialect.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dialect/cpu/Attributes.cpp.inc"
#define GET_OP_CLASSES
#include "dialect/cpu/Ops.cpp.inc"

namespace stickle::cpu {
namespace {

bool areKnownToDiffer(const nn::Size &a, const nn::Size &b) {
  return a.constant() && b.constant() && a != b;
}

/// Each loop plays one part, and the operands agree on its size.
LogicalResult verifyLoops(Operation *op, const Contraction &product) {
  SmallVector<unsigned> parts(product.loopSizes.size());
  for (unsigned loop : llvm::concat<const unsigned>(product.batch, product.rows, product.groups,
                                                    ArrayRef(product.column), product.depth)) {
    if (loop >= parts.size() || parts[loop]++ > 0)
      return op->emitOpError("lists loop ") << int32_t(loop) << " twice, or has no such loop";
    if (product.resultMap.isFunctionOfDim(loop) == llvm::is_contained(product.depth, loop))
      return op->emitOpError("must list loop ")
             << loop << " as depth if and only if it sums over it";
  }
  for (auto [loop, size] : llvm::enumerate(product.loopSizes))
    if (parts[loop] == 0 && size != 1)
      return op->emitOpError("leaves out loop ") << loop << ", which may run more than once";
  if (llvm::any_of(product.rows, [&](unsigned loop) { return product.right.uses(loop); }))
    return op->emitOpError("needs a right operand that is the same for all rows");
  return success();
}

template <typename Op> LogicalResult verifyContraction(Op op, ArrayRef<int64_t> rightShape) {
  auto maps = llvm::to_vector(op.getIndexingMaps().template getAsValueRange<AffineMapAttr>());
  ArrayRef<int64_t> shapes[] = {op.getLeft().getType().getShape(), rightShape,
                                op.getType().getShape()};
  if (!llvm::equal(maps, shapes, [&](AffineMap map, ArrayRef<int64_t> shape) {
        return map.getNumResults() == shape.size() && map.getNumSymbols() == 0 &&
               map.getNumDims() == maps[0].getNumDims();
      }))
    return op.emitOpError("needs three maps of the same loops, with an index for each axis");
  if (!llvm::all_of(op->getOperands(), [](Value tensor) {
        Type type = getElementTypeOrSelf(tensor);
        return type.isIndex() ||
               (type.isSignlessIntOrFloat() && type.getIntOrFloatBitWidth() <= 64);
      }))
    return op.emitOpError("needs tensors of numbers, signless and of at most 64 bits");
  Contraction product = op.getContraction();
  if (!product.resultMap.isProjectedPermutation(/*allowZeroInResults=*/true) ||
      !product.indexesEveryLoop())
    return op.emitOpError("needs an axis for each loop, and a result without windows");
  for (auto [map, shape] : llvm::zip_equal(maps, shapes))
    for (auto [index, size] : llvm::zip_equal(map.getResults(), shape))
      if (auto loop = dyn_cast<AffineDimExpr>(index);
          loop && size != ShapedType::kDynamic &&
          areKnownToDiffer(size, product.loopSizes[loop.getPosition()]))
        return op.emitOpError("has operands that disagree on the size of loop ")
               << loop.getPosition();
  return verifyLoops(op, product);
}

LogicalResult verifyNarrowPanels(GemmOp op, const Contraction &product, const nn::Size &panels) {
  MicroKernelAttr kernel = op.getMicrokernel();
  FieldsAttr fields = op.getFieldsAttr();
  Type unit = product.right.element();
  bool isIntegers = kernel.getRight().isInteger(16);
  if (!(kernel.getRight().isF32() || (fields && isIntegers)) || !op.getPatches().empty() ||
      !(fields ? unit.isInteger(32) : unit.isF16() || unit.isBF16()))
    return op.emitOpError("needs panels of ")
           << kernel.getRight() << ", of words with fields, or of 16-bit floats for an f32 tile";
  nn::Size columns = panels * kernel.getColumns(), depth = product.countOf(product.depth);
  if (nn::product(nn::shapeOf(op.getRight())) !=
      columns * depth.ceilDiv(fields ? fields.perWord() : 1))
    return op.emitOpError("has narrow panels of the wrong size");
  for (Value table : {Value(op.getScales()), Value(op.getZeroPoints())})
    if (table && (nn::product(nn::shapeOf(table)) != columns * fields.countBlocks(depth) ||
                  (isIntegers && !getElementTypeOrSelf(table).isInteger())))
      return op.emitOpError("needs a parameter for each block, and integers for an integer tile");
  return success();
}

LogicalResult verifyPanels(GemmOp op, const Contraction &product) {
  MicroKernelAttr kernel = op.getMicrokernel();
  nn::Size panels = product.countOf(product.batch) * product.columns().ceilDiv(kernel.getColumns());
  if (op.getFields() || product.right.element() != kernel.getRight())
    return verifyNarrowPanels(op, product, panels);
  nn::Size bytes =
      panels * product.countOf(product.depth).ceilDiv(kernel.getDepth()) * kernel.getStepBytes();
  if (nn::product(nn::shapeOf(op.getRight())) * nn::storageBytes(kernel.getRight()) != bytes)
    return op.emitOpError("needs ")
           << bytes.estimate() << " bytes of " << kernel.getRight() << " panels";
  ValueRange patches = op.getPatches();
  if (!patches.empty() &&
      (patches.size() != 2 || nn::shapeOf(patches[0]) != nn::Shape{panels + 1} ||
       nn::shapeOf(patches[1]).size() != 2 || nn::sizeOf(patches[1], 1) != 3))
    return op.emitOpError("needs a start for each panel and an end, and patches of three numbers");
  if (!patches.empty() && !kernel.getAccumulator().isInteger(32))
    return op.emitOpError("can add patches only to sums of i32");
  return success();
}

} // namespace

void CpuDialect::initialize() {
  addAttributes<FieldsAttr, MicroKernelAttr>();
  addOperations<DirectOp, GemmOp, WinogradOp>();
}

LogicalResult MicroKernelAttr::verify(function_ref<InFlightDiagnostic()> emitError, StringRef,
                                      Type left, Type right, Type accumulator, int64_t rows,
                                      int64_t columns, int64_t depth, int64_t stepBytes) {
  if (!left.isIntOrFloat() || !right.isIntOrFloat() || !accumulator.isIntOrFloat() ||
      std::min({rows, columns, depth, stepBytes}) < 1)
    return emitError() << "a micro-kernel needs types of numbers, and positive sizes";
  return success();
}

LogicalResult FieldsAttr::verify(function_ref<InFlightDiagnostic()> emitError, int64_t bits,
                                 int64_t, int64_t block, Type real) {
  if ((bits != 2 && bits != 4 && bits != 8) || block < 0 || block % (32 / bits) != 0 ||
      !real.isFloat())
    return emitError() << "fields need 2, 4 or 8 bits, blocks of whole words, and a type of floats";
  return success();
}

LogicalResult GemmOp::verify() {
  if (getFields() ? !getScales() || !getPackedFrom() : getScales() || getZeroPoints())
    return emitOpError("needs packed weights, fields and scales together");
  if (getPackedFrom() && llvm::any_of(*getPackedFrom(), [](int64_t size) { return size < 0; }))
    return emitOpError("needs fixed sizes in packed_from");
  if (failed(verifyContraction(*this, getPackedFrom().value_or(getRight().getType().getShape()))))
    return failure();
  Contraction product = getContraction();
  if (product.left.uses(product.column))
    return emitOpError("needs a left operand that is the same for all columns");
  if (product.accumulator() != getMicrokernel().getAccumulator())
    return emitOpError("has a micro-kernel that sums in ") << getMicrokernel().getAccumulator();
  if (getPackedFrom())
    return verifyPanels(*this, product);
  if (!getPatches().empty())
    return emitOpError("needs packed weights for patches");
  return success();
}

LogicalResult DirectOp::verify() {
  if (failed(verifyContraction(*this, getRight().getType().getShape())))
    return failure();
  if (getRows().empty() || (getSlides() && getDepth().empty()))
    return emitOpError("needs rows, and depth if it slides");
  return success();
}

LogicalResult WinogradOp::verify() {
  using namespace winograd;
  nn::Shape input = nn::shapeOf(getInput()), result = nn::shapeOf(getInit());
  nn::Shape filters = nn::shapeOf(getFilters());
  int64_t dilation = getDilation();
  auto padded = [&](unsigned axis) {
    return result[axis].roundUp(kResultSide * dilation) + (kFilterSide - 1) * dilation;
  };
  if (areKnownToDiffer(input[0], result[0]) || areKnownToDiffer(input[1], padded(1)) ||
      areKnownToDiffer(input[2], padded(2)))
    return emitOpError("needs the result's images as its input, padded to whole tiles");
  nn::Size columns = result[3].roundUp(getMicrokernel().getColumns());
  if (!getMicrokernel().getAccumulator().isF32() || !columns.constant() || filters[1] != kPoints ||
      filters[0] * filters[2] != input[3] * columns ||
      filters[2].mod(input[3] * getMicrokernel().getColumns()) != 0)
    return emitOpError("needs 36 points of filters, in whole panels of an f32 micro-kernel");
  return success();
}

} // namespace stickle::cpu
