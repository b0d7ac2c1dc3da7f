// MLIR's parsers trust their input: text that nests deeply overflows their stack or takes quadratic
// time, and damaged bytecode can send them anywhere. Neither may end in a signal, hang, or fill the
// machine's memory.
#pragma once

#include <functional>
#include <string>

namespace stickle::cli {

/// For CompileOptions::guardParser. While `parse` runs, the process's memory and CPU time are
/// limited in proportion to the file, and a crash ends it as any bad model does: with a message and
/// status 1.
void guardParser(const std::string &path, size_t fileBytes, const std::function<void()> &parse);

} // namespace stickle::cli
