// The descriptor that a model library exports.
#include "runtime/Descriptor.h"

#include "runtime/model/Instance.h"

namespace stickle::runtime {

extern "C" STICKLE_API constinit const Descriptor stickleDescriptor = {
    .version = kDescriptorVersion,
    .size = sizeof(Descriptor),
    .info = &stickleProgram.info,
    .open =
        [](const stickle_load_options *options, Instance **instance, char *message) {
          return Instance::open(stickleProgram, *options, *instance, message);
        },
    .run =
        [](Instance *instance, const stickle_tensor *inputs, int64_t inputCount,
           stickle_tensor *outputs, int64_t outputCount, stickle_run_details *details,
           char *message) {
          return instance->run(inputs, inputCount, outputs, outputCount, details, message);
        },
    .close = destroy<Instance>,
    .state = &stickleProgram.state,
    .advance =
        [](Instance *instance, State *states, const stickle_tensor *inputs, int64_t inputCount,
           stickle_tensor *outputs, int64_t outputCount, stickle_run_details *details,
           char *message) {
          return instance->advance(states, inputs, inputCount, outputs, outputCount, details,
                                   message);
        },
    .trim = [](Instance *instance) { instance->trim(); },
};

} // namespace stickle::runtime
