// Reads a linalg.generic as a Contraction.
#include "cpu/select/Selection.h"

namespace stickle::cpu {
namespace {

/// Null if the body's cast is none that Factor::convert makes.
std::optional<Contraction::Factor> readFactor(linalg::GenericOp op, const nn::Factor &factor) {
  Operation *cast = factor.value.getDefiningOp();
  Contraction::Factor read{factor.operand->get(), op.getMatchingIndexingMap(factor.operand),
                           isa_and_present<arith::ExtUIOp, arith::UIToFPOp, arith::FPToUIOp>(cast)};
  bool isSigned = isa_and_present<arith::ExtSIOp, arith::TruncIOp, arith::SIToFPOp, arith::FPToSIOp,
                                  arith::ExtFOp, arith::TruncFOp>(cast) &&
                  !read.element().isInteger(1);
  if (cast && ((!read.isUnsigned && !isSigned) || cast->hasAttr("roundingmode")))
    return std::nullopt;
  return read;
}

} // namespace

std::optional<Contraction> matchSumOfProducts(linalg::GenericOp op, const Remarks &remarks) {
  auto factors = nn::matchMultiplyAdd(op);
  if (!factors)
    return std::nullopt;
  auto left = readFactor(op, (*factors)[0]), right = readFactor(op, (*factors)[1]);
  if (!left || !right)
    return remarks.missed("every tile", "a factor's conversion is not that of a number");
  Contraction product{*left, *right, op.getDpsInits().front(), nn::resultMapOf(op),
                      nn::loopSizesOf(op)};
  if (!product.resultMap.isProjectedPermutation(/*allowZeroInResults=*/true) ||
      !product.indexesEveryLoop())
    return remarks.missed("every tile", "a loop is no axis of the factors or the result");
  SmallVector<unsigned> loops = product.walkedBy(product.resultMap);
  if (loops.empty())
    return remarks.missed("every tile", "the result is one number");
  product.column = loops.back();
  return product;
}

} // namespace stickle::cpu
