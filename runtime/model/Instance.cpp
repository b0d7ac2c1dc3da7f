#include "runtime/model/Instance.h"

#include "runtime/model/AvailableCores.h"
#include "runtime/model/Call.h"
#include "runtime/model/CpuFeatures.h"
#include "runtime/model/Message.h"
#include "runtime/model/Signature.h"

#include <memory>
#include <utility>

namespace stickle::runtime {
namespace {

constexpr int64_t kMaxThreads = 1024;

#if defined(__s390x__)
constexpr bool kMayHaveAccelerator = true;
#else
constexpr bool kMayHaveAccelerator = false;
#endif

bool blamesAccelerator(stickle_status status) {
  return status == STICKLE_ERROR_MACHINE || status == STICKLE_ERROR_RANGE ||
         status == STICKLE_ERROR_ACCELERATOR;
}

} // namespace

struct alignas(kCacheLineBytes) Instance::PooledWorkspace {
  std::atomic<bool> taken{true};
  PooledWorkspace *next = nullptr;
  Workspace workspace;
};

stickle_status Instance::open(const Program &program, const stickle_load_options &options,
                              Instance *&instance, char *message) {
  if (const char *feature = findMissingFeature(program.cpuFeatures)) {
    Message(message) << "the model was compiled for " << program.target << ", and this CPU lacks "
                     << feature << "; compile it again with another --target";
    return STICKLE_ERROR_MACHINE;
  }
  if (options.threads < 0 || options.threads > kMaxThreads) {
    Message(message) << "the thread count is " << options.threads << ", but must be from 1 to "
                     << kMaxThreads << ", or 0 for all cores";
    return STICKLE_ERROR_INPUT;
  }
  instance = create<Instance>(program, options.threads);
  stickle_status status =
      instance ? instance->initialize(options, message) : failForMemory(message);
  if (status != STICKLE_OK)
    destroy(std::exchange(instance, nullptr));
  return status;
}

Instance::Instance(const Program &program, int64_t wantedThreads)
    : program(program), threads(wantedThreads ? wantedThreads : countAvailableCores()),
      followsCores(wantedThreads == 0) {}

stickle_status Instance::initialize(const stickle_load_options &options, char *message) {
  if (!program.openAccelerator)
    return STICKLE_OK;
  stickle_status status =
      openAccelerator(options, program.fallback ? acceleratorComplaint : message);
  return program.fallback ? STICKLE_OK : status;
}

stickle_status Instance::openAccelerator(const stickle_load_options &options, char *message) {
  if (lacksNnpaInstructions(program.cpuFeatures)) {
    Message(message) << "the model needs the NNPA accelerator of a z" << program.nnpaLevel
                     << ", and this machine has none";
    return STICKLE_ERROR_MACHINE;
  }
  const char *simulator = nullptr;
  if (options.simulate || !kMayHaveAccelerator)
    simulator = options.simulator ? options.simulator : "libzdnn-sim.so";
  Workspace workspace;
  Call call{*this, workspace, message};
  return static_cast<stickle_status>(program.openAccelerator(&call, program.nnpaLevel, simulator));
}

stickle_status Instance::confirmAccelerator(char *message) const {
  if (*acceleratorComplaint)
    Message(message) << acceleratorComplaint;
  else if (hasAccelerator && !hasAccelerator())
    Message(message) << "the machine has lost its NNPA accelerator since the model was loaded";
  else
    return STICKLE_OK;
  return STICKLE_ERROR_MACHINE;
}

Instance::~Instance() {
  destroy(pool.load());
  free(accelerator);
  for (PooledWorkspace *next = workspaces; next;) {
    PooledWorkspace *pooled = std::exchange(next, next->next);
    // In a child of fork(), the parent's call may have stopped halfway through replacing an arena.
    if (!pooled->taken)
      destroy(pooled);
  }
}

Instance::PooledWorkspace *Instance::acquireWorkspace() {
  for (PooledWorkspace *pooled = workspaces; pooled; pooled = pooled->next)
    if (!pooled->taken && !pooled->taken.exchange(true))
      return pooled;
  PooledWorkspace *pooled = create<PooledWorkspace>();
  if (!pooled)
    return nullptr;
  while (!workspaces.compare_exchange_weak(pooled->next, pooled)) {
  }
  return pooled;
}

void Instance::trim() {
  for (PooledWorkspace *pooled = workspaces; pooled; pooled = pooled->next) {
    if (pooled->taken.exchange(true))
      continue;
    std::destroy_at(&pooled->workspace);
    std::construct_at(&pooled->workspace);
    pooled->taken.store(false, std::memory_order_release);
  }
}

ThreadPool *Instance::findPool() {
  ThreadPool *current = pool;
  if (current && !current->wasInherited())
    return current;
  // Workers get this thread's affinity, and a server may have narrowed that since the load.
  auto *fresh =
      create<ThreadPool>(followsCores ? std::min(threads, countAvailableCores()) : threads);
  // An inherited pool is abandoned, since another of the child's threads may be looking at it.
  if (pool.compare_exchange_strong(current, fresh))
    return fresh;
  destroy(fresh);
  return current;
}

stickle_status Instance::run(const stickle_tensor *inputs, int64_t inputCount,
                             stickle_tensor *outputs, int64_t outputCount,
                             stickle_run_details *details, char *message) {
  HeapArray<State> states;
  if (!states.growTo(program.state.count))
    return failForMemory(message);
  stickle_status status =
      advance(states.begin(), inputs, inputCount, outputs, outputCount, details, message);
  std::ranges::for_each(states, clear);
  return status;
}

stickle_status Instance::advance(State *states, const stickle_tensor *inputs, int64_t inputCount,
                                 stickle_tensor *outputs, int64_t outputCount,
                                 stickle_run_details *details, char *message) {
  if (!fitSignature(inputs, inputCount, program.info, message))
    return STICKLE_ERROR_INPUT;
  if (outputCount != program.info.output_count) {
    Message(message) << "the output count is " << outputCount << ", but the model has "
                     << program.info.output_count;
    return STICKLE_ERROR_INPUT;
  }
  PooledWorkspace *pooled = acquireWorkspace();
  if (!pooled)
    return failForMemory(message);

  Call call{*this, pooled->workspace, message, inputs, outputs, details, states};
  stickle_status status = confirmAccelerator(message);
  if (status == STICKLE_OK)
    status = call.execute(program.entry);
  // The message of the first attempt stays, as the reason for the second.
  bool fallsBack = program.fallback && blamesAccelerator(status);
  if (fallsBack)
    status = call.execute(program.fallback);
  pooled->taken.store(false, std::memory_order_release);

  if (details) {
    details->saturated = call.saturated;
    details->fell_back = fallsBack;
  }
  return status;
}

} // namespace stickle::runtime
