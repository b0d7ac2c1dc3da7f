// Any bytes give either a message or a valid module.
#include "driver/Pipeline.h"
#include "import/boosters/Import.h"
#include "import/onnx/Import.h"

#include "mlir/IR/Verifier.h"

extern "C" int LLVMFuzzerTestOneInput(const char *bytes, size_t size) {
  using namespace stickle;
  static const DialectRegistry kDialects = allDialects();
  // A context keeps every attribute that it has seen, so it is renewed now and then.
  static std::optional<MLIRContext> context;
  static unsigned runs = 0;
  if (runs++ % 1000 == 0)
    loadWorkingDialects(context.emplace(kDialects, MLIRContext::Threading::DISABLED));

  std::string message;
  ScopedDiagnosticHandler handler(&*context, [&](Diagnostic &said) { message = said.str(); });
  std::shared_ptr<llvm::MemoryBuffer> file =
      llvm::MemoryBuffer::getMemBuffer({bytes, size}, "fuzzed/model.onnx", false);
  OwningOpRef<ModuleOp> module = boosters::isBooster(file->getBuffer())
                                     ? boosters::importModel(*context, *file, {})
                                     : onnx::importModel(*context, file, {});
  if (module ? failed(verify(*module)) : message.empty())
    llvm::report_fatal_error(Twine("the importer went wrong: ") + message);
  return 0;
}
