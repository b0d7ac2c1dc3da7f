#include "dialect/zhigh/Ops.h"

#include "dialect/zhigh/Shapes.h"
#include "lib/nnpa/DLFloat16.h"
#include "size/SizeInterface.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

namespace stickle::zhigh {
namespace {

bool hasLayoutAmong(Type type, std::initializer_list<StringRef> names) {
  LayoutAttr layout = layoutOf(type);
  if (!layout)
    return isa<UnrankedTensorType>(type);
  auto tensor = cast<RankedTensorType>(type);
  return llvm::is_contained(names, nnpa::nameOf(layout.getDataLayout())) &&
         nnpa::admitsRank(layout.getDataLayout(), tensor.getRank()) &&
         nnpa::holdsBytes(layout.getQuantizedType()) == tensor.getElementType().isInteger(8);
}

struct Sizes : nn::SizeInterface {
  using SizeInterface::SizeInterface;
  std::optional<nn::Size> sizeOf(OpResult result, unsigned axis) const override {
    return hasKnownRanks(result.getOwner()) ? inferSize(result, axis) : std::nullopt;
  }
};

} // namespace
} // namespace stickle::zhigh

#include "dialect/zhigh/Dialect.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dialect/zhigh/Attributes.cpp.inc"
#define GET_OP_CLASSES
#include "dialect/zhigh/Ops.cpp.inc"

namespace stickle::zhigh {

void ZHighDialect::initialize() {
  addAttributes<LayoutAttr>();
  addInterfaces<Sizes, Inliner>();
  addOperations<
#define GET_OP_LIST
#include "dialect/zhigh/Ops.cpp.inc"
      >();
}

Attribute LayoutAttr::parse(AsmParser &parser, Type) {
  SMLoc place = parser.getCurrentLocation();
  DictionaryAttr fields;
  if (parser.parseLess() || parser.parseAttribute(fields) || parser.parseGreater())
    return {};
  std::optional<nnpa::Layout> layout;
  std::optional<nnpa::Quantization> quantization = nnpa::Quantization::Undefined;
  for (NamedAttribute field : fields) {
    auto word = dyn_cast<StringAttr>(field.getValue());
    if (word && field.getName() == "dataLayout") {
      layout = nnpa::parseLayout(word);
      if (layout)
        continue;
    } else if (word && field.getName() == "quantizedType") {
      quantization = nnpa::parseQuantization(word);
      if (quantization)
        continue;
    }
    parser.emitError(place) << "unknown " << field.getName().strref() << " " << field.getValue();
    return {};
  }
  if (!layout) {
    parser.emitError(place) << "a layout needs a dataLayout";
    return {};
  }
  return get(parser.getContext(), *layout, *quantization);
}

void LayoutAttr::print(AsmPrinter &printer) const {
  printer << "<{dataLayout = \"" << nnpa::nameOf(getDataLayout()) << '"';
  if (getQuantizedType() != nnpa::Quantization::Undefined)
    printer << ", quantizedType = \"" << nnpa::nameOf(getQuantizedType()) << '"';
  printer << "}>";
}

LayoutAttr layoutOf(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? dyn_cast_or_null<LayoutAttr>(tensor.getEncoding()) : nullptr;
}

Value absent(ImplicitLocOpBuilder &builder) {
  return ub::PoisonOp::create(builder, builder.getNoneType());
}

Operation *build(ImplicitLocOpBuilder &builder, StringRef name, ValueRange operands,
                 ArrayRef<NamedAttribute> attributes) {
  OperationState state(builder.getLoc(), name, operands, {}, attributes);
  unsigned results = state.name.hasTrait<OpTrait::OneResult>()           ? 1
                     : state.name.hasTrait<OpTrait::NResults<2>::Impl>() ? 2
                                                                         : 3;
  state.types.assign(results, UnrankedTensorType::get(builder.getF32Type()));
  Operation *op = Operation::create(state);
  for (OpResult result : op->getResults())
    result.setType(inferType(result));
  return builder.insert(op);
}

bool isClippingValue(double bound) {
  return bound >= nnpa::kDLFloat16MinPositive && bound <= nnpa::kDLFloat16Max;
}

std::optional<nnpa::Layout> layoutAfter(ReshapeOp op) {
  nnpa::Layout layout =
      op.getLayout() ? *nnpa::parseLayout(*op.getLayout()) : layoutOf(op.getSource());
  bool fits = nnpa::admitsRank(layout, op.getShape().getType().getDimSize(0));
  return fits ? std::optional(layout) : std::nullopt;
}

NamedAttribute layoutAttribute(Builder &builder, nnpa::Layout layout) {
  return builder.getNamedAttr("layout", builder.getStringAttr(nnpa::nameOf(layout)));
}

NamedAttribute flagAttribute(Builder &builder, StringRef name, bool value) {
  Type type = builder.getIntegerType(64, /*isSigned=*/true);
  return builder.getNamedAttr(name, builder.getIntegerAttr(type, value ? -1 : 0));
}

} // namespace stickle::zhigh
