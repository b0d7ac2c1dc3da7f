// The steps that decide how each contraction is computed, and how constants are stored.
#pragma once

#include "ir/Constants.h"
#include "ir/Nodes.h"
#include "target/Target.h"

#include <set>

namespace stickle::cpu {

/// Whether the model says of some weights that their products may round the other factor.
bool allowsRounding(ModuleOp module);

/// Rounds the factors of contractions to 16-bit integers where the precision or the model allows
/// that and it is faster, but for `heldNodes`, and records each choice in `nodes`.
LogicalResult narrowProducts(ModuleOp module, const Target &target, Precision precision,
                             const std::set<unsigned> &heldNodes, nn::NodeTable &nodes);

/// Turns contractions into cpu.winograd, cpu.direct and cpu.gemm, packs their constant weights,
/// and explains each choice in remarks. A contraction of constants is left to their evaluation.
LogicalResult selectMicroKernels(ModuleOp module, const Target &target, Precision precision,
                                 nn::EvaluateTensors evaluate);

/// The same once no more constants will be evaluated: it takes every contraction, and packs none.
LogicalResult selectUnpacked(ModuleOp module, const Target &target);

/// Has lookups read a product's panels, or shared bytes, instead of a copy of the table.
LogicalResult readPackedTables(ModuleOp module);

/// Transposes the constant operands of other generics into the order in which kernels read them.
LogicalResult alignConstants(ModuleOp module);

} // namespace stickle::cpu
