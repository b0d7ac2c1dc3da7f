#include "import/mlir/ParserGuard.h"

#include "llvm/ADT/STLExtras.h"

#include <sys/time.h>
#include <unistd.h>

namespace stickle::mlir_input {
namespace {

/// An op of twenty characters takes some hundred bytes.
constexpr rlim_t kSpareBytes = 512 << 20, kBytesPerFileByte = 100;
/// Ordinary text is read ten times as fast.
constexpr time_t kSpareSeconds = 5, kFileBytesPerSecond = 250'000;
constexpr size_t kHandlerStackBytes = 64 << 10;

std::string lastWords;

[[noreturn]] void giveUp() {
  std::ignore = write(STDERR_FILENO, lastWords.data(), lastWords.size());
  _exit(1);
}

void onLlvmError(void *, const char *, bool) { giveUp(); }

/// 0 cancels it.
void raiseAfterCpuTime(time_t seconds) {
  itimerval timer{.it_value = {.tv_sec = seconds}};
  setitimer(ITIMER_VIRTUAL, &timer, nullptr);
}

} // namespace

ParserGuard::ParserGuard(const llvm::MemoryBuffer &file)
    : handlerStack(kHandlerStackBytes), oldNewHandler(std::set_new_handler(giveUp)),
      fatalErrors(onLlvmError) {
  llvm::install_bad_alloc_error_handler(onLlvmError);
  lastWords = "error: cannot read '" + file.getBufferIdentifier().str() +
              "': it is damaged, or nests too deeply\n";
  stack_t stack{.ss_sp = handlerStack.data(), .ss_size = handlerStack.size()};
  sigaltstack(&stack, &oldStack);
  struct sigaction action{};
  action.sa_handler = [](int) { giveUp(); };
  action.sa_flags = SA_ONSTACK;
  for (auto [signal, old] : llvm::zip_equal(kSignals, oldActions))
    sigaction(signal, &action, &old);

  getrlimit(RLIMIT_DATA, &oldLimit);
  rlimit limit = oldLimit;
  limit.rlim_cur = std::min(limit.rlim_cur, kSpareBytes + kBytesPerFileByte * file.getBufferSize());
  setrlimit(RLIMIT_DATA, &limit);
  raiseAfterCpuTime(kSpareSeconds + file.getBufferSize() / kFileBytesPerSecond);
}

ParserGuard::~ParserGuard() {
  raiseAfterCpuTime(0);
  setrlimit(RLIMIT_DATA, &oldLimit);
  for (auto [signal, old] : llvm::zip_equal(kSignals, oldActions))
    sigaction(signal, &old, nullptr);
  sigaltstack(&oldStack, nullptr);
  std::set_new_handler(oldNewHandler);
  llvm::remove_bad_alloc_error_handler();
}

} // namespace stickle::mlir_input
