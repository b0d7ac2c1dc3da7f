#include "dialect/zhigh/Shapes.h"

#include "dialect/zhigh/Ops.h"

#include "mlir/IR/Matchers.h"

#include <variant>

namespace stickle::zhigh {
namespace {

using nn::Shape;
using nn::Size;
using nn::sizeOf;
using nnpa::AnyOf, nnpa::InFamily, nnpa::Layout;
using enum nnpa::OpFamily;

struct Axis {
  Value tensor;
  int64_t number;
  Size size() const { return sizeOf(tensor, number); }
};

/// A result's size is unknown, that of an operand's axis, or another.
using SizeRule = std::variant<std::monostate, Axis, Size>;

/// The two operands of a product, read through their transposes.
struct Product {
  explicit Product(QuantizedMatMulOp op) : x(op.getX()), y(op.getY()), bias(op.getB()) {}
  explicit Product(MatMulOp op)
      : x(op.getX()), y(op.getY()), bias(op.getB()), transposeX(op.getTransposeA()),
        transposeY(op.getTransposeB()) {}
  static Axis side(Value matrix, bool columns) {
    return {matrix, rankOf(matrix) - (columns ? 1 : 2)};
  }
  int64_t rank() const { return std::max(rankOf(x), rankOf(y)); }
  Axis sourceOf(unsigned axis) const {
    if (axis + 1 == rank())
      return side(y, !transposeY);
    return axis + 2 == rank() ? side(x, transposeX) : Axis{rankOf(x) == 3 ? x : y, 0};
  }

