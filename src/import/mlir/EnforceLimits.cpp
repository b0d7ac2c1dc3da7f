// A short text can stand for a great deal: an alias may be used twice in the next, and a type may
// have any size. MLIR and the later steps follow such things by recursion, or spell them out.
#include "import/mlir/Steps.h"

#include "import/Limits.h"

#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/IR/IntegerSet.h"

namespace stickle::mlir_input {
namespace {

/// A location holds a whole stack of calls.
constexpr unsigned kMaxAttributeDepth = 1000;
constexpr uint64_t kMaxAttributeParts = 1'000'000, kMaxAffineParts = 1000;
constexpr unsigned kMaxIntegerBits = 128;

/// Of the expression as it is computed, where `x mod n` is `x - x floordiv n * n`.
uint64_t countParts(AffineExpr expression, unsigned depth = 0) {
  auto binary = dyn_cast<AffineBinaryOpExpr>(expression);
  if (!binary || depth > kMaxAffineParts)
    return 1;
  uint64_t parts =
      1 + countParts(binary.getLHS(), depth + 1) + countParts(binary.getRHS(), depth + 1);
  return std::min(binary.getKind() == AffineExprKind::Mod ? 2 * parts : parts, kMaxAffineParts + 1);
}

class Inspector {
public:
  void inspect(Operation *op, unsigned depth) {
    // A message cannot be placed at a location that is itself too deep.
    measure(Attribute(op->getLoc()));
    loc = op->getLoc();
    if (depth > kMaxNesting)
      refuse(loc, "regions nest more than {0} deep", kMaxNesting);
    inspectView(op);
    measure(Attribute(op->getAttrDictionary()));
    for (Type type : op->getResultTypes())
      measure(type);
    for (Region &region : op->getRegions())
      for (Block &block : region)
        inspect(block, depth + 1);
  }

private:
  struct Extent {
    unsigned depth = 0;
    uint64_t parts = 1;
  };

  void inspect(Block &block, unsigned depth) {
    for (BlockArgument argument : block.getArguments()) {
      measure(argument.getType());
      measure(Attribute(argument.getLoc()));
    }
    for (Operation &op : block)
      inspect(&op, depth);
  }

  void inspectView(Operation *op) {
    if (op->getNumOperands() == 0 || op->getNumResults() == 0 ||
        !isa<BaseMemRefType>(op->getResultTypes().front()))
      return;
    unsigned depth = viewDepths.lookup(op->getOperand(0)) + 1;
    if (depth > kMaxNesting)
      refuse(loc, "views of a memref nest more than {0} deep", kMaxNesting);
    viewDepths[op->getResult(0)] = depth;
  }

  void check(Type type) {
    if (auto integer = dyn_cast<IntegerType>(type); integer && integer.getWidth() > kMaxIntegerBits)
      refuse(loc, "type {0} is not supported", type);
    // A padding has two sizes for each axis.
    if (auto shape = dyn_cast<tosa::shapeType>(type); shape && shape.getRank() > 2 * kMaxRank)
      refuse(loc, "a shape has {0} sizes, and the limit is {1}", shape.getRank(), 2 * kMaxRank);
    auto atLeastOne = [](int64_t size) { return nn::Size(std::max<int64_t>(size, 1)); };
    if (auto shaped = dyn_cast<ShapedType>(type); shaped && shaped.hasRank())
      expectPossibleShape(llvm::map_to_vector(shaped.getShape(), atLeastOne), loc);
  }

  void check(Attribute attribute) {
    ArrayRef<AffineExpr> expressions;
    if (auto map = dyn_cast<AffineMapAttr>(attribute))
      expressions = map.getValue().getResults();
    else if (auto set = dyn_cast<IntegerSetAttr>(attribute))
      expressions = set.getValue().getConstraints();
    for (AffineExpr expression : expressions)
      if (countParts(expression) > kMaxAffineParts)
        refuse(loc, "an affine expression has more than {0} parts", kMaxAffineParts);
  }

  /// Checks a type or an attribute that lies within `depth` others, and all that it holds.
  template <typename Whole> Extent measure(Whole whole, unsigned depth = 0) {
    auto known = extents.find(whole.getAsOpaquePointer());
    if (depth + (known == extents.end() ? 0 : known->second.depth) > kMaxAttributeDepth)
      refuse(loc, "a type, attribute or location nests more than {0} deep", kMaxAttributeDepth);
    if (known != extents.end())
      return known->second;
    check(whole);

    SmallVector<Attribute> attributes;
    SmallVector<Type> types;
    whole.walkImmediateSubElements([&](Attribute part) { attributes.push_back(part); },
                                   [&](Type part) { types.push_back(part); });
    Extent extent;
    auto include = [&](auto part) {
      Extent own = measure(part, depth + 1);
      extent = {std::max(extent.depth, own.depth + 1), extent.parts + own.parts};
    };
    llvm::for_each(attributes, include);
    llvm::for_each(types, include);
    // Locations share their callers, and are never spelled out.
    if constexpr (std::is_same_v<Whole, Attribute>)
      extent.parts = isa<LocationAttr>(whole) ? 1 : extent.parts;
    if (extent.parts > kMaxAttributeParts)
      refuse(loc, "a type or attribute has more than {0} parts", kMaxAttributeParts);
    return extents[whole.getAsOpaquePointer()] = extent;
  }

  LocationAttr loc;
  DenseMap<const void *, Extent> extents;
  DenseMap<Value, unsigned> viewDepths;
};

} // namespace

void enforceLimits(Operation *op) { Inspector().inspect(op, 0); }

} // namespace stickle::mlir_input
