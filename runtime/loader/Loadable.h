// Looks at a file before dlopen does, for the loader and for Java's bridge. dlopen would call a
// library for another architecture missing, crash on a truncated one, and run the start-up code of
// one that is no model.
#pragma once

#include "runtime/loader/ElfFile.h"
#include "runtime/model/Message.h"

namespace stickle::loader {

#if defined(__x86_64__)
inline constexpr uint16_t kHostMachine = EM_X86_64;
#elif defined(__aarch64__)
inline constexpr uint16_t kHostMachine = EM_AARCH64;
#elif defined(__s390x__)
inline constexpr uint16_t kHostMachine = EM_S390;
#endif

inline const char *nameMachine(uint16_t machine) {
  switch (machine) {
  case EM_X86_64:
    return "x86-64";
  case EM_AARCH64:
    return "AArch64";
  case EM_S390:
    return "IBM Z (s390x)";
  default:
    return "another architecture";
  }
}

/// `message` has kMessageBytes, and is told why the file is refused.
inline stickle_status checkLoadable(const char *path, char *message) {
  ElfFile file(path);
  if (!file.fault() && file.machine() != kHostMachine) {
    runtime::Message(message) << "it was compiled for " << nameMachine(file.machine())
                              << ", but this machine is " << nameMachine(kHostMachine);
    return STICKLE_ERROR_MACHINE;
  }
  file.expectWhole();
  std::string_view names = file.readDynamicNames();
  auto mentions = [&](const char *name) { return names.find(name) != std::string_view::npos; };
  if (file.fault())
    runtime::Message(message) << file.fault();
  else if (names.empty() || mentions(runtime::kDescriptorSymbol))
    return STICKLE_OK;
  else if (mentions("run_main_graph"))
    runtime::Message(message)
        << "it was compiled by onnx-mlir; compile the model again with Stickle";
  else
    runtime::Message(message) << kNoModel;
  return STICKLE_ERROR_LIBRARY;
}

} // namespace stickle::loader
