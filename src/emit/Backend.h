// From scalar and vector code to object code: LLVM, set up for one target.
#pragma once

#include "Mlir.h"
#include "target/Target.h"

namespace llvm {
class LLVMContext;
class Module;
class TargetMachine;
} // namespace llvm

namespace stickle::emit {

using ObjectCode = SmallVector<char, 0>;

class Backend {
public:
  enum class Effort {
    /// For an entry, which is one huge function that does little but make calls.
    Least,
    Optimize,
  };

  Backend(const Target &target, Effort effort);
  ~Backend();

  /// Lowers `module` in place and translates it. Private functions are inlined, unless they are
  /// marked `no_inline`. The others stay visible to the linker.
  LogicalResult translate(ModuleOp module);
  llvm::Module &module() { return *llvmModule; }
  /// Every feature that the code may use, as in "+avx,+avx2".
  std::string features() const;

  void optimize();
  ObjectCode generateCode();

private:
  std::unique_ptr<llvm::TargetMachine> machine;
  std::unique_ptr<llvm::LLVMContext> context;
  std::unique_ptr<llvm::Module> llvmModule;
};

} // namespace stickle::emit
