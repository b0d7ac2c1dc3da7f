#include "runtime/model/Signature.h"

#include "runtime/ElementTypes.h"
#include "runtime/model/Arena.h"
#include "runtime/model/Message.h"

namespace stickle::runtime {
namespace {

Message describeInput(char *buffer, const stickle_tensor_info &info) {
  return Message(buffer) << "input '" << Name{info.name} << "' ";
}

void writeDeclaredShape(Message message, const stickle_tensor_info &info) {
  message << '[';
  for (int64_t axis = 0; axis < info.rank; ++axis) {
    message << (axis ? ", " : "");
    if (info.shape[axis] != STICKLE_DYNAMIC)
      message << info.shape[axis];
    else
      message << (info.dim_names[axis] ? info.dim_names[axis] : "?");
  }
  message << ']';
}

bool checkType(const stickle_tensor &input, const stickle_tensor_info &info, char *buffer) {
  if (input.type == info.type)
    return true;
  const ElementType *given = findElementType(input.type);
  const char *expected = findElementType(info.type)->name;
  describeInput(buffer, info) << "has type " << (given ? given->name : "unknown")
                              << ", but the model expects " << expected
                              << "; convert it first, in NumPy with astype(\"" << expected << "\")";
  return false;
}

bool checkShape(const stickle_tensor &input, const stickle_tensor_info &info, char *buffer) {
  auto fits = [](int64_t size, int64_t declared) {
    return declared == STICKLE_DYNAMIC ? size >= 0 : size == declared;
  };
  if (input.rank == info.rank && std::equal(input.shape, input.shape + info.rank, info.shape, fits))
    return true;
  Message message = describeInput(buffer, info);
  if (input.rank < 0 || input.rank > STICKLE_MAX_RANK)
    message << "has rank " << input.rank;
  else
    message << "has shape " << std::span(input.shape, input.rank);
  writeDeclaredShape(message << ", but the model expects ", info);
  return false;
}

bool checkBuffer(const stickle_tensor &input, const stickle_tensor_info &info, char *buffer) {
  std::span shape(input.shape, input.rank);
  int64_t needed = countBytes(input.type, shape), given = input.data ? input.bytes : 0;
  if (needed < 0)
    describeInput(buffer, info) << "has shape " << shape << ", which is too large";
  else if (given < needed)
    describeInput(buffer, info) << "has " << given << " bytes of data, but its shape " << shape
                                << " needs " << needed;
  else if (needed && !isAligned(input))
    describeInput(buffer, info) << "is not aligned for its element type";
  else
    return true;
  return false;
}

} // namespace

int64_t countBytes(int64_t type, std::span<const int64_t> shape) {
  // An empty tensor's other sizes count too: generated code multiplies them into strides.
  int64_t bytes = findElementType(type)->bytes;
  bool empty = false;
  for (int64_t size : shape) {
    empty |= size == 0;
    if (size < 0 || __builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes))
      return -1;
  }
  if (bytes > kMaxAllocationBytes)
    return -1;
  return empty ? 0 : bytes;
}

bool isAligned(const stickle_tensor &tensor) {
  int64_t alignment = findElementType(tensor.type)->numberBytes();
  return (reinterpret_cast<uintptr_t>(tensor.data) & (alignment - 1)) == 0;
}

bool overlap(const stickle_tensor &one, const stickle_tensor &other) {
  auto startsIn = [](const stickle_tensor &inner, const stickle_tensor &outer) {
    auto bytesOf = [](const stickle_tensor &tensor) -> uint64_t {
      return countBytes(tensor.type, std::span(tensor.shape, tensor.rank));
    };
    uint64_t offset =
        reinterpret_cast<uintptr_t>(inner.data) - reinterpret_cast<uintptr_t>(outer.data);
    // The buffer's size settles most pairs without counting.
    return offset < static_cast<uint64_t>(outer.bytes) && offset < bytesOf(outer) && bytesOf(inner);
  };
  return startsIn(one, other) || startsIn(other, one);
}

bool fitSignature(const stickle_tensor *inputs, int64_t count, const stickle_model_info &model,
                  char *buffer) {
  std::span declared(model.inputs, model.input_count);
  if (count != std::ssize(declared)) {
    Message message(buffer);
    message << "got " << count << (count == 1 ? " input" : " inputs") << ", but the model expects "
            << std::ssize(declared);
    for (const stickle_tensor_info &info : declared)
      message << (&info == declared.data() ? ": '" : ", '") << info.name << '\'';
    return false;
  }
  for (int64_t index = 0; index < count; ++index)
    for (auto check : {checkType, checkShape, checkBuffer})
      if (!check(inputs[index], declared[index], buffer))
        return false;
  return true;
}

} // namespace stickle::runtime
