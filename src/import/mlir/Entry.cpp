// Reduces a module to one function whose ops are the user's nodes.
#include "import/mlir/Steps.h"

#include "import/Limits.h"
#include "ir/Nodes.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/Support/FormatVariadic.h"

namespace stickle::mlir_input {
namespace {

/// Nested calls multiply, so a short text can stand for more ops than fit in memory.
constexpr int64_t kMaxInlinedOps = 500'000;

func::FuncOp findEntry(ModuleOp module) {
  if (func::FuncOp main = nn::mainOf(module))
    return main;
  if (Operation *other = module.lookupSymbol("main"))
    refuse(other->getLoc(), "@main must be a func.func");
  SmallVector<StringRef> names;
  for (func::FuncOp function : module.getOps<func::FuncOp>())
    if (function.isPublic())
      names.push_back(function.getName());
  if (names.size() != 1)
    refuse(module.getLoc(), "the entry must be @main or the only public function, but there is {0}",
           names.empty() ? "none" : "@" + llvm::join(names, " and @"));
  return module.lookupSymbol<func::FuncOp>(names.front());
}

class Inliner {
public:
  explicit Inliner(ModuleOp module) : symbols(module) {}

  /// Leaves `function` without calls.
  void flatten(func::FuncOp function) {
    Location loc = function.getLoc();
    if (function.isExternal())
      refuse(loc, "function @{0} has no body", function.getName());
    if (!function.getBody().hasOneBlock() || !isa<func::ReturnOp>(function.front().back()))
      refuse(loc, "function @{0} branches; write its control flow with scf", function.getName());
    if (!active.insert(function).second)
      refuse(loc, "function @{0} is recursive", function.getName());
    if (active.size() > kMaxNesting)
      refuse(loc, "calls nest more than {0} deep", kMaxNesting);
    function.walk([&](func::CallOp call) { expand(call); });
    active.erase(function);
  }

private:
  void expand(func::CallOp call) {
    auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
    if (!callee)
      refuse(call.getLoc(), "function @{0} is in a nested module", call.getCallee());
    flatten(callee);
    Block &body = callee.front();
    body.walk([&](Operation *) { ++inlinedOps; });
    if (inlinedOps > kMaxInlinedOps)
      refuse(call.getLoc(), "the calls expand to over {0} ops", kMaxInlinedOps);
    OpBuilder builder(call);
    IRMapping mapping;
    mapping.map(body.getArguments(), call.getOperands());
    for (Operation &op : body.without_terminator())
      builder.clone(op, mapping);
    for (auto [result, returned] : llvm::zip(call.getResults(), body.back().getOperands()))
      result.replaceAllUsesWith(mapping.lookup(returned));
    call.erase();
  }

  SymbolTable symbols;
  DenseSet<Operation *> active;
  int64_t inlinedOps = 0;
};

std::string nameAt(Location loc, unsigned id) {
  if (auto named = loc->findInstanceOf<NameLoc>())
    return named.getName().str();
  if (auto place = loc->findInstanceOf<FileLineColLoc>())
    return llvm::formatv("line {0}", place.getLine());
  return llvm::formatv("op {0}", id);
}

} // namespace

func::FuncOp isolateEntry(ModuleOp module) {
  func::FuncOp main = findEntry(module);
  Inliner(module).flatten(main);
  // What `@main` still names is a global or a kernel, and kernels name their helpers.
  SymbolTable symbols(module);
  SetVector<Operation *> kept;
  kept.insert(main);
  for (size_t next = 0; next < kept.size(); ++next)
    kept[next]->walk([&](Operation *op) {
      op->getAttrDictionary().walk([&](SymbolRefAttr use) {
        if (Operation *named = symbols.lookup(use.getRootReference()))
          kept.insert(named);
      });
    });
  for (func::FuncOp function : llvm::make_early_inc_range(module.getOps<func::FuncOp>()))
    if (!kept.contains(function))
      function.erase();
  main.setName("main");
  main.setPublic();
  return main;
}

void labelNodes(func::FuncOp main) {
  unsigned id = 0;
  main.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (nn::nodeIdsAt(op->getLoc()).empty())
      op->setLoc(nn::nodeLocation(op->getContext(), id, nameAt(op->getLoc(), id),
                                  op->getName().getStringRef()));
    ++id;
    // The body of a structured op is part of its node.
    if (!isa<linalg::LinalgOp, tensor::GenerateOp, tensor::PadOp>(op))
      return WalkResult::advance();
    op->walk([&](Operation *step) { step->setLoc(op->getLoc()); });
    return WalkResult::skip();
  });
}

} // namespace stickle::mlir_input
