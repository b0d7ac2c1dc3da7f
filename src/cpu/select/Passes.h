// The steps that decide how each contraction is computed, and how constants are stored.
#pragma once

#include "ir/Constants.h"
#include "ir/Nodes.h"
#include "target/Target.h"

#include <set>

namespace stickle::cpu {

/// Rounds the factors of contractions to 16-bit integers where that is faster, but for `heldNodes`,
/// and records each choice in `nodes`.
LogicalResult narrowProducts(ModuleOp module, const Target &target,
                             const std::set<unsigned> &heldNodes, nn::NodeTable &nodes);

/// Turns contractions into cpu.winograd, cpu.direct and cpu.gemm, packs their constant weights,
/// and explains each choice in remarks. A contraction of constants is left to their evaluation.
LogicalResult selectMicroKernels(ModuleOp module, const Target &target, Precision precision,
                                 nn::EvaluateTensors evaluate);

/// The same once no more constants will be evaluated: it takes every contraction, and packs none.
LogicalResult selectUnpacked(ModuleOp module, const Target &target);

/// Transposes the constant operands of other generics into the order in which kernels read them.
LogicalResult alignConstants(ModuleOp module);

} // namespace stickle::cpu
