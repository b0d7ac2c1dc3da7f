// The state behind the services that Abi.h offers to generated code.
#pragma once

#include "runtime/model/Arena.h"
#include "runtime/model/FloatEnvironment.h"
#include "runtime/model/Instance.h"
#include "runtime/model/StateChange.h"
#include "runtime/model/StringStore.h"

namespace stickle::runtime {

/// Whose memory an output lies in. A call that fails frees what it allocated.
enum class OutputHome : char { NotYetPlaced, CallersBuffer, Allocated };

/// The memory of one call at a time.
struct Workspace {
  HeapArray<Arena> slots;
  Arena scratch;
  /// What the steps of one nn.call hand to each other.
  HeapArray<Arena> temporaries;
  HeapArray<OutputHome> outputHomes;
  StringStore strings;
  StateChange stateChange;
};

struct Call {
  /// Runs generated code. If that fails, the outputs' `data` and the states are as the caller
  /// passed them.
  stickle_status execute(Entry entry);
  /// Fails if there was no memory for a string.
  stickle_status confirmStrings();

  Instance &instance;
  Workspace &workspace;
  char *message;
  const stickle_tensor *inputs = nullptr;
  stickle_tensor *outputs = nullptr;
  stickle_run_details *details = nullptr;
  /// Null if the model has none.
  State *states = nullptr;

  FloatEnvironment floatEnvironment{};
  ThreadPool *pool = nullptr;
  bool hasVariables = false;
  int64_t saturated = 0;
  /// In a library with probes, range violations are counted here, and do not end the call.
  int64_t *rangeViolations = nullptr;
  int64_t stepStartNs = 0, firstStepStartNs = 0;
  /// When `should_stop` was last called, or else when it first could have been.
  int64_t lastQuestionNs = 0;
  const char *stepName = nullptr;
};

} // namespace stickle::runtime
