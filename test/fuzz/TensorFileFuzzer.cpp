// Feeds the three readers of tensor files, which may refuse but never crash. Whatever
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

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  for (const Tensor &tensor : parse({data, size})) {
    Tensor again = parseNpy(formatNpy(tensor));
    if (again.shape != tensor.shape || again.data != tensor.data ||
        std::ssize(toNumbers(tensor)) < countElements(tensor.shape))
      abort();
  }
  return 0;
}
