// Walks the ops in order, and lowers control flow and variables itself.
//
// Upstream's lowerings are not used: they copy each dynamic operand under an scf.if to broadcast
// it, lose which sizes are equal, and lack run-time zero points, shape ops and block scaling.
#include "import/tosa/Tosa.h"

#include "import/Limits.h"
#include "import/tosa/Node.h"

#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace stickle::tosa_input {
namespace {

const Operator *findOperator(StringRef name) {
  for (OperatorTable family : {kElementwiseOperators, kConversionOperators, kBlockScaledOperators,
                               kWindowOperators, kReductionOperators, kLayoutOperators})
    for (const Operator &row : family)
      if (row.name == name)
        return &row;
  return nullptr;
}

bool isUnsigned(Type type) {
  Type element = getElementTypeOrSelf(type);
  auto quantized = dyn_cast<quant::QuantizedType>(element);
  return quantized ? !quantized.isSigned() : element.isUnsignedInteger();
}

/// The types that a loop or branch carries. One declared without a rank gets its example's.
SmallVector<Type> carriedTypes(TypeRange declared, ValueRange examples) {
  SmallVector<Type> types(declared);
  for (auto [type, example] : llvm::zip_equal(types, examples))
    if (auto unranked = dyn_cast<UnrankedTensorType>(type))
      type =
          unranked.clone(SmallVector<int64_t>(nn::shapeOf(example).size(), ShapedType::kDynamic));
  return types;
}

SmallVector<Value> castAll(ImplicitLocOpBuilder &builder, ValueRange values, TypeRange types) {
  SmallVector<Value> results;
  for (auto [value, type] : llvm::zip_equal(values, types))
    results.push_back(castTo(builder, value, type));
  return results;
}

class Lowering {
public:
  void lower(Region &region) {
    for (Operation &op : llvm::make_early_inc_range(region.getOps()))
      lower(&op);
  }

  void eraseShapes() {
    for (Operation *op : llvm::reverse(shapeOps))
      op->erase();
  }

private:
  void lower(Operation *op) {
    if (!isa<tosa::TosaDialect>(op->getDialect()) || isa<tosa::YieldOp, tosa::VariableOp>(op))
      return (void)llvm::for_each(op->getRegions(), [&](Region &region) { lower(region); });
    Node node(op, shapes);
    if (llvm::any_of(op->getOperandTypes(), llvm::IsaPred<UnrankedTensorType>))
      node.refuse("the rank of an operand is not known");
    if (auto branch = dyn_cast<tosa::IfOp>(op))
      return replaceOp(node.builder, op, lowerBranch(node, branch));
    if (auto loop = dyn_cast<tosa::WhileOp>(op))
      return replaceOp(node.builder, op, lowerLoop(node, loop));
    if (isa<tosa::VariableReadOp, tosa::VariableWriteOp>(op))
      return replaceOp(node.builder, op, lowerVariableAccess(node));
    if (auto custom = dyn_cast<tosa::CustomOp>(op))
      node.refuse("custom operators are not supported, and this is '{0}' of '{1}'",
                  custom.getOperatorName(), custom.getDomainName());

    const Operator *row = findOperator(op->getName().stripDialect());
    if (!row)
      node.refuse("this op is not supported");
    if (!row->takesUnsigned && op->hasAttr(kUnsignedInputAttr))
      node.refuse("TOSA does not define this op on unsigned integers; cast or rescale them first");
    std::visit([&](auto lowering) { apply(node, lowering); }, row->lowering);
  }

  static void apply(Node &node, Operator::Elementwise row) {
    auto body = [&](ArrayRef<Expr> x) { return row.body(node, x); };
    SmallVector<Value> operands(node.op->getOperands().take_front(row.arity));
    // Only apply_scale can be given scalars.
    if (!isa<TensorType>(operands[0].getType())) {
      auto scalars = llvm::map_to_vector(operands, [&](Value x) { return Expr(node.builder, x); });
      return replaceOp(node.builder, node.op, Value(body(scalars).to(node.resultElement())));
    }
    replaceOp(node.builder, node.op, node.map(operands, node.resultElement(), body));
  }

  void apply(Node &node, Shape (*lowering)(Node &)) {
    Shape shape = lowering(node);
    for (Size &size : shape)
      size = nameIfLong(node.builder, size).value_or(size);
    shapes[node.op->getResult(0)] = std::move(shape);
    shapeOps.push_back(node.op);
  }

  static void apply(Node &node, auto *lowering) {
    replaceOp(node.builder, node.op, lowering(node));
  }

