// How a dialect tells sizeOf the sizes of its ops' results.
#pragma once

#include "size/Size.h"

#include "mlir/IR/DialectInterface.h"

namespace stickle::nn {

class SizeInterface : public DialectInterface::Base<SizeInterface> {
public:
  explicit SizeInterface(Dialect *dialect) : Base(dialect) {}
  virtual std::optional<Size> sizeOf(OpResult result, unsigned axis) const = 0;
};

} // namespace stickle::nn
