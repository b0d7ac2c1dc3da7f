#include "driver/Pipeline.h"

#include "ir/Signature.h"
#include "runtime/include/stickle.h"

#include "llvm/ADT/StringExtras.h"

namespace stickle {
namespace {

LogicalResult checkPort(Location loc, StringRef role, const nn::Port &port) {
  if (port.shape.size() > STICKLE_MAX_RANK)
    return emitError(loc) << role << " '" << port.name << "' has " << port.shape.size()
                          << " dimensions, and the limit is " << STICKLE_MAX_RANK;
  SmallVector<StringRef> names{port.name};
  for (const nn::Dimension &dimension : port.shape)
    if (const auto *name = std::get_if<std::string>(&dimension))
      names.push_back(*name);
  for (StringRef name : names)
    if (name.contains('\0'))
      return emitError(loc) << "an " << role << " has a zero byte in the name '"
                            << llvm::join(llvm::split(name, '\0'), "\\0") << "'";
  return success();
}

} // namespace

LogicalResult checkPorts(ModuleOp module) {
  nn::Signature signature = nn::signatureOf(nn::mainOf(module));
  for (auto [role, ports] : {std::pair("input", &signature.inputs), {"output", &signature.outputs}})
    for (const nn::Port &port : *ports)
      if (failed(checkPort(UnknownLoc::get(module.getContext()), role, port)))
        return failure();
  return success();
}

} // namespace stickle
