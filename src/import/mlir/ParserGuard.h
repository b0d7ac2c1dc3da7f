// MLIR's parsers trust their input: text that nests deeply overflows their stack or takes quadratic
// time, and damaged bytecode can send them anywhere. Neither may end in a signal, hang, or fill the
// machine's memory.
#pragma once

#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/MemoryBuffer.h"

#include <array>
#include <csignal>
#include <sys/resource.h>
#include <vector>

namespace stickle::mlir_input {

/// While it lives, memory and CPU time are limited in proportion to `file`, and a crash ends the
/// process as any bad model does: with a message and status 1.
class ParserGuard {
public:
  explicit ParserGuard(const llvm::MemoryBuffer &file);
  ParserGuard(const ParserGuard &) = delete;
  ~ParserGuard();

private:
  static constexpr std::array kSignals{SIGSEGV, SIGBUS,  SIGABRT,  SIGILL,
                                       SIGFPE,  SIGTRAP, SIGVTALRM};

  std::vector<char> handlerStack;
  stack_t oldStack{};
  std::array<struct sigaction, kSignals.size()> oldActions{};
  rlimit oldLimit{};
  std::new_handler oldNewHandler;
  llvm::ScopedFatalErrorHandler fatalErrors;
};

} // namespace stickle::mlir_input
