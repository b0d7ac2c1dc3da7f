// A branch in vector code, for work that few lanes ever need.
#pragma once

#include "ir/Expr.h"

namespace stickle::nn {

/// One `i1` that says whether any lane is set.
Value any(const Expr &mask);
/// `usual`, but what `rare` builds in the lanes of `mask`. That runs only if some lane needs it.
Expr withRareCase(const Expr &usual, const Expr &mask, function_ref<Expr()> rare);

} // namespace stickle::nn
