#include "ParserGuard.h"

#include "Terminal.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/ErrorHandling.h"

#include <array>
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

class ParserGuard {
public:
  explicit ParserGuard(size_t fileBytes);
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

ParserGuard::ParserGuard(size_t fileBytes)
    : handlerStack(kHandlerStackBytes), oldNewHandler(std::set_new_handler(giveUp)),
      fatalErrors(onLlvmError) {
  llvm::install_bad_alloc_error_handler(onLlvmError);
  stack_t stack{.ss_sp = handlerStack.data(), .ss_size = handlerStack.size()};
  sigaltstack(&stack, &oldStack);
  struct sigaction action{};
  action.sa_handler = [](int) { giveUp(); };
  action.sa_flags = SA_ONSTACK;
  for (auto [signal, old] : llvm::zip_equal(kSignals, oldActions))
    sigaction(signal, &action, &old);

  getrlimit(RLIMIT_DATA, &oldLimit);
  rlimit limit = oldLimit;
  limit.rlim_cur = std::min(limit.rlim_cur, kSpareBytes + kBytesPerFileByte * fileBytes);
  setrlimit(RLIMIT_DATA, &limit);
  raiseAfterCpuTime(kSpareSeconds + fileBytes / kFileBytesPerSecond);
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

} // namespace

void guardParser(const std::string &path, size_t fileBytes, const std::function<void()> &parse) {
  lastWords = prepareError("cannot read '" + path + "': it is damaged, or nests too deeply");
  ParserGuard guard(fileBytes);
  parse();
}

} // namespace stickle::cli
