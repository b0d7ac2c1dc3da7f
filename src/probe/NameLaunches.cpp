// A profile takes a kernel's name from the location of its launch, so that is all that changes.
#include "probe/Passes.h"

#include "ir/PureCalls.h"

namespace stickle::probe {

void nameLaunchesByIds(ModuleOp module) {
  module.walk([](Operation *launch) {
    if (!isa<nn::LaunchOp>(launch) && !nn::isPureCall(launch))
      return;
    if (auto node = launch->getLoc()->findInstanceOf<nn::NodeLocAttr>())
      launch->setLoc(nn::nodeLocation(launch->getContext(), node.getId(),
                                      std::to_string(node.getId()), node.getOp()));
  });
}

} // namespace stickle::probe
