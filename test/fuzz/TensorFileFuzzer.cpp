// Feeds the readers of tensor files, which may refuse but never crash. Whatever
// they accept must survive being saved and read again.
#include "lib/support/Failure.h"
#include "lib/tensorio/ElementValues.h"
#include "lib/tensorio/Npy.h"
#include "lib/tensorio/TestData.h"

using namespace stickle::tensorio;

namespace {

std::vector<Tensor> parse(std::string_view file) try {
  if (isNpz(file))
    return parseNpz(file);
  return {file.starts_with('\x93') ? parseNpy(file) : parseTensorProto(file)};
} catch (const stickle::Failure &) {
  return {};
}

void parseContainers(std::string_view file) {
  static constexpr int64_t kShape[] = {STICKLE_DYNAMIC, 2};
  static constexpr stickle_tensor_info kStrings{"s", stickle::kStringType.code, 1, kShape},
      kFloats{"f", STICKLE_FLOAT32, 1, kShape}, kSizes{"i", STICKLE_INT64, 2, kShape},
      kFlag{"b", STICKLE_BOOL};
  static constexpr stickle_tensor_info kSequence[] = {kStrings, kSizes, kFlag},
                                       kMap[] = {kStrings, kFloats};
  using enum Port::Container;
  for (const Port &port :
       {Port{"x", kSequence, Sequence}, Port{"x", kSequence, Sequence, true}, Port{"x", kMap, Map},
        Port{"x", {&kFloats, 1}, LabeledRows, false, {"1"}}}) {
    try {
      parsePortProto(file, port);
    } catch (const stickle::Failure &) {
      continue;
    }
  }
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  parseContainers({data, size});
  for (const Tensor &tensor : parse({data, size})) {
    // NumPy drops the zeros at the end of a string.
    if (tensor.text.find('\0') != std::string::npos)
      continue;
    Tensor again = parseNpy(formatNpy(tensor));
    if (again.shape != tensor.shape || again.data != tensor.data || again.text != tensor.text ||
        std::ssize(toNumbers(tensor)) < countElements(tensor.shape))
      abort();
  }
  return 0;
}
