// What a module says about its version of TOSA, and what MLIR 22 does not know of other versions.
#include "import/tosa/Tosa.h"

#include "dialect/mxfp/Ops.h"
#include "import/Checks.h"

#include "mlir/Dialect/Tosa/IR/TargetEnv.h"
#include "mlir/Dialect/Tosa/Transforms/Passes.h"
#include "mlir/Dialect/Tosa/Utils/ConversionUtils.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/Regex.h"

namespace stickle::tosa_input {
namespace {

constexpr StringLiteral kExportAgain = "export the model again with a converter for TOSA 1.0";

/// A zero point that `quantization_info` gives, and the positions of its operand and its data.
struct ZeroPoint {
  StringRef name;
  int64_t value;
  unsigned position, data;
};

SmallVector<ZeroPoint, 2> zeroPointsOf(Operation *op, Attribute info) {
  using namespace tosa;
  if (auto conv = dyn_cast<ConvOpQuantizationAttr>(info);
      conv && isa<Conv2DOp, Conv3DOp, DepthwiseConv2DOp, TransposeConv2DOp>(op))
    return {{"input_zp", conv.getInputZp(), 3, 0}, {"weight_zp", conv.getWeightZp(), 4, 1}};
  if (auto matmul = dyn_cast<MatMulOpQuantizationAttr>(info); matmul && isa<MatMulOp>(op))
    return {{"a_zp", matmul.getAZp(), 2, 0}, {"b_zp", matmul.getBZp(), 3, 1}};
  if (auto unary = dyn_cast<UnaryOpQuantizationAttr>(info); unary && isa<AvgPool2dOp, NegateOp>(op))
    return {{"input_zp", unary.getInputZp(), 1, 0}, {"output_zp", unary.getOutputZp(), 2, 0}};
  if (auto pad = dyn_cast<PadOpQuantizationAttr>(info); pad && isa<PadOp>(op))
    return {{"input_zp", pad.getInputZp(), 2, 0}};
  refuse(op->getLoc(), "{0} does not take the quantization_info {1}", op->getName(), info);
}

/// The one element of a constant. It does not ask the op, which may be malformed.
std::optional<int64_t> constantZeroPoint(Value value) {
  Operation *op = value.getDefiningOp();
  if (!isa_and_present<tosa::ConstOp, arith::ConstantOp>(op))
    return std::nullopt;
  auto splat = op->getAttrOfType<SplatElementsAttr>(isa<tosa::ConstOp>(op) ? "values" : "value");
  if (!splat || !splat.getElementType().isIntOrFloat())
    return std::nullopt;
  if (splat.getElementType().isFloat())
    return !splat.getSplatValue<APFloat>().isZero();
  return splat.getSplatValue<APInt>().trySExtValue();
}

void supply(Operation *op, const ZeroPoint &zero) {
  Location loc = op->getLoc();
  if (op->getNumOperands() < zero.position)
    refuse(loc, "{0} is from before TOSA 1.0; {1}", op->getName(), kExportAgain);
  if (zero.position < op->getNumOperands()) {
    std::optional<int64_t> given = constantZeroPoint(op->getOperand(zero.position));
    if (given == zero.value)
      return;
    if (given != 0)
      refuse(loc,
             "{0} has {1} = {2} in its quantization_info, which conflicts with its operand, {3}",
             op->getName(), zero.name, zero.value,
             given ? std::to_string(*given) : "which is not a constant");
  }
  Type element = getElementTypeOrSelf(op->getOperand(zero.data));
  if (auto quantized = dyn_cast<quant::QuantizedType>(element))
    element = quantized.getStorageType();
  if (!element.isIntOrFloat() ||
      (element.isFloat() ? zero.value != 0
                         : !llvm::isIntN(element.getIntOrFloatBitWidth(), zero.value)))
    refuse(loc, "{0} has {1} = {2} in its quantization_info, which cannot be a zero point of {3}",
           op->getName(), zero.name, zero.value, element);
  OpBuilder builder(op);
  auto type = RankedTensorType::get(1, element);
  Attribute number =
      zero.value ? builder.getIntegerAttr(element, zero.value) : builder.getZeroAttr(element);
  Value operand = tosa::ConstOp::create(builder, loc, type, DenseElementsAttr::get(type, number));
  op->setOperands(zero.position, zero.position < op->getNumOperands(), operand);
}

void applyQuantizationInfo(Operation *op, Attribute info) {
  for (const ZeroPoint &zero : zeroPointsOf(op, info))
    supply(op, zero);
  // Convolutions had no such attribute while they had this one.
  if (isa<tosa::ConvOpQuantizationAttr>(info) && op->getNumResults() == 1 &&
      !op->getAttr("acc_type"))
    op->setAttr("acc_type", TypeAttr::get(getElementTypeOrSelf(op->getResult(0))));
}

/// Version 1.0 made operands of many attributes, and shapes of some operands.
bool isBeforeVersion1(Operation *op) {
  using namespace tosa;
  for (StringRef name : {"value", "new_shape", "start", "multiples", "min_int", "min_fp", "shift",
                         "multiplier", "scale", "input_zp", "input1_zp", "double_round"})
    if (op->getDiscardableAttr(name))
      return true;
  size_t count = op->getNumOperands();
  return TypeSwitch<Operation *, bool>(op)
      .Case<Conv2DOp, Conv3DOp, DepthwiseConv2DOp, TransposeConv2DOp>(
          [&](auto) { return count == 3; })
      .Case<MatMulOp, MulOp, TransposeOp>([&](auto) { return count == 2; })
      .Case<AvgPool2dOp, NegateOp>([&](auto) { return count == 1; })
      .Case<PadOp, TileOp>([&](auto) {
        return count > 1 &&
               (isa<TensorType>(op->getOperand(1).getType()) || (isa<PadOp>(op) && count == 2));
      })
      .Default(false);
}

/// What upstream's validation would say of this op, if it knew it.
void validateConvolution(mxfp::Conv2DBlockScaledOp op, tosa::TargetEnvAttr declared,
                         bool hasMxfpConv) {
  if (!hasMxfpConv || !llvm::is_contained(declared.getProfiles(), tosa::Profile::pro_fp) ||
      declared.getSpecificationVersion() == tosa::SpecificationVersion::V_1_0)
    refuse(op.getLoc(), "it requires an environment of version 1.1.draft with the profile pro_fp "
                        "and the extension mxfp_conv");
  if (declared.getLevel() != tosa::Level::eightK)
    return;
  auto limit = [&](Value shape, StringRef name, int64_t most, ArrayRef<int64_t> factors = {}) {
    SmallVector<int64_t> sizes;
    if (!shape.getDefiningOp() || !tosa::getConstShapeValues(shape.getDefiningOp(), sizes))
      return;
    for (auto [axis, size] : llvm::enumerate(sizes))
      if (size > most / std::max<int64_t>(factors.empty() ? 1 : factors[axis], 1))
        refuse(op.getLoc(), "its {0} is more than {1}, the limit of level 8k", name, most);
  };
  auto weights = dyn_cast<RankedTensorType>(op.getWeightData().getType());
  limit(op.getPad(), "padding", tosa::TOSA_LEVEL_EIGHTK.MAX_KERNEL);
  limit(op.getStride(), "stride", tosa::TOSA_LEVEL_EIGHTK.MAX_STRIDE);
  limit(op.getDilation(), "dilated kernel", tosa::TOSA_LEVEL_EIGHTK.MAX_KERNEL,
        weights ? weights.getShape().slice(1, 2) : ArrayRef<int64_t>());
}

} // namespace

std::optional<std::string> upgradeText(StringRef text) {
  StringRef environment = text.substr(text.find("#tosa.target_env<"));
  environment = environment.take_front(environment.find('>'));
  SmallVector<StringRef> found;
  if (!llvm::Regex("mxfp_conv|\\[ *\\]").match(environment, &found))
    return std::nullopt;
  // `validate` drops these stand-ins again, and tells them apart by their number.
  return text.str().replace(found[0].data() - text.data(), found[0].size(),
                            found[0].starts_with("[") ? "[none]" : "none,none");
}

void explainParseFailure(MLIRContext &context, StringRef text) {
  Location nowhere = UnknownLoc::get(&context);
  if (text.contains("tosa."))
    emitError(nowhere) << "TOSA is read as MLIR 22 writes it. If this text is older, "
                       << kExportAgain << "; if it is newer, print it with --mlir-print-op-generic";
}

void upgrade(ModuleOp module) {
  module.walk([](Operation *op) {
    if (!isa_and_present<tosa::TosaDialect>(op->getDialect()))
      return;
    if (Attribute info = op->removeDiscardableAttr("quantization_info"))
      applyQuantizationInfo(op, info);
    if (isBeforeVersion1(op))
      refuse(op->getLoc(), "{0} is from before TOSA 1.0; {1}", op->getName(), kExportAgain);
  });
}

void validate(ModuleOp module) {
  tosa::TargetEnvAttr declared = tosa::lookupTargetEnv(module);
  if (!declared)
    return;
  SmallVector<tosa::Extension> extensions(declared.getExtensions());
  bool hasMxfpConv = llvm::count(extensions, tosa::Extension::none) > 1;
  module.walk(
      [&](mxfp::Conv2DBlockScaledOp op) { validateConvolution(op, declared, hasMxfpConv); });
  llvm::erase(extensions, tosa::Extension::none);
  module->setAttr(tosa::TargetEnvAttr::name,
                  tosa::TargetEnvAttr::get(module.getContext(), declared.getSpecificationVersion(),
                                           declared.getLevel(), declared.getProfiles(),
                                           extensions));
  PassManager passes(module.getContext());
  passes.addPass(tosa::createTosaValidation({.strictOpSpecAlignment = true}));
  if (failed(passes.run(module)))
    throw Refusal::alreadyReported();
}

} // namespace stickle::tosa_input
