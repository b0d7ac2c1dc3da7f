// The loops of each kind of kernel. Each function writes the kernel's body and gives its number of
// work items.
#pragma once

#include "cpu/Fusion.h"
#include "dialect/nn/Ops.h"

namespace stickle::cpu {

/// An item is a block of the stage's domain.
Size writeMap(Kernel &kernel, const Stage &stage, const OpSet &inlined);
/// An item is a row, taken through every stage.
Size writeRows(Kernel &kernel, const RowGroup &group, const OpSet &inlined);
/// An item is a block of rows and columns of one matrix product.
Size writeContraction(Kernel &kernel, const Stage &stage, const OpSet &inlined);
/// An item is a block of rows, with all their columns.
Size writeDirectProduct(Kernel &kernel, const Stage &stage, const OpSet &inlined);
/// An item is a line of the last of some direct products; see Lines.h.
Size writeLines(Kernel &kernel, const RowGroup &group, const OpSet &inlined);
/// An item is a block of queries, taken through a product, a chain of rows and a second product.
Size writeAttention(Kernel &kernel, const RowGroup &group, const OpSet &inlined);
/// An item is a block of tiles and of result channels.
Size writeWinograd(Kernel &kernel, const Stage &stage, const OpSet &inlined);
/// The one item is the op's own code.
Size writeLoops(Kernel &kernel, nn::LoopsOp op);

/// One of `rows` rows of each stage. All but the last stage keep theirs in scratch.
void writeRow(Kernel &kernel, ArrayRef<const Stage *> stages, const OpSet &inlined,
              const Size &rows, const Size &row);

} // namespace stickle::cpu
