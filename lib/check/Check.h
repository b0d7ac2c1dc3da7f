// Checks that the accelerator, or 16-bit products, keep a model right, finds the node at fault, and
// repairs the placement. docs/check.md describes the results.
#pragma once

#include "lib/check/Options.h"
#include "lib/check/report/Report.h"

namespace stickle::check {

/// A model that fails its gates gives a report. A bad model, sample or option throws a Failure.
Report checkModel(Options options, const Compiler &compile, const Listener &listener);

} // namespace stickle::check
