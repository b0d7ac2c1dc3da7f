// What generated code calls to work on strings, to look keys up, and to take inputs that are
// bundles of tensors. Each is the callee of an nn.call. Strings are handles, as StringStore.h
// explains, and `count` is the number of elements in each tensor that has no size of its own.
#pragma once

#include "runtime/Abi.h"

namespace stickle::runtime {

/// How a number is written as text.
enum class Notation : int64_t { Signed, Unsigned, EightDigits, SixDecimals };

extern "C" {

// Ports.cpp

/// Comes before any other call of this file, if the model has constant strings.
int32_t stickleUseConstantStrings(Call *call, const char *node, int64_t count,
                                  const int64_t *offsets, const char *bytes);
/// Checks input number `input`, which holds where each string ends, and the next one, which holds
/// their bytes.
int32_t stickleReadStrings(Call *call, const char *node, int64_t input, int64_t count,
                           int64_t *strings);
int32_t stickleMeasureStrings(Call *call, const char *node, int64_t count, const int64_t *strings,
                              int64_t *ends, int64_t *totalBytes);
int32_t stickleWriteStrings(Call *call, const char *node, int64_t count, const int64_t *strings,
                            char *bytes);
/// Checks input number `input`, which has a row for each tensor of a sequence, against the
/// `declared` sizes and the number of `elements`. With `ranksVary`, a row may end in -1s. Each row
/// of `table` gets a tensor's offset, and then its row.
int32_t stickleLocateTensors(Call *call, const char *node, int64_t input, int64_t elements,
                             int64_t ranksVary, const int64_t *declared, int64_t *table);

// Lookup.cpp

/// Gives the position of each among the `keys`, or -1. `slots` is as KeyTable.h describes.
int32_t stickleFindStrings(Call *call, const char *node, int64_t seed, int64_t slotCount,
                           const int32_t *slots, const int64_t *keys, int64_t count,
                           const int64_t *strings, int64_t *positions);
int32_t stickleFindNumbers(Call *call, const char *node, int64_t seed, int64_t slotCount,
                           const int32_t *slots, const int64_t *keys, int64_t count,
                           const int64_t *numbers, int64_t *positions);
/// Follows the n-grams in each row of `words` through a trie, and counts the visits to each node.
/// Node 0 is the root, and the edge into node `i + 1` has `keys[i]`, as KeyTable.h describes.
int32_t stickleCountGrams(Call *call, const char *node, int64_t seed, int64_t slotCount,
                          const int32_t *slots, const int64_t *keys, int64_t nodeCount,
                          int64_t maxSkip, int64_t rows, int64_t length, const int64_t *words,
                          float *visits);

// Elementwise.cpp

int32_t stickleEqualStrings(Call *call, const char *node, int64_t count, const int64_t *left,
                            const int64_t *right, bool *areEqual);
int32_t stickleJoinStrings(Call *call, const char *node, int64_t count, const int64_t *left,
                           const int64_t *right, int64_t *joined);
/// Gives numbers that are ordered as the strings' bytes are.
int32_t stickleRankStrings(Call *call, const char *node, int64_t count, const int64_t *strings,
                           int64_t *scratch, int64_t *ranks);
/// Replaces each character that is in `from`, which is sorted, by the one beside it in `to`.
int32_t stickleReplaceCharacters(Call *call, const char *node, int64_t pairs, const int32_t *from,
                                 const int32_t *to, int64_t count, const int64_t *strings,
                                 int64_t *replaced);

// Numbers.cpp. A number is the 64 bits of an integer or a double, as the notation implies.

int32_t stickleFormatNumbers(Call *call, const char *node, Notation notation, int64_t count,
                             const uint64_t *numbers, int64_t *strings);
/// An integer must fit in `bits`.
int32_t stickleParseNumbers(Call *call, const char *node, Notation notation, int64_t bits,
                            int64_t count, const int64_t *strings, uint64_t *numbers);

// Tokens.cpp. An automaton is as Automaton.h describes. A string's pieces are a run of handles,
// given by the first and their number.

int32_t stickleMatchWhole(Call *call, const char *node, const int32_t *automaton, int64_t count,
                          const int64_t *strings, bool *matches);
/// An empty `delimiter` stands for any run of spaces. A negative `maxSplits` is no limit.
int32_t stickleSplitStrings(Call *call, const char *node, const int64_t *delimiter,
                            int64_t maxSplits, int64_t count, const int64_t *strings,
                            int64_t *firsts, int64_t *lengths);
/// Replaces each run of pieces by the matches in them or, with `keepsGaps`, by what lies between
/// the matches. Pieces of fewer than `minCharacters` are dropped.
int32_t stickleCutPieces(Call *call, const char *node, const int32_t *automaton, int64_t keepsGaps,
                         int64_t minCharacters, int64_t count, int64_t *firsts, int64_t *lengths);
}

} // namespace stickle::runtime
