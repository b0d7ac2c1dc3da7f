#include "import/mlir/Import.h"

#include "dialect/zhigh/Shapes.h"
#include "dialect/zlow/Buffers.h"
#include "import/FileKind.h"
#include "import/mlir/Steps.h"
#include "import/tosa/Tosa.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/SourceMgr.h"

namespace stickle::mlir_input {
namespace {

/// The text as the parser takes it. Windows programs start UTF-8 with a mark, or write UTF-16.
std::unique_ptr<llvm::MemoryBuffer> textOf(const llvm::MemoryBuffer &file) {
  StringRef text = file.getBuffer(), name = file.getBufferIdentifier();
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    refuse("cannot read '{0}': it is UTF-16; save it as UTF-8", name);
  text.consume_front("\xef\xbb\xbf");
  if (text.trim().empty())
    refuse("cannot read '{0}': it is empty", name);
  if (std::optional<std::string> upgraded = tosa_input::upgradeText(text))
    return llvm::MemoryBuffer::getMemBufferCopy(*upgraded, name);
  return llvm::MemoryBuffer::getMemBuffer(text, name, /*RequiresNullTerminator=*/false);
}

/// Does not verify, since older TOSA is upgraded first.
OwningOpRef<ModuleOp> parse(MLIRContext &context, const std::shared_ptr<llvm::MemoryBuffer> &file) {
  std::unique_ptr<llvm::MemoryBuffer> view =
      isBytecode(*file) ? llvm::MemoryBuffer::getMemBuffer(*file, false) : textOf(*file);
  // Bytecode's weights are read where they lie, and keep the sources alive.
  std::shared_ptr<llvm::SourceMgr> sources(new llvm::SourceMgr,
                                           [file](llvm::SourceMgr *done) { delete done; });
  sources->AddNewSourceBuffer(std::move(view), SMLoc());
  auto module =
      parseSourceFile<ModuleOp>(sources, ParserConfig(&context, /*verifyAfterParse=*/false));
  if (module)
    return module;
  StringRef name = file->getBufferIdentifier();
  // The bytecode reader does not always say why it stops.
  if (isBytecode(*file))
    refuse("cannot read '{0}': it is damaged, or from a newer MLIR", name);
  if (StringRef kind = guessFileKind(file->getBuffer()); !kind.empty())
    refuse("cannot read '{0}': it is not MLIR but {1}", name, kind);
  tosa_input::explainParseFailure(context, file->getBuffer());
  throw Refusal::alreadyReported();
}

OwningOpRef<ModuleOp> read(MLIRContext &context, const std::shared_ptr<llvm::MemoryBuffer> &file) {
  OwningOpRef<ModuleOp> module = parse(context, file);
  enforceLimits(*module);
  for (StringRef dialect : {"affine", "bufferization", "cf", "ml_program"})
    context.getOrLoadDialect(dialect);
  module->walk([](Operation *op) { op->removeDiscardableAttr(kInBoundsAttr); });
  tosa_input::upgrade(*module);
  if (failed(verify(*module)))
    throw Refusal::alreadyReported();
  return module;
}

void convert(ModuleOp module, const nn::ShapeOverrides &overrides) {
  func::FuncOp main = isolateEntry(module);
  // Inlining nests regions and views deeper.
  enforceLimits(main);
  if (failed(zhigh::inferShapes(main)) || failed(zlow::normalize(main)))
    throw Refusal::alreadyReported();
  labelNodes(main);
  tosa_input::validate(module);

  nn::Signature signature = openPorts(main);
  if (failed(nn::applyOverrides(main.getLoc(), signature.inputs, overrides)))
    throw Refusal::alreadyReported();
  expandAffine(main);
  lowerVectors(main);
  tosa_input::noteUnsignedTypes(main);
  simplifyTypes(main);
  bindInputs(main, signature.inputs);

  tosa_input::lower(main);
  lowerGlobals(main);
  deferChecks(main);
  buffersToTensors(main);
  defineUnwritten(main);
  lowerToHub(main);

  mergeEqualDimensions(main, signature.inputs);
  describeOutputs(main, signature);
  nn::setSignature(main, signature);
}

} // namespace

OwningOpRef<ModuleOp> importModel(MLIRContext &context,
                                  const std::shared_ptr<llvm::MemoryBuffer> &file,
                                  const nn::ShapeOverrides &overrides, ParserGuard guard) {
  try {
    OwningOpRef<ModuleOp> module;
    auto readModule = [&] { module = read(context, file); };
    if (guard)
      guard(file->getBufferIdentifier().str(), file->getBufferSize(), readModule);
    else
      readModule();
    convert(*module, overrides);
    return module;
  } catch (const Refusal &refusal) {
    refusal.report(context);
    return nullptr;
  }
}

} // namespace stickle::mlir_input
