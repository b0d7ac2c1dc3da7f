#include "emit/Library.h"

#include "dialect/nn/Ops.h"
#include "emit/Dispatch.h"
#include "emit/Entry.h"
#include "emit/Link.h"
#include "emit/Program.h"
#include "ir/Accelerator.h"
#include "runtime/Abi.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/IR/Module.h"

namespace stickle::emit {
namespace {

/// A model as LLVM IR. Its two halves are compiled apart, since only kernels repay optimizing.
struct Translation {
  Backend entries, kernels;
  Weights weights;

  explicit Translation(const Target &target)
      : entries(target, Backend::Effort::Least), kernels(target, Backend::Effort::Optimize) {}
};

ModuleOp createProgramModule(Location loc) {
  ModuleOp program = ModuleOp::create(loc);
  auto builder = ImplicitLocOpBuilder::atBlockEnd(loc, program.getBody());
  auto placeholder = LLVM::GlobalOp::create(builder, builder.getI8Type(), /*isConstant=*/true,
                                            LLVM::Linkage::Internal, kWeightsSymbol,
                                            builder.getI8IntegerAttr(0), runtime::kArenaAlignment);
  placeholder.setSection(kWeightsSection);
  return program;
}

LogicalResult translate(ModuleOp module, Translation &translation, Timer timer) {
  TimingScope timing(timer.nest("translate-to-llvm"));
  OwningOpRef<ModuleOp> program = createProgramModule(module.getLoc());
  SymbolTable symbols(module);
  SetVector<Operation *> kernels;
  llvm::MapVector<StringRef, std::string> entries;
  entries["main"] = kEntrySymbol;
  entries[nn::kFallbackName] = kFallbackSymbol;
  if (auto chooser = symbols.lookup<func::FuncOp>(nn::kChooserName);
      chooser && chooser->hasAttr(nn::kVariantsAttr)) {
    SmallVector<std::string> variants;
    for (auto name : chooser->getAttrOfType<ArrayAttr>(nn::kVariantsAttr)
                         .getAsValueRange<FlatSymbolRefAttr>()) {
      if (name != nn::kFallbackName)
        entries[name] = "stickle.variant_" + std::to_string(variants.size());
      variants.push_back(entries[name]);
    }
    buildDispatch(chooser, *program, kEntrySymbol, variants);
    symbols.erase(chooser);
  }
  for (const auto &[name, symbol] : entries) {
    auto entry = symbols.lookup<func::FuncOp>(name);
    if (!entry || !entry.isPublic())
      continue;
    if (failed(buildEntry(entry, *program, symbol, translation.weights)))
      return failure();
    entry.walk([&](nn::LaunchOp launch) { kernels.insert(symbols.lookup(launch.getKernel())); });
    symbols.erase(entry);
  }
  for (Operation *kernel : kernels)
    wrapKernel(cast<func::FuncOp>(kernel));
  if (failed(translation.entries.translate(*program)) ||
      failed(translation.kernels.translate(module)))
    return failure();
  timing = timer.nest("llvm-optimize");
  translation.kernels.optimize();
  return success();
}

/// In the alphabet of onnx-mlir's tags. Its loaders take the file's name for the tag.
std::string makeSymbolSuffix(StringRef tag) {
  std::string suffix = "_" + tag.lower();
  auto isForeign = [](char letter) {
    return !llvm::isAlnum(letter) && letter != '.' && letter != '-';
  };
  std::ranges::replace_if(suffix, isForeign, '_');
  return suffix;
}

} // namespace

LogicalResult writeLibrary(ModuleOp module, const Target &target, StringRef description,
                           raw_ostream &stream, StringRef tag, Timer timer) {
  std::string suffix = makeSymbolSuffix(tag);
  Translation translation(target);
  auto identity = module->getAttrOfType<StringAttr>(nn::kStateIdentityAttr);
  auto numberOf = [&](StringRef name) {
    auto number = module->getAttrOfType<IntegerAttr>(name);
    return number ? number.getInt() : 0;
  };
  ProgramFacts facts{.signature = nn::signatureOf(nn::mainOf(module)),
                     .states = nn::statesOf(nn::mainOf(module)),
                     .stateIdentity = identity ? identity.strref() : "",
                     .description = description,
                     .target = target.name,
                     .symbolSuffix = suffix,
                     .cpuFeatures = translation.kernels.features(),
                     .nnpaLevel = numberOf(nn::kAcceleratorAttr),
                     .nnpaOps = numberOf(nn::kAcceleratorOpsAttr),
                     .reportsSteps = module->hasAttr(kReportsStepsAttr)};
  if (failed(translate(module, translation, timer)))
    return failure();
  defineProgram(translation.entries.module(), facts);

  TimingScope timing(timer.nest("llvm-codegen"));
  ObjectCode objects[] = {translation.entries.generateCode(), translation.kernels.generateCode()};
  timing = timer.nest("link");
  if (llvm::Error problem = link(objects, translation.weights, target, suffix, stream))
    return emitError(UnknownLoc::get(module.getContext())) << toString(std::move(problem));
  return success();
}

LogicalResult printLlvm(ModuleOp module, const Target &target, raw_ostream &stream, Timer timer) {
  Translation translation(target);
  if (failed(translate(module, translation, timer)))
    return failure();
  stream << translation.entries.module() << "\n" << translation.kernels.module();
  return success();
}

} // namespace stickle::emit
