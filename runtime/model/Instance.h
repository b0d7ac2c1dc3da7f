// One load of a model: what its calls share. It holds no lock that a child of fork() would have
// to wait for.
#pragma once

#include "runtime/Descriptor.h"
#include "runtime/model/ThreadPool.h"
#include "runtime/model/Variables.h"

namespace stickle::runtime {

class Instance {
public:
  static stickle_status open(const Program &program, const stickle_load_options &options,
                             Instance *&instance, char *message);

  /// `wantedThreads` is 0 for all available cores.
  Instance(const Program &program, int64_t wantedThreads);
  ~Instance();

  /// If the model has state, this is one call of a new session.
  stickle_status run(const stickle_tensor *inputs, int64_t inputCount, stickle_tensor *outputs,
                     int64_t outputCount, stickle_run_details *details, char *message);

  /// `states` are a session's, or null if the model has none.
  stickle_status advance(State *states, const stickle_tensor *inputs, int64_t inputCount,
                         stickle_tensor *outputs, int64_t outputCount, stickle_run_details *details,
                         char *message);

  /// Empties the workspaces that no call is using.
  void trim();

  /// Starts the pool on first use, and again in a child of fork(). Null when memory has run out.
  ThreadPool *findPool();
  /// Fails if the accelerator could not be opened, or is gone.
  stickle_status confirmAccelerator(char *message) const;

  const Program &program;
  const int64_t threads;
  /// What Program::openAccelerator leaves for the calls, in memory for free().
  void *accelerator = nullptr;
  /// Asks the machine anew, since z/VM can move a running guest to another. Null until it is open.
  bool (*hasAccelerator)() = nullptr;
  Variables variables;
  std::atomic<uint64_t> draws{0};

private:
  /// A call's memory, which the next caller takes over.
  struct PooledWorkspace;

  stickle_status initialize(const stickle_load_options &options, char *message);
  stickle_status openAccelerator(const stickle_load_options &options, char *message);
  PooledWorkspace *acquireWorkspace();

  const bool followsCores;
  /// Why the accelerator could not be opened, if it could not.
  char acceleratorComplaint[kMessageBytes] = "";
  std::atomic<PooledWorkspace *> workspaces{nullptr};
  std::atomic<ThreadPool *> pool{nullptr};
};

} // namespace stickle::runtime
