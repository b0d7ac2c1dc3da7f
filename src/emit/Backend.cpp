#include "emit/Backend.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "mlir/Transforms/DialectConversion.h"
#include "llvm-c/Transforms/PassBuilder.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/Signals.h"
#include "llvm/Target/TargetMachine.h"

namespace stickle::emit {
namespace {

/// Kernels arrive tiled and vectorized, so all that is left is to tidy their index arithmetic.
constexpr const char *kPasses =
    "always-inline,globaldce,"
    "function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,reassociate,"
    "loop-mssa(loop-rotate,licm<allowspeculation>),early-cse<memssa>,"
    "instcombine<no-verify-fixpoint>,adce,simplifycfg)";

/// LLVM cannot return from these, but it need not end in a signal or leave files behind.
void reportFatalError(void *, const char *reason, bool /*wantsCrashReport*/) {
  llvm::errs() << "error: cannot generate code: " << reason << "\n";
  llvm::sys::RunInterruptHandlers();
  std::_Exit(1);
}

const llvm::Target &findLlvmTarget(const llvm::Triple &triple) {
  static std::once_flag registered;
  std::call_once(registered, [] {
    LLVMInitializeAllTargetInfos();
    LLVMInitializeAllTargets();
    LLVMInitializeAllTargetMCs();
    LLVMInitializeAllAsmPrinters();
    LLVMInitializeAllAsmParsers();
    llvm::install_fatal_error_handler(reportFatalError);
  });
  std::string unused;
  return *llvm::TargetRegistry::lookupTarget(triple, unused);
}

/// Without rollback, MLIR 22 frees a loop's arguments before it rewrites the branch that passes
/// them on. So none is yielded as it is. The casts do not reach LLVM, and an index gets one anyway.
void castYieldedArguments(scf::ForOp loop) {
  Operation *yield = loop.getBody()->getTerminator();
  OpBuilder builder(yield);
  for (OpOperand &yielded : yield->getOpOperands())
    if (Value value = yielded.get(); llvm::is_contained(loop.getRegionIterArgs(), value) &&
                                     LLVM::isCompatibleType(value.getType()))
      yielded.set(LLVM::BitcastOp::create(builder, loop.getLoc(), value.getType(), value));
}

LogicalResult lowerToLlvmDialect(ModuleOp module) {
  module.walk(castYieldedArguments);
  MLIRContext *context = module.getContext();
  LLVMTypeConverter types(context);
  SymbolTableCollection symbols;
  RewritePatternSet patterns(context);
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  vector::populateVectorBroadcastLoweringPatterns(patterns, /*benefit=*/0);
  vector::populateVectorMaskMaterializationPatterns(patterns, /*force32BitVectorIndices=*/true);
  vector::populateVectorMaskOpLoweringPatterns(patterns, /*benefit=*/0);
  vector::populateVectorStepLoweringPatterns(patterns);
  populateSCFToControlFlowConversionPatterns(patterns);
  arith::populateArithToLLVMConversionPatterns(types, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  populateFuncToLLVMConversionPatterns(types, patterns, &symbols);
  populateMathToLLVMConversionPatterns(types, patterns);
  ub::populateUBToLLVMConversionPatterns(types, patterns);
  populateVectorToLLVMConversionPatterns(types, patterns);

  LLVMConversionTarget target(*context);
  target.addLegalOp<ModuleOp>();
  ConversionConfig config;
  // Recording how to undo each rewrite would take longer than the rewrites do.
  config.allowPatternRollback = false;
  if (failed(applyFullConversion(module, target, std::move(patterns), config)))
    return failure();
  SmallVector<UnrealizedConversionCastOp> casts;
  module.walk([&](UnrealizedConversionCastOp cast) { casts.push_back(cast); });
  reconcileUnrealizedCasts(casts);
  return success();
}

/// LLVM selects a block's instructions in more than linear time, and an entry may compute thousands
/// of sizes in a row.
void splitLongBlocks(llvm::Function &function) {
  constexpr size_t kMaxLength = 100;
  SmallVector<llvm::Instruction *> starts;
  for (llvm::BasicBlock &block : function)
    for (size_t length = 0; llvm::Instruction &step :
                            llvm::make_range(block.getFirstNonPHIOrDbgOrAlloca(), block.end()))
      if (++length % kMaxLength == 0)
        starts.push_back(&step);
  for (llvm::Instruction *start : llvm::reverse(starts))
    start->getParent()->splitBasicBlock(start);
}

} // namespace

Backend::Backend(const Target &target, Effort effort)
    : context(std::make_unique<llvm::LLVMContext>()) {
  llvm::Triple triple(target.triple);
  llvm::TargetOptions options;
  // Narrow arguments pass only between generated functions, which need not follow C's rules.
  options.VerifyArgABICompliance = false;
  machine.reset(findLlvmTarget(triple).createTargetMachine(
      triple, target.cpu, target.llvmFeatures, options, llvm::Reloc::PIC_, llvm::CodeModel::Small,
      effort == Effort::Least ? llvm::CodeGenOptLevel::None : llvm::CodeGenOptLevel::Default));
}

Backend::~Backend() = default;

LogicalResult Backend::translate(ModuleOp module) {
  llvm::StringSet<> inlined;
  for (auto function : module.getOps<func::FuncOp>())
    if (function.isPrivate() && !function.getNoInline())
      inlined.insert(function.getName());
  if (failed(lowerToLlvmDialect(module)))
    return failure();

  Builder builder(module);
  // The translation knows only the built-in kinds of location.
  module.walk([&](Operation *op) { op->setLoc(builder.getUnknownLoc()); });
  module->setAttrs(
      {{LLVM::LLVMDialect::getTargetTripleAttrName(),
        builder.getStringAttr(machine->getTargetTriple().str())},
       {LLVM::LLVMDialect::getDataLayoutAttrName(),
        builder.getStringAttr(machine->createDataLayout().getStringRepresentation())}});
  llvmModule = translateModuleToLLVMIR(module, *context, "model");
  if (!llvmModule)
    return failure();

  for (llvm::Function &function : *llvmModule) {
    if (function.isDeclaration())
      continue;
    function.setDoesNotThrow();
    function.setUWTableKind(llvm::UWTableKind::Default);
    // A large frame must not step over the guard page of a small stack.
    function.addFnAttr("probe-stack", "inline-asm");
    if (inlined.contains(function.getName())) {
      function.setLinkage(llvm::GlobalValue::InternalLinkage);
      function.addFnAttr(llvm::Attribute::AlwaysInline);
    } else {
      function.setVisibility(llvm::GlobalValue::HiddenVisibility);
    }
  }
  return success();
}

std::string Backend::features() const {
  SmallVector<std::string> names;
  for (const auto &feature : machine->getMCSubtargetInfo()->getEnabledProcessorFeatures())
    names.push_back("+" + std::string(feature.Key));
  return llvm::join(names, ",");
}

void Backend::optimize() {
  if (machine->getOptLevel() == llvm::CodeGenOptLevel::None) {
    llvm::for_each(*llvmModule, splitLongBlocks);
    return;
  }
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  llvm::cantFail(
      llvm::unwrap(LLVMRunPasses(llvm::wrap(llvmModule.get()), kPasses,
                                 reinterpret_cast<LLVMTargetMachineRef>(machine.get()), options)));
  LLVMDisposePassBuilderOptions(options);
}

ObjectCode Backend::generateCode() {
  ObjectCode code;
  llvm::raw_svector_ostream stream(code);
  llvm::legacy::PassManager passes;
  machine->addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::ObjectFile);
  passes.run(*llvmModule);
  return code;
}

} // namespace stickle::emit
