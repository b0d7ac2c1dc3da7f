// Any bytes give either a message or devices for nodes that exist.
#include "emit/MemoryFile.h"
#include "nnpa/place/Rules.h"

extern "C" int LLVMFuzzerTestOneInput(const char *bytes, size_t size) {
  using namespace stickle;
  static MLIRContext context(MLIRContext::Threading::DISABLED);
  static const nn::NodeTable kNodes{
      {0, {0, "first", "MatMul"}}, {1, {1, "\xff\"", "Relu"}}, {7, {7, "", "MatMul"}}};

  bool hasFailed = false;
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &said) {
    hasFailed |= said.getSeverity() == DiagnosticSeverity::Error;
  });
  emit::MemoryFile file;
  file.write(bytes, size);
  FailureOr<nnpa::Rules> rules =
      nnpa::readRules(UnknownLoc::get(&context), llvm::cantFail(file.publish()), kNodes);
  auto isKnown = [](const auto &choice) { return kNodes.contains(choice.first); };
  if (failed(rules) != hasFailed || (!hasFailed && !llvm::all_of(rules->devices, isKnown)))
    abort();
  return 0;
}
