#include "emit/Library.h"

#include "dialect/nn/Ops.h"
#include "emit/Dispatch.h"
#include "emit/Entry.h"
#include "emit/Link.h"
#include "emit/Parts.h"
#include "emit/Program.h"
#include "ir/Accelerator.h"
#include "runtime/Abi.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/ThreadPool.h"

namespace stickle::emit {
namespace {

/// Translating is left to one thread, and could not keep more than these busy.
constexpr unsigned kMaxThreads = 8;

ModuleOp createProgramModule(Location loc) {
  ModuleOp program = ModuleOp::create(loc);
  auto builder = ImplicitLocOpBuilder::atBlockEnd(loc, program.getBody());
  auto placeholder = LLVM::GlobalOp::create(builder, builder.getI8Type(), /*isConstant=*/true,
                                            LLVM::Linkage::Internal, kWeightsSymbol,
                                            builder.getI8IntegerAttr(0), runtime::kArenaAlignment);
  placeholder.setSection(kWeightsSection);
  return program;
}

/// Translates a model into several LLVM modules, and hands each to `receive` as soon as it is
/// there. The entries' module comes first. It is not optimized, since only kernels repay that.
LogicalResult translate(ModuleOp module, const Target &target, Weights &weights,
                        function_ref<void(std::unique_ptr<Backend>)> receive) {
  OwningOpRef<ModuleOp> program = createProgramModule(module.getLoc());
  SymbolTable symbols(module);
  SmallVector<Operation *> kernels;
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
    if (failed(buildEntry(entry, *program, symbol, weights)))
      return failure();
    entry.walk([&](nn::LaunchOp launch) { kernels.push_back(symbols.lookup(launch.getKernel())); });
    symbols.erase(entry);
  }

  auto translatePart = [&](OwningOpRef<ModuleOp> part, Backend::Effort effort) {
    auto backend = std::make_unique<Backend>(target, effort);
    if (failed(backend->translate(*part)))
      return failure();
    receive(std::move(backend));
    return success();
  };
  if (failed(translatePart(std::move(program), Backend::Effort::Least)))
    return failure();
  for (OwningOpRef<ModuleOp> &part : cutIntoParts(module, kernels))
    if (failed(translatePart(std::move(part), Backend::Effort::Optimize)))
      return failure();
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

FailureOr<WriteLibrary> startLibrary(ModuleOp module, const Target &target, StringRef description,
                                     StringRef tag, Timer timer) {
  std::string suffix = makeSymbolSuffix(tag);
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
                     .nnpaLevel = numberOf(nn::kAcceleratorAttr),
                     .nnpaOps = numberOf(nn::kAcceleratorOpsAttr),
                     .reportsSteps = module->hasAttr(kReportsStepsAttr)};

  auto weights = std::make_unique<Weights>();
  auto threads = std::make_unique<llvm::DefaultThreadPool>(llvm::optimal_concurrency(kMaxThreads));
  SmallVector<std::shared_future<ObjectCode>> futures;
  auto start = [&](std::shared_ptr<Backend> backend) {
    if (futures.empty()) {
      facts.cpuFeatures = backend->features();
      defineProgram(backend->module(), facts);
    }
    futures.push_back(threads->async([backend = std::move(backend)]() mutable {
      std::shared_ptr<Backend> freedHere = std::move(backend);
      freedHere->optimize();
      return freedHere->generateCode();
    }));
  };
  TimingScope timing(timer.nest("translate-to-llvm"));
  if (failed(translate(module, target, *weights, start)))
    return failure();
  return WriteLibrary([target, suffix, timer, futures, weights = std::move(weights),
                       threads = std::move(threads)](raw_ostream &stream) mutable {
    TimingScope timing(timer.nest("llvm-codegen"));
    auto objects = llvm::map_to_vector(futures, [](const auto &future) { return future.get(); });
    timing = timer.nest("link");
    return link(objects, *weights, target, suffix, stream);
  });
}

LogicalResult printLlvm(ModuleOp module, const Target &target, raw_ostream &stream, Timer timer) {
  TimingScope timing(timer.nest("translate-to-llvm"));
  Weights weights;
  return translate(module, target, weights, [&](std::unique_ptr<Backend> backend) {
    backend->optimize();
    stream << backend->module() << "\n";
  });
}

} // namespace stickle::emit
