// A profile takes a kernel's name from the location of its launch, so that is all that changes.
#include "probe/Passes.h"

#include "dialect/nn/Ops.h"

namespace stickle::probe {

void nameLaunchesByIds(ModuleOp module) {
  module.walk([](nn::LaunchOp launch) {
    if (auto node = launch.getLoc()->findInstanceOf<nn::NodeLocAttr>())
      launch->setLoc(nn::nodeLocation(launch.getContext(), node.getId(),
                                      std::to_string(node.getId()), node.getOp()));
  });
}

} // namespace stickle::probe
