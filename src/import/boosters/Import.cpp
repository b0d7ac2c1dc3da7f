// Makes `@main` from a booster, which counts as one node.
#include "import/boosters/Import.h"

#include "import/boosters/Booster.h"
#include "import/onnx/values/Assumptions.h"
#include "ir/Nodes.h"

#include "llvm/Support/ConvertUTF.h"

namespace stickle::boosters {
namespace {

using namespace onnx;

/// Windows programs start UTF-8 with a mark, or write UTF-16, which `storage` then keeps as UTF-8.
StringRef asUtf8(StringRef contents, std::string &storage) {
  ArrayRef bytes(contents.data(), contents.size());
  if (llvm::hasUTF16ByteOrderMark(bytes) && llvm::convertUTF16ToUTF8String(bytes, storage))
    contents = storage;
  contents.consume_front("\xef\xbb\xbf");
  return contents.ltrim();
}

bool isXGBoost(StringRef text) { return text.starts_with("{") && text.contains("learner_model"); }

bool isLightGbm(StringRef text) {
  return text.consume_front("tree") && text.ltrim().starts_with("version=");
}

Booster read(const llvm::MemoryBuffer &file) try {
  std::string storage;
  StringRef text = asUtf8(file.getBuffer(), storage);
  Booster booster = isLightGbm(text) ? readLightGbm(text) : readXGBoost(text);
  if (booster.featureCount < 1 || !llvm::isUInt<31>(booster.featureCount))
    refuse("it cannot have {0} features", booster.featureCount);
  if (size_t names = booster.featureNames.size(); names && int64_t(names) != booster.featureCount)
    refuse("it names {0} features, but has {1}", names, booster.featureCount);
  return booster;
} catch (const Refusal &refusal) {
  refuse("cannot read '{0}': {1}", file.getBufferIdentifier(), refusal.what());
}

void buildMain(const Booster &booster, const nn::ShapeOverrides &overrides) {
  std::string type = booster.dtype.name().str();
  nn::Signature signature{{{"features",
                            type,
                            {"rows", booster.featureCount},
                            booster.featureNames,
                            booster.categories}}};
  if (failed(nn::applyOverrides(builder().getLoc(), signature.inputs, overrides)))
    throw Refusal::alreadyReported();
  nn::Dimension rows = signature.inputs[0].shape[0];
  const auto *fixedRows = std::get_if<int64_t>(&rows);
  Type argument = RankedTensorType::get(
      {fixedRows ? *fixedRows : ShapedType::kDynamic, booster.featureCount}, booster.dtype.type());
  auto main = func::FuncOp::create(builder(), "main", builder().getFunctionType(argument, {}));
  builder().setInsertionPointToEnd(main.addEntryBlock());
  Assumptions assumed(main, signature.inputs, overrides.accepted);

  builder().setLoc(nn::nodeLocation(main.getContext(), 0, "trees", booster.library));
  Tensor features(main.getArgument(0), booster.dtype);
  Tensor margins = booster.linearLeaves ? booster.linearLeaves->predict(booster.forest, features)
                                        : forest::predict(booster.forest, features, booster.dtype);
  Tensor prediction = booster.link(margins);
  nn::Port output{"prediction", type, {rows}};
  if (prediction.dim(1) == 1)
    prediction = prediction.squeeze(1);
  else
    output.shape.emplace_back(*prediction.dim(1).constant());

  func::ReturnOp::create(builder(), prediction.value());
  main.setType(builder().getFunctionType(argument, prediction.value().getType()));
  nn::setSignature(main, {signature.inputs, {output}});
}

} // namespace

bool isBooster(StringRef contents) {
  std::string storage;
  StringRef text = asUtf8(contents, storage);
  return isXGBoost(text) || isLightGbm(text);
}

OwningOpRef<ModuleOp> importModel(MLIRContext &context, const llvm::MemoryBuffer &file,
                                  const nn::ShapeOverrides &overrides) {
  Location nowhere = UnknownLoc::get(&context);
  OwningOpRef<ModuleOp> module = ModuleOp::create(nowhere);
  ImplicitLocOpBuilder moduleBuilder = ImplicitLocOpBuilder::atBlockEnd(nowhere, module->getBody());
  BuilderScope scope(moduleBuilder);
  try {
    buildMain(read(file), overrides);
    return module;
  } catch (Refusal &refusal) {
    refusal.loc = moduleBuilder.getLoc();
    refusal.report(context);
    return nullptr;
  }
}

} // namespace stickle::boosters
