// The contents of the tensors that a model stores, in its own file or in files beside it.
#pragma once

#include "import/onnx/file/Proto.h"
#include "import/onnx/values/Tensor.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

namespace stickle::onnx {

/// The file that an external tensor's `location` names, for the model at the path `model`.
SmallString<256> pathBeside(StringRef model, StringRef location);

class Weights {
public:
  explicit Weights(std::shared_ptr<llvm::MemoryBuffer> model) : model(std::move(model)) {}

  /// A constant. It is a view into the mapped file wherever the stored form allows.
  Tensor load(const TensorProto &proto);

private:
  struct Bytes {
    StringRef contents;
    std::shared_ptr<const void> owner;
  };

  struct ExternalFile {
    std::shared_ptr<llvm::MemoryBuffer> contents;
    uint64_t claimedBytes = 0;
  };

  Bytes storedBytes(const TensorProto &proto, DType dtype);
  Bytes externalBytes(const TensorProto &proto, uint64_t expected);
  Bytes wholeBytes(const TensorProto &proto, DType dtype);
  Tensor loadDense(const TensorProto &proto);

  std::shared_ptr<llvm::MemoryBuffer> model;
  std::map<llvm::sys::fs::UniqueID, ExternalFile> externalFiles;
  /// A function's constants are stored once, however often it is called.
  DenseMap<const TensorProto *, TypedAttr> loaded;
};

} // namespace stickle::onnx
