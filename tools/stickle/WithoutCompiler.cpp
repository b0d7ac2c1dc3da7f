// Takes the compiler's place in a build without LLVM, which can still run, time and inspect
// libraries that were compiled elsewhere.
#include "Jar.h"
#include "ParserGuard.h"
#include "driver/Compiler.h"

extern "C" const char stickleJar[1] = {};
extern "C" const uint64_t stickleJarBytes = 0;

namespace stickle {

std::vector<std::string> targetNames() { return {}; }
std::vector<std::string> stageNames() { return {}; }
std::vector<std::string> stageAndStepNames() { return {}; }

Compilation describe(const std::string &model, const CompileOptions &) {
  return {.errors = {"this installation of Stickle has no compiler; compile '" + model +
                     "' on another machine and bring the library here"}};
}

Compilation compile(const std::string &model, const std::string &, const CompileOptions &options) {
  return describe(model, options);
}

void cli::guardParser(const std::string &, size_t, const std::function<void()> &parse) { parse(); }

} // namespace stickle
