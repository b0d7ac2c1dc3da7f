// What a library says about itself.
#pragma once

#include "driver/Pipeline.h"

namespace stickle {

std::vector<nnpa::NodePlacement> listNodes(const Job &job);

/// The JSON that `inspect` prints, for a job that has been through placement.
std::string describeJob(const Job &job, StringRef modelBytes);

} // namespace stickle
