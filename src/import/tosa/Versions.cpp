// What a module says about its version of TOSA, and what MLIR 22 does not know of other versions.
#include "import/tosa/Tosa.h"

#include "import/Checks.h"

#include "mlir/Dialect/Tosa/IR/TargetEnv.h"
#include "mlir/Dialect/Tosa/Transforms/Passes.h"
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

} // namespace

std::optional<std::string> upgradeText(StringRef text) {
  StringRef environment = text.substr(text.find("#tosa.target_env<"));
  environment = environment.take_front(environment.find('>'));
  SmallVector<StringRef> found;
  if (!llvm::Regex("mxfp_conv|\\[ *\\]").match(environment, &found))
    return std::nullopt;
  // `validate` drops this stand-in again.
  return text.str().replace(found[0].data() - text.data(), found[0].size(),
                            found[0].starts_with("[") ? "[none]" : "none");
}

void explainParseFailure(MLIRContext &context, StringRef text) {
  Location nowhere = UnknownLoc::get(&context);
  if (text.contains("tosa.conv2d_block_scaled"))
    emitError(nowhere, "tosa.conv2d_block_scaled, of the mxfp_conv extension, is not supported");
  else if (text.contains("tosa."))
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
