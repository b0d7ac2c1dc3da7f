#include "emit/Parts.h"

#include "emit/Entry.h"

#include <map>

namespace stickle::emit {
namespace {

/// LLVM takes some 30 ms over this many ops, which is ten times what setting it up for a part
/// takes.
constexpr int64_t kOpsPerPart = 1500;

int64_t countOps(Operation *function) {
  int64_t count = 0;
  function->walk([&](Operation *) { ++count; });
  return count;
}

bool isCalledWhereItLies(Operation *op) {
  auto function = dyn_cast<func::FuncOp>(op);
  return function && function.getNoInline();
}

/// Declares what `part` calls in other parts, and copies in whatever else it refers to.
void complete(ModuleOp part, const SymbolTable &all) {
  SetVector<Operation *> members(llvm::from_range, llvm::make_pointer_range(part.getOps()));
  auto builder = OpBuilder::atBlockEnd(part.getBody());
  for (size_t next = 0; next < members.size(); ++next) {
    std::optional<SymbolTable::UseRange> uses = SymbolTable::getSymbolUses(members[next]);
    for (const SymbolTable::SymbolUse &use : uses.value_or(SymbolTable::UseRange({}))) {
      Operation *used = all.lookup(use.getSymbolRef().getRootReference());
      if (!used || members.contains(used) || SymbolTable::lookupSymbolIn(part, use.getSymbolRef()))
        continue;
      if (isCalledWhereItLies(used))
        builder.cloneWithoutRegions(*used);
      else
        members.insert(builder.clone(*used));
    }
  }
}

} // namespace

SmallVector<OwningOpRef<ModuleOp>> cutIntoParts(ModuleOp module, ArrayRef<Operation *> kernels) {
  SymbolTable all(module);
  DenseSet<Operation *> launched(llvm::from_range, kernels);
  // The largest come first, so that no core is left with one of them at the end.
  std::multimap<int64_t, func::FuncOp, std::greater<>> functions;
  for (auto function : module.getOps<func::FuncOp>())
    if (launched.contains(function) || isCalledWhereItLies(function))
      functions.emplace(countOps(function), function);

  SmallVector<OwningOpRef<ModuleOp>> parts;
  int64_t room = 0;
  for (auto [ops, function] : functions) {
    if (room <= 0) {
      parts.emplace_back(ModuleOp::create(module.getLoc()));
      room = kOpsPerPart;
    }
    room -= ops;
    Block *body = parts.back()->getBody();
    function->moveBefore(body, body->end());
    if (launched.contains(function))
      wrapKernel(function);
  }
  for (const OwningOpRef<ModuleOp> &part : parts)
    complete(*part, all);
  return parts;
}

} // namespace stickle::emit