  Value x, y, bias;
  bool transposeX = false, transposeY = false;
};

template <typename WindowOp> SizeRule windowCount(WindowOp op, unsigned axis) {
  auto along = [&](ArrayAttr pair) { return cast<IntegerAttr>(pair[axis - 1]).getInt(); };
  int64_t stride = along(op.getStrides());
  int64_t lost = op.getPaddingType() == "VALID_PADDING" ? along(op.getKernelShape()) - 1 : 0;
  if (stride == 0)
    return Size(1);
  if (stride == 1 && lost == 0)
    return Axis{op.getInput(), axis};
  return (sizeOf(op.getInput(), axis) - lost).ceilDiv(stride);
}

template <typename LayerOp> int64_t directionsOf(LayerOp op) {
  return op.getDirection() == "bidirectional" ? 2 : 1;
}

SizeRule findSizeRule(OpResult result, unsigned axis) {
  Operation *op = result.getOwner();
  Value first = op->getNumOperands() > 0 ? op->getOperand(0) : Value();
  Axis same{first, axis};
  auto isLast = [&] { return axis + 1 == rankOf(first); };
  bool isSpatial = axis == 1 || axis == 2;
  return AllOps::visit<SizeRule>(
      op, [&](InFamily<Unary, Binary, BatchNorm, Softmax> auto) { return same; },
      [&](AnyOf<PackOp, UnpackOp, F32ToDLF16Op, DLF16ToF32Op, QuantizedStickOp, FixGRUYOp> auto) {
        return same;
      },
      [&](StickOp) {
        bool isImage = nnpa::namedLayout(op, rankOf(first)) == ZDNN_NHWC;
        return isImage ? Axis{first, nnpa::kToChannelsLast[axis]} : same;
      },
      [&](UnstickOp) {
        return layoutOf(first) == ZDNN_NHWC ? Axis{first, nnpa::kToChannelsFirst[axis]} : same;
      },
      [&](AnyOf<StickForLSTMOp, StickForGRUOp> auto) {
        return same.size() * (isLast() ? op->getNumOperands() : 1);
      },
      [](StickifiedConstantOp) { return SizeRule(); },
      [&](AnyOf<StickifiedConstantOfShapeOp, ReshapeOp> auto sized) {
        std::optional<Size> size = knownElement(sized.getShape(), axis);
        return size ? *size : SizeRule();
      },
      [&](FixGRUYhOp) { return Axis{first, axis + 1}; },
      [&](InFamily<Reduce> auto) { return isLast() ? Size(1) : SizeRule(same); },
      [&](MeanReduce2DOp) { return isSpatial ? Size(1) : SizeRule(same); },
      [&](InFamily<MatMul> auto product) { return Product(product).sourceOf(axis); },
      [&](Conv2DOp conv) {
        return isSpatial ? windowCount(conv, axis)
                         : Axis{axis == 0 ? first : conv.getInputKernel(), axis};
      },
      [&](InFamily<Pool> auto pool) { return isSpatial ? windowCount(pool, axis) : same; },
      [&](InFamily<Recurrent> auto layer) -> SizeRule {
        bool hasAllSteps = result.getResultNumber() == 0 && layer.getReturnAllSteps() == -1;
        if (axis == 0)
          return hasAllSteps ? SizeRule(same) : Size(1);
        if (axis == 2)
          return Axis{first, 1};
        return Size(axis == 1 ? directionsOf(layer) : layer.getHiddenSize());
      });
}

/// A result's type, but for its sizes.
struct Form {
  int64_t rank;
  Type element;
  LayoutAttr layout;
};

Form inferForm(OpResult result) {
  Operation *op = result.getOwner();
  Builder builder(op);
  auto first = cast<RankedTensorType>(op->getOperand(0).getType());
  int64_t rank = isa<StickifiedConstantOfShapeOp>(op) ? first.getDimSize(0) : first.getRank();
  auto sticks = [&](int64_t rank, Layout layout, nnpa::Quantization quantization = {}) {
    Type element =
        nnpa::holdsBytes(quantization) ? Type(builder.getI8Type()) : builder.getF16Type();
    return Form{rank, element, LayoutAttr::get(op->getContext(), layout, quantization)};
  };
  if (isa<QuantizedStickOp, QuantizedMatMulOp>(op) && result.getResultNumber() > 0)
    return {0, builder.getF32Type()};
  Form same{rank, first.getElementType(), layoutOf(first)};
  return AllOps::visit<Form>(
      op,
      [&](InFamily<Unary, Binary, BatchNorm, Softmax, Reduce, Conv, Pool> auto) { return same; },
      [&](AnyOf<StickifiedConstantOp, FixGRUYOp> auto) { return same; },
      [&](AnyOf<StickOp, PackOp, StickifiedConstantOfShapeOp> auto) {
        return sticks(rank, *nnpa::namedLayout(op, rank));
      },
      [&](ReshapeOp reshape) {
        return sticks(reshape.getShape().getType().getDimSize(0), *layoutAfter(reshape));
      },
      [&](AnyOf<UnstickOp, DLF16ToF32Op> auto) { return Form{rank, builder.getF32Type()}; },
      [&](UnpackOp) { return Form{rank, builder.getI16Type()}; },
      [&](F32ToDLF16Op) { return Form{rank, builder.getF16Type()}; },
      [&](StickForLSTMOp) { return sticks(rank, ZDNN_FICO); },
      [&](StickForGRUOp) { return sticks(rank, ZDNN_ZRH); },
      [&](QuantizedStickOp stick) {
        return sticks(rank, *nnpa::namedLayout(op, rank),
                      *nnpa::parseQuantization(stick.getQuantizedType()));
      },
      [&](FixGRUYhOp) { return Form{3, first.getElementType()}; },
      [&](InFamily<MatMul> auto product) {
        int64_t productRank = Product(product).rank();
        return sticks(productRank, *nnpa::layoutForRank(productRank));
      },
      [&](InFamily<Recurrent> auto) { return sticks(4, ZDNN_4DS); });
}

class ConstraintList {
public:
  void size(const Twine &what, Size actual, Size expected) {
    list.push_back({std::move(actual), std::move(expected), what.str()});
  }
  /// The verifier has compared the ranks.
  void shape(StringRef name, Value tensor, ArrayRef<Size> expected) {
    if (!isAbsent(tensor))
      for (auto [axis, expectedSize] : llvm::enumerate(expected))
        size("dimension " + Twine(axis) + " of " + name, sizeOf(tensor, axis), expectedSize);
  }

