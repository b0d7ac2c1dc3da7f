// The contract between generated code and the runtime that is linked with it into every model
// library. Both halves come from one compiler, so it is private and free to change; what a library
// shows to the outside is in Descriptor.h.
//
// Every field and argument is a pointer or an i64, which spares generated code each target's rules
// for padding and extension. A status is a stickle_status, and 0 is success.
#pragma once

#include "State.h"

namespace stickle::runtime {

/// The state of one running call, opaque to generated code.
struct Call;

/// Computes work items [begin, end). `scratch` is the running thread's own, and keeps its
/// contents between that thread's calls in one launch. Its first kClearedScratchBytes start as
/// zeros.
using Kernel = void (*)(const void *arguments, int64_t begin, int64_t end, void *scratch);
inline constexpr int64_t kClearedScratchBytes = 64;

/// Computes the outputs. The inputs have been checked against the signature: count, type, rank,
/// fixed sizes, and that no size is negative or overflows.
/// They are aligned for their element type only, and nothing past their end may be read.
/// A session's states follow them. Of one that is updated in place, only the shape may be read.
/// After any failure, it just returns the status: the runtime releases whatever was allocated.
using Entry = int64_t (*)(Call *call, const stickle_tensor *inputs);

/// How one of a session's states starts, and how it changes.
struct StateRule {
  /// The size on axis `number` of an input of the first call or, if `input` is -1, `number` itself.
  struct StartSize {
    int64_t input, number;
  };

  /// The output, counting on from the caller's, that replaces it. -1 if it is updated in place.
  int64_t result;
  const StartSize *startShape;
};

/// What the compiler says about the model.
struct Program {
  stickle_model_info info;
  Entry entry;
  /// The same model for the CPU alone, which runs when the accelerator is missing or makes `entry`
  /// fail. Null without --nnpa-fallback.
  Entry fallback;
  const char *target; ///< As `--target` spells it, for messages.
  /// Every LLVM feature that the code may use, implied ones included: "+avx,+avx2,+fma".
  const char *cpuFeatures;
  int64_t nnpaLevel; ///< 16, 17, or 0 for none.
  /// Null, or makes zDNN ready on each load. `simulator` is the library to use in its place, or
  /// null for the real one. Reports failure through stickleFail.
  int64_t (*openAccelerator)(Call *call, int64_t nnpaLevel, const char *simulator);
  StateInfo state;
  const StateRule *stateRules;
};

/// Arena slots and thread scratch start on a page, as the accelerator's buffers must.
inline constexpr int64_t kArenaAlignment = 4096;
/// This many bytes past the end of a slot or of scratch may be read.
inline constexpr int64_t kArenaSlackBytes = 256;

/// The functions that onnx-mlir's loaders look for under a second name.
inline constexpr const char *kTaggedFunctions[] = {"run_main_graph", "omQueryEntryPoints",
                                                   "omInputSignature", "omOutputSignature",
                                                   "omCompilationInfo"};

/// No machine has this much. Below it, the sum of a model's tensors stays in range.
inline constexpr int64_t kMaxTensorBytes = int64_t{1} << 44;

extern "C" {

/// Defined by generated code, with hidden visibility.
extern const Program stickleProgram;
/// Likewise: "run_main_graph_TAG". The link gives each of kTaggedFunctions a second name that ends
/// in the same "_TAG", by which onnx-mlir's loaders look for it.
extern const char stickleTaggedEntryPoint[];
/// Likewise: whether each call prints the times of its steps, as onnx-mlir's --profile-ir asks.
extern const int64_t stickleReportsSteps;

/// The size of a tensor that `node` is about to make. If there can be no such tensor, it sets the
/// message and returns a negated status.
int64_t stickleCountBytes(Call *call, const char *node, int64_t elementBytes, int64_t rank,
                          const int64_t *shape);

/// Returns uninitialized memory that stays valid until the call ends or asks for `slot` again.
/// Slots are numbered densely from 0, and kept for the next call. A negative size stands for one
/// that overflowed. After null, return STICKLE_ERROR_MEMORY: the message is set.
void *stickleArena(Call *call, int64_t slot, int64_t bytes);

/// Gives output `index` its shape, of the declared rank, and sets `*data` to where it goes: memory
/// aligned for the element type only, with no slack. Called once for each output.
int64_t stickleOutput(Call *call, int64_t index, const int64_t *shape, void **data);

/// Where state `index` lies at the moment. The memory stays valid until the call ends.
const stickle_tensor *stickleStateBuffer(Call *call, int64_t index);

/// Runs `kernel` over items [0, items), on as many threads as the work is worth, and returns when
/// all are done. `cycles` estimates the time of all items on one core. `flops`, and `name`, which
/// lists the user's nodes, are for profiles.
int64_t stickleLaunch(Call *call, Kernel kernel, const void *arguments, int64_t items,
                      int64_t scratchBytes, int64_t cycles, int64_t flops, const char *name);

/// Fails if the caller wants the call to stop. Launches and named steps ask by themselves.
int64_t stickleCheckStop(Call *call);

/// Has this thread count denormal numbers as zero, or no longer. A kernel that turns it on around
/// its multiplications turns it off again before it does anything else.
void stickleFlushDenormals(int64_t flush);

/// Sets the call's message to "`node`: `format`" and returns `status`. Each `{}` in `format` takes
/// the next of `values`, unless that is null. `node` is plain text, and may be null.
int64_t stickleFail(Call *call, int64_t status, const char *node, const char *format,
                    const int64_t *values);

/// Tells the caller which case of `--accept` avoids the failure that follows. It never fails.
int64_t stickleOfferRemedy(Call *call, const char *remedy);

/// The call's count of saturated values, to which kernels add atomically.
int64_t *stickleSaturated(Call *call);

/// Gives the next zDNN call or algorithm its name in profiles.
int64_t stickleNameStep(Call *call, const char *name);
/// Bracket work that is no launch, such as a zDNN call, so that profiles show it.
void stickleBeginStep(Call *call);
void stickleEndStep(Call *call, const char *name, int64_t flops);

/// Gives each draw of one loaded model, on whichever thread, a serial number of its own.
int32_t stickleCountDraw(Call *call, const char *node, uint64_t *serial);
}

} // namespace stickle::runtime
