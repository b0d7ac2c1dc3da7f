// Finds the arithmetic whose results become indices or truth values. There, a rounding error does
// not move a result a little: it picks another row of a table, or another branch of a tree.
#pragma once

#include "ir/Constants.h"

namespace stickle::nnpa {

/// The ops of floats that lead, with no layer of weights in between, to an index, a size or an
/// output of 32 or 64-bit integers. Where the way is through a comparison, as with ArgMax, only
/// those count that start from integers or sizes. Those also count if they are only compared,
/// rounded or taken as angles, as positions are.
DenseSet<Operation *> findIndexArithmetic(ModuleOp module, nn::ConstantAnalysis &constants);

/// Whether `op` is a product of floats that is compared, as by a tree, or cut to an index, with at
/// most a scale and a bias in between.
bool isComparedProduct(Operation *op, nn::ConstantAnalysis &constants);

} // namespace stickle::nnpa
