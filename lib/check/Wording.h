// How the reports of `stickle check` spell their names and figures.
#pragma once

#include "lib/support/Failure.h"

namespace stickle::check {

/// With U+FFFD for what is not UTF-8, as in the names of a model's description.
std::string toValidUtf8(std::string_view bytes);
/// "3.2e-3"; a dash for NaN, which stands for what was not measured.
std::string spellError(double error);
/// "-12.5", "3.1e9"
std::string spellValue(double value);
/// "1.25 ms"
std::string spellTime(double nanoseconds);
/// "99.7%". It is "100%" or "0%" only if that is exact.
std::string spellShare(double share);

} // namespace stickle::check
