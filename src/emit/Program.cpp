// Each field of runtime::Program is an i64 or a pointer, so its structs are written here as plain
// lists.
#include "emit/Program.h"

#include "emit/AbiValues.h"
#include "ir/RuntimeCall.h"
#include "runtime/Descriptor.h"
#include "runtime/ElementTypes.h"
#include "runtime/zdnn/Calls.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"

namespace stickle::emit {
namespace {

using llvm::Constant;

static_assert(sizeof(stickle_tensor_info) == 5 * kAbiValueBytes &&
                  sizeof(runtime::Program) == 15 * kAbiValueBytes,
              "the lists below must follow the runtime's structs");

class ConstantBuilder {
public:
  explicit ConstantBuilder(llvm::Module &module) : module(module), context(module.getContext()) {}

  Constant *number(int64_t value) {
    return llvm::ConstantInt::getSigned(llvm::Type::getInt64Ty(context), value);
  }
  Constant *null() { return llvm::ConstantPointerNull::get(llvm::PointerType::get(context, 0)); }
  llvm::GlobalVariable *text(StringRef contents) {
    return define(llvm::ConstantDataArray::getString(context, contents));
  }
  llvm::GlobalVariable *list(ArrayRef<Constant *> fields) {
    return define(llvm::ConstantStruct::getAnon(context, fields));
  }

  Constant *describe(ArrayRef<nn::Port> ports) {
    SmallVector<Constant *> fields;
    for (const nn::Port &port : ports) {
      SmallVector<Constant *> sizes, names;
      for (const nn::Dimension &dimension : port.shape) {
        const auto *name = std::get_if<std::string>(&dimension);
        sizes.push_back(number(name ? STICKLE_DYNAMIC : std::get<int64_t>(dimension)));
        names.push_back(name && !name->empty() ? text(*name) : null());
      }
      fields.append({text(port.name), number(findElementType(port.type)->code),
                     number(port.shape.size()), list(sizes), list(names)});
    }
    return list(fields);
  }

  /// The runtime::StateRule of each.
  Constant *describeRules(ArrayRef<nn::State> states) {
    SmallVector<Constant *> fields;
    for (const nn::State &state : states) {
      SmallVector<Constant *> sizes;
      for (const nn::StartSize &size : state.startShape) {
        if (const auto *like = std::get_if<nn::InputAxis>(&size))
          sizes.append({number(like->first), number(like->second)});
        else
          sizes.append({number(-1), number(std::get<int64_t>(size))});
      }
      fields.append({number(state.result ? int64_t{*state.result} : -1), list(sizes)});
    }
    return list(fields);
  }

private:
  llvm::GlobalVariable *define(Constant *contents) {
    return new llvm::GlobalVariable(module, contents->getType(), /*isConstant=*/true,
                                    llvm::GlobalValue::PrivateLinkage, contents);
  }

  llvm::Module &module;
  llvm::LLVMContext &context;
};

void showToRuntime(llvm::GlobalVariable *global, StringRef name) {
  global->setName(name);
  global->setLinkage(llvm::GlobalValue::ExternalLinkage);
  global->setVisibility(llvm::GlobalValue::HiddenVisibility);
}

} // namespace

void defineProgram(llvm::Module &module, const ProgramFacts &facts) {
  ConstantBuilder constants(module);
  llvm::GlobalVariable *description = constants.text(facts.description);
  description->setSection(runtime::kDescriptionSection);

  llvm::Function *entry = module.getFunction(kEntrySymbol);
  Constant *fallback = module.getFunction(kFallbackSymbol);
  Constant *openAccelerator = constants.null();
  static_assert(std::same_as<decltype(&runtime::stickleOpenAccelerator),
                             decltype(runtime::Program::openAccelerator)>);
  if (facts.nnpaLevel)
    openAccelerator = llvm::Function::Create(
        llvm::FunctionType::get(entry->getReturnType(), /*isVarArg=*/true),
        llvm::GlobalValue::ExternalLinkage, STICKLE_RUNTIME(stickleOpenAccelerator).name, module);

  const auto &[inputs, outputs] = facts.signature;
  auto states = llvm::map_to_vector<0>(facts.states, std::mem_fn(&nn::State::port));
  llvm::GlobalVariable *program =
      constants.list({constants.number(inputs.size()), constants.describe(inputs),
                      constants.number(outputs.size()), constants.describe(outputs), description,
                      entry, fallback ? fallback : constants.null(), constants.text(facts.target),
                      constants.text(facts.cpuFeatures), constants.number(facts.nnpaLevel),
                      openAccelerator, constants.number(states.size()), constants.describe(states),
                      constants.text(facts.stateIdentity), constants.describeRules(facts.states)});
  showToRuntime(program, STICKLE_RUNTIME(stickleProgram).name);
  showToRuntime(constants.text(("run_main_graph" + facts.symbolSuffix).str()),
                STICKLE_RUNTIME(stickleTaggedEntryPoint).name);
  showToRuntime(constants.list(constants.number(facts.nnpaOps)),
                STICKLE_RUNTIME(stickleZdnnOps).name);
  showToRuntime(constants.list(constants.number(facts.reportsSteps)),
                STICKLE_RUNTIME(stickleReportsSteps).name);
}

} // namespace stickle::emit
