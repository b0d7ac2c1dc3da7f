#include "lib/check/Wording.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <nlohmann/json.hpp>

namespace stickle::check {
namespace {

/// "3.2e-03" becomes "3.2e-3", and "1e+09" becomes "1e9".
std::string shortenExponent(const std::string &number) {
  size_t mark = number.find('e');
  if (mark == std::string::npos)
    return number;
  return concat(number.substr(0, mark + 1), std::stoi(number.substr(mark + 1)));
}

} // namespace

std::string toValidUtf8(std::string_view bytes) {
  using Json = nlohmann::json;
  return Json::parse(Json(bytes).dump(-1, ' ', false, Json::error_handler_t::replace));
}

std::string spellError(double error) {
  if (std::isnan(error))
    return "-";
  if (error == 0 || error >= 0.1)
    return spellValue(error);
  return shortenExponent(concat(std::scientific, std::setprecision(1), error));
}

std::string spellValue(double value) {
  constexpr int kDigits = 3;
  if (std::abs(value) >= 100 && std::abs(value) < 1e6)
    return std::to_string(std::llround(value));
  return shortenExponent(concat(std::setprecision(kDigits), value));
}

std::string spellTime(double nanoseconds) {
  if (nanoseconds >= 1e9)
    return spellValue(nanoseconds / 1e9) + " s";
  if (nanoseconds >= 1e6)
    return spellValue(nanoseconds / 1e6) + " ms";
  return spellValue(std::round(nanoseconds) / 1e3) + " us";
}

std::string spellShare(double share) {
  if (share <= 0 || share >= 1)
    return share <= 0 ? "0%" : "100%";
  return share < 0.001 ? "<0.1%" : percent(std::min(share, 0.999), 1);
}

} // namespace stickle::check