  void product(const Product &product) {
    size("Y's side of the shared dimension", Product::side(product.y, product.transposeY).size(),
         Product::side(product.x, !product.transposeX).size());
    Shape bias{Product::side(product.y, !product.transposeY).size()};
    if (rankOf(product.y) == 3) {
      bias.insert(bias.begin(), sizeOf(product.y, 0));
      size("the number of matrices in Y", bias[0], product.sourceOf(0).size());
    }
    shape("B", product.bias, bias);
  }

  template <typename LayerOp> void layer(LayerOp op, int64_t gates) {
    int64_t directions = directionsOf(op), hidden = op.getHiddenSize(), width = gates * hidden;
    Shape x = nn::shapeOf(op.getInput());
    shape("h0", op.getH0(), {directions, x[1], hidden});
    if (auto lstm = dyn_cast<LSTMOp>(*op))
      shape("c0", lstm.getC0(), {directions, x[1], hidden});
    shape("input_weights", op.getInputWeights(), {directions, x[2], width});
    shape("hidden_weights", op.getHiddenWeights(), {directions, hidden, width});
    shape("input_bias", op.getInputBias(), {directions, width});
    shape("hidden_bias", op.getHiddenBias(), {directions, width});
  }

  SmallVector<SizeConstraint> list;
};

} // namespace

bool hasKnownRanks(Operation *op) {
  return llvm::none_of(op->getOperandTypes(), llvm::IsaPred<UnrankedTensorType>);
}

/// Follows a size that ops hand on in a loop, since their chain can be as long as the model.
std::optional<Size> inferSize(OpResult result, unsigned axis) {
  SizeRule rule = findSizeRule(result, axis);
  while (const auto *same = std::get_if<Axis>(&rule)) {
    Axis source = *same;
    Operation *op = source.tensor.getDefiningOp();
    if (!op || op->getDialect() != result.getOwner()->getDialect() || !hasKnownRanks(op) ||
        !cast<RankedTensorType>(source.tensor.getType()).isDynamicDim(source.number))
      return source.size();
    rule = findSizeRule(cast<OpResult>(source.tensor), source.number);
    if (std::holds_alternative<std::monostate>(rule))
      return source.size();
  }
  const auto *size = std::get_if<Size>(&rule);
  return size ? std::optional(*size) : std::nullopt;
}

Type inferType(OpResult result) {
  Operation *op = result.getOwner();
  if (isa<StickifiedConstantOp>(op) || isAbsent(op->getOperand(0)))
    return result.getType();
  Form form = inferForm(result);
  SmallVector<int64_t> shape;
  for (unsigned axis : llvm::seq<unsigned>(form.rank)) {
    std::optional<Size> size = inferSize(result, axis);
    shape.push_back(size && size->constant() ? *size->constant() : ShapedType::kDynamic);
  }
  return RankedTensorType::get(shape, form.element, form.layout);
}

SmallVector<SizeConstraint> sizeConstraintsOf(Operation *op) {
  ConstraintList constraints;
  if (op->getNumOperands() == 0 || isAbsent(op->getOperand(0)))
    return {};
  Shape first = nn::shapeOf(op->getOperand(0));
  AllOps::visit(
      op, [](InFamily<Unary, Softmax, Reduce, Pool> auto) {},
      [](AnyOf<StickOp, UnstickOp, PackOp, UnpackOp, F32ToDLF16Op, DLF16ToF32Op, QuantizedStickOp,
               StickifiedConstantOp, StickifiedConstantOfShapeOp, ReshapeOp> auto) {},
      [&](InFamily<Binary> auto binary) { constraints.shape("Y", binary.getY(), first); },
      [&](AnyOf<StickForLSTMOp, StickForGRUOp> auto) {
        for (Value gate : op->getOperands())
          constraints.shape("a gate", gate, first);
      },
      [&](InFamily<BatchNorm> auto affine) {
        constraints.shape("a", affine.getA(), first.back());
        constraints.shape("b", affine.getB(), first.back());
      },
      [&](InFamily<MatMul> auto product) { constraints.product(Product(product)); },
      [&](Conv2DOp conv) {
        auto window = extractFromIntegerArrayAttr<int64_t>(conv.getKernelShape());
        Size channels = first[3];
        if (ArrayAttr block = conv.getBlockAttr())
          channels = cast<IntegerAttr>(block[0]).getInt();
        constraints.shape("input_kernel", conv.getInputKernel(), {window[0], window[1], channels});
        constraints.shape("input_bias", conv.getInputBias(), sizeOf(conv.getInputKernel(), 3));
      },
      [&](LSTMOp lstm) { constraints.layer(lstm, nnpa::kLstmGates); },
      [&](GRUOp gru) { constraints.layer(gru, nnpa::kGruGates); },
      [&](AnyOf<FixGRUYOp, FixGRUYhOp> auto fix) {
        constraints.shape("sequence_lens", fix.getSequenceLens(), first[2]);
        if (auto all = dyn_cast<FixGRUYOp>(op))
          constraints.shape("initial_h", all.getInitialH(), ArrayRef(first).drop_front());
      });

  for (OpResult result : op->getResults())
    if (auto declared = dyn_cast<RankedTensorType>(result.getType()))
      for (auto [axis, size] : llvm::enumerate(declared.getShape()))
        if (ShapedType::isStatic(size))
          if (std::optional<Size> inferred = inferSize(result, axis))
            constraints.size("dimension " + Twine(axis) + " of the result", size, *inferred);
  return constraints.list;
}

LogicalResult inferShapes(func::FuncOp function) {
  WalkResult outcome = function.walk([](Operation *op) {
    if (!isa_and_nonnull<ZHighDialect>(op->getDialect()))
      return WalkResult::advance();
    // Operands have only now got their types, so what was said about them is checked again.
    if (failed(op->getName().verifyInvariants(op)))
      return WalkResult::interrupt();
    for (OpResult result : op->getResults()) {
      if (hasKnownRanks(op) && isa<UnrankedTensorType>(result.getType()))
        result.setType(inferType(result));
      if (!hasKnownRanks(op) || isa<UnrankedTensorType>(result.getType()))
        return WalkResult(op->emitOpError("has a tensor whose rank cannot be inferred"));
    }
    return WalkResult::advance();
  });
  if (outcome.wasInterrupted())
    return failure();
  function.walk([&](func::ReturnOp exit) {
    function.setType(FunctionType::get(function.getContext(), function.getArgumentTypes(),
                                       exit.getOperandTypes()));
  });
  return success();
}

std::optional<Size> knownElement(Value sizes, unsigned position) {
  if (DenseIntElementsAttr constant; matchPattern(sizes, m_Constant(&constant)))
    return constant.getValues<int64_t>()[position];
  auto list = sizes.getDefiningOp<tensor::FromElementsOp>();
  if (!list)
    return std::nullopt;
  Value element = list.getElements()[position];
  if (auto cast = element.getDefiningOp<arith::IndexCastOp>())
    return Size::of(cast.getIn());
  return getConstantIntValue(element);
}

Value buildSizeTensor(ImplicitLocOpBuilder &builder, ArrayRef<Size> sizes) {
  auto toInteger = [&](const Size &size) {
    return builder.createOrFold<arith::IndexCastOp>(builder.getI64Type(), size.build(builder));
  };
  return tensor::FromElementsOp::create(builder, llvm::map_to_vector(sizes, toInteger));
}

Shape readSizeTensor(ImplicitLocOpBuilder &builder, Value sizes) {
  Shape shape;
  for (unsigned position : llvm::seq<unsigned>(*sizeOf(sizes, 0).constant())) {
    std::optional<Size> size = knownElement(sizes, position);
    if (!size) {
      Value element = tensor::ExtractOp::create(builder, sizes, Size(position).build(builder));
      size = Size::symbol(arith::IndexCastOp::create(builder, builder.getIndexType(), element));
    }
    shape.push_back(*size);
  }
  return shape;
}

} // namespace stickle::zhigh
