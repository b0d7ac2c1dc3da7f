// Calls the compiler on the command line's behalf, and reads its description of a model.
#pragma once

#include "Commands.h"
#include "lib/session/Session.h"

namespace stickle::cli {

/// Throws a Failure if `output` is the model, or another file that the command reads.
void requireNotAnInput(const Arguments &arguments, const std::string &output);

/// Whether `arguments.model` is compiled already, in which case compile flags are a Failure.
bool namesLibrary(const Arguments &arguments);

/// Prints nothing. Without an `output` it only describes the model.
Compilation callCompiler(const std::string &model, const std::string &output,
                         CompileOptions options);

/// Prints the warnings and errors, except that it throws the last error.
void reportDiagnostics(const Compilation &result);

/// Calls the compiler, reports its messages, and returns the model's description.
std::string compileModel(const Arguments &arguments, const std::string &output = "");

/// The target, whether the accelerator is real or simulated, and its share of the work.
std::string summarize(const std::string &description);
bool usesAccelerator(const std::string &description);

/// Loads `arguments.model`, and compiles it first unless it is a library.
session::Session loadModel(const Arguments &arguments);

} // namespace stickle::cli
