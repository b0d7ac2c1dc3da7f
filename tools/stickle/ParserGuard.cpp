#include "ParserGuard.h"

#include "Terminal.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/ErrorHandling.h"

#include <csignal>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

namespace stickle::cli {
namespace {

/// An op of twenty characters takes some hundred bytes.
constexpr rlim_t kSpareBytes = 512 << 20, kBytesPerFileByte = 100;
/// Ordinary text is read ten times as fast.
constexpr time_t kSpareSeconds = 5, kFileBytesPerSecond = 250'000;
constexpr size_t kHandlerStackBytes = 64 << 10;
constexpr int kSignals[] = {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGTRAP, SIGVTALRM};

PreparedMessage lastWords;

[[noreturn]] void giveUp() {
  lastWords.write();
  _exit(Failure::BadInput);
}

void onLlvmError(void *, const char *, bool) { giveUp(); }

/// 0 cancels it.
void raiseAfterCpuTime(time_t seconds) {
  itimerval timer{.it_value = {.tv_sec = seconds}};
  setitimer(ITIMER_VIRTUAL, &timer, nullptr);
}

} // namespace

void guardParser(const std::string &path, size_t fileBytes, const std::function<void()> &parse) {
  lastWords = prepareError("cannot read '" + path + "': it is damaged, or nests too deeply");
  std::new_handler oldNewHandler = std::set_new_handler(giveUp);
  llvm::ScopedFatalErrorHandler fatalErrors(onLlvmError);
  llvm::install_bad_alloc_error_handler(onLlvmError);

  std::vector<char> handlerStack(kHandlerStackBytes);
  stack_t stack{.ss_sp = handlerStack.data(), .ss_size = handlerStack.size()}, oldStack{};
  sigaltstack(&stack, &oldStack);
  struct sigaction action{}, oldActions[std::size(kSignals)]{};
  action.sa_handler = [](int) { giveUp(); };
  action.sa_flags = SA_ONSTACK;
  for (auto [signal, old] : llvm::zip_equal(kSignals, oldActions))
    sigaction(signal, &action, &old);

  rlimit oldLimit{};
  getrlimit(RLIMIT_DATA, &oldLimit);
  rlimit limit = oldLimit;
  limit.rlim_cur = std::min(limit.rlim_cur, kSpareBytes + kBytesPerFileByte * fileBytes);
  setrlimit(RLIMIT_DATA, &limit);
  raiseAfterCpuTime(kSpareSeconds + fileBytes / kFileBytesPerSecond);

  auto restore = llvm::scope_exit([&] {
    raiseAfterCpuTime(0);
    setrlimit(RLIMIT_DATA, &oldLimit);
    for (auto [signal, old] : llvm::zip_equal(kSignals, oldActions))
      sigaction(signal, &old, nullptr);
    sigaltstack(&oldStack, nullptr);
    std::set_new_handler(oldNewHandler);
    llvm::remove_bad_alloc_error_handler();
  });
  parse();
}

} // namespace stickle::cli
