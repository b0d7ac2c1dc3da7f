// What one call does to a session's states: everything if it succeeds, and otherwise nothing.
//
// A state that is replaced gets its next value in spare memory. One that is written in place keeps
// its old shape until the end, and a journal holds whatever was overwritten.
#pragma once

#include "runtime/Abi.h"
#include "runtime/model/Heap.h"

namespace stickle::runtime {

class StateChange {
public:
  /// What a state will be if the call succeeds.
  struct Next {
    int64_t shape[STICKLE_MAX_RANK];
    int64_t zeroEntries;
    /// Whether generated code has the address of the buffer.
    bool isLent;
  };

  /// Makes the states of a new session zeros. If this fails, `finish` must still follow.
  stickle_status begin(const Program &program, State *states, const stickle_tensor *inputs,
                       char *message);
  void finish(bool succeeded);

  /// The inputs and then the states, as the entry takes them.
  const stickle_tensor *arguments() const { return allArguments.begin(); }
  const State &current(int64_t index) const { return states[index]; }
  Next &next(int64_t index) const { return nexts[index]; }

  // These fail when memory has run out.

  /// Where the entry's result number `result` goes, which replaces a state.
  void *placeResult(int64_t result, const int64_t *shape);
  /// Makes room for `length` entries along `axis`, which the state then has in the next call.
  [[nodiscard]] bool extend(int64_t index, int64_t axis, int64_t length);
  /// Must come before these bytes of a state are overwritten, which happens at most once.
  [[nodiscard]] bool remember(char *start, int64_t bytes);

private:
  bool start(int64_t index, const stickle_tensor *inputs);
  void commit(int64_t index);
  void undoWrites();

  const Program *program = nullptr;
  State *states = nullptr;
  bool isFirstCall = false;
  HeapArray<stickle_tensor> allArguments;
  HeapArray<Next> nexts;
  /// Each record is a Span and then its old contents.
  HeapArray<char> journal;
  int64_t journalBytes = 0;
};

} // namespace stickle::runtime
