// Finds the states whose next value is the last one with some entries written into it, and has the
// runtime write only those:
//
//   %present = tensor.concat dim(2) %past, %new    nn.call "stickleWriteState" ins(..., %new, ...)
//                                            =>    %buffer = state.buffer 0
//                                                  %present = tensor.extract_slice %buffer
#pragma once

#include "state/CheckedSizes.h"

namespace stickle::state {

struct InPlaceUpdate {
  BlockArgument past;
  /// A `tensor.concat`, `tensor.insert_slice` or `state.write_entries`. Null if the state never
  /// changes.
  Operation *writer = nullptr;
  unsigned axis = 0;
};

std::optional<InPlaceUpdate> matchInPlace(BlockArgument past, Value present,
                                          const CheckedSizes &sizes);

/// Afterwards only the sizes of `update.past` are read. `index` counts the model's states.
void writeInPlace(const InPlaceUpdate &update, unsigned index);

} // namespace stickle::state
