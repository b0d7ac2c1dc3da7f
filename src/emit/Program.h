// What the compiler tells the runtime about a model.
#pragma once

#include "ir/State.h"

namespace llvm {
class Module;
} // namespace llvm

namespace stickle::emit {

constexpr StringLiteral kEntrySymbol = "stickle.main", kFallbackSymbol = "stickle.fallback";

struct ProgramFacts {
  nn::Signature signature;
  std::vector<nn::State> states;
  StringRef stateIdentity;
  StringRef description, target, symbolSuffix;
  std::string cpuFeatures;
  int64_t nnpaLevel, nnpaOps;
  bool reportsSteps;
};

/// Defines `stickleProgram` in the module that holds the entries.
void defineProgram(llvm::Module &module, const ProgramFacts &facts);

} // namespace stickle::emit
