// The rewrites that make, refine and take apart nn.attention.
#pragma once

#include "Mlir.h"

namespace stickle::simplify {

/// Spells out each nn.attention, or only those whose products a GEMM of fixed sizes does as well.
LogicalResult expandAttention(ModuleOp module, bool onlyPlain);

/// Makes nn.attention of a product, a softmax and a second product.
LogicalResult raiseAttention(ModuleOp module);

/// Takes once the keys, values and masks that are repeated for several heads of an nn.attention.
LogicalResult shareHeads(ModuleOp module);

/// Lets each nn.attention skip the keys that its masks hide, and keeps the masks out of memory.
LogicalResult findSpans(ModuleOp module);

} // namespace stickle::simplify