  /// Lowers a region whose arguments are `values`, and returns what it yields.
  ValueRange lowerBody(Node &node, Region &region, ValueRange values) {
    if (!region.hasOneBlock() || !isa<tosa::YieldOp>(region.front().back()) ||
        (region.getNumArguments() && region.getNumArguments() != values.size()))
      node.refuse(
          "each region must be one block that takes the op's inputs and ends in tosa.yield");
    auto builder = ImplicitLocOpBuilder::atBlockBegin(node.op->getLoc(), &region.front());
    for (auto [argument, value] : llvm::zip(region.getArguments(), values))
      argument.replaceAllUsesWith(castTo(builder, value, argument.getType()));
    lower(region);
    return region.front().back().getOperands();
  }

  /// Moves a lowered region's ops to the end of `block`, and returns a builder after them.
  static ImplicitLocOpBuilder adopt(Block &block, Region &region) {
    Block::OpListType &ops = region.front().getOperations();
    block.getOperations().splice(block.end(), ops, ops.begin(), std::prev(ops.end()));
    return ImplicitLocOpBuilder::atBlockEnd(region.getLoc(), &block);
  }

  ValueRange lowerBranch(Node &node, tosa::IfOp op) {
    Value condition = node.scalar(0);
    ValueRange yields[] = {lowerBody(node, op.getThenGraph(), op.getInputList()),
                           lowerBody(node, op.getElseGraph(), op.getInputList())};
    SmallVector<Type> types = carriedTypes(op.getResultTypes(), yields[0]);
    auto branch = scf::IfOp::create(node.builder, types, condition, true, true);
    for (auto [region, written, yielded] :
         llvm::zip_equal(branch.getRegions(), op.getRegions(), yields)) {
      ImplicitLocOpBuilder builder = adopt(region->front(), *written);
      scf::YieldOp::create(builder, castAll(builder, yielded, types));
    }
    return branch.getResults();
  }

  ValueRange lowerLoop(Node &node, tosa::WhileOp op) {
    SmallVector<Type> types = carriedTypes(op.getResultTypes(), op.getInputList());
    auto loop = scf::WhileOp::create(
        node.builder, types, castAll(node.builder, op.getInputList(), types), nullptr, nullptr);
    Value verdict = lowerBody(node, op.getCondGraph(), loop.getBeforeArguments()).front();
    ImplicitLocOpBuilder before = adopt(*loop.getBeforeBody(), op.getCondGraph());
    verdict = tensor::ExtractOp::create(before, checkedReshape(before, verdict, {}), ValueRange());
    scf::ConditionOp::create(before, verdict, loop.getBeforeArguments());

    ValueRange next = lowerBody(node, op.getBodyGraph(), loop.getAfterArguments());
    ImplicitLocOpBuilder after = adopt(*loop.getAfterBody(), op.getBodyGraph());
    scf::YieldOp::create(after, castAll(after, next, types));
    return loop.getResults();
  }

  static ValueRange lowerVariableAccess(Node &node) {
    auto name = FlatSymbolRefAttr::get(node.op->getAttrOfType<StringAttr>("name"));
    auto global = SymbolTable::lookupNearestSymbolFrom<ml_program::GlobalOp>(node.op, name);
    if (!global)
      node.refuse("there is no variable '{0}'", name.getValue());
    if (isa<tosa::VariableWriteOp>(node.op))
      return ml_program::GlobalStoreOp::create(node.builder, name, node[0])->getResults();
    Type type = cast<ShapedType>(global.getType()).clone(node.resultElement());
    return ml_program::GlobalLoadOp::create(node.builder, type, name)->getResults();
  }

  DenseMap<Value, Shape> shapes;
  SmallVector<Operation *> shapeOps;
};

} // namespace

void noteUnsignedTypes(func::FuncOp main) {
  main.walk([](Operation *op) {
    if (!isa<tosa::TosaDialect>(op->getDialect()))
      return;
    if (llvm::any_of(op->getOperandTypes(), isUnsigned))
      op->setAttr(kUnsignedInputAttr, UnitAttr::get(op->getContext()));
    if (llvm::any_of(op->getResultTypes(), isUnsigned))
      op->setAttr(kUnsignedOutputAttr, UnitAttr::get(op->getContext()));
  });
}

void lower(func::FuncOp main) {
  OpBuilder builder(main);
  main->getParentOp()->walk([&](tosa::VariableOp variable) {
    ml_program::GlobalOp::create(builder, variable.getLoc(), variable.getSymName(),
                                 tosa::getVariableType(variable), /*is_mutable=*/true,
                                 variable.getInitialValueAttr(), /*sym_visibility=*/nullptr);
    variable.erase();
  });
  Lowering lowering;
  lowering.lower(main.getBody());
  lowering.eraseShapes();
}

bool isSupported(StringRef name) {
  return findOperator(name) || llvm::is_contained({"const", "cond_if", "while_loop", "yield",
                                                   "variable", "variable_read", "variable_write"},
                                                  name);
}

} // namespace stickle::tosa_input
