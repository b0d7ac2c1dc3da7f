#include "import/FileKind.h"

namespace stickle {
namespace {

using llvm::StringLiteral;

struct FileKind {
  StringLiteral magic, what;
  size_t offset = 0;
};

constexpr StringLiteral kPickle = "a Python pickle; export its model to ONNX, or if it is from "
                                  "XGBoost or LightGBM, save it with save_model";
constexpr StringLiteral kOldXGBoost = "in XGBoost's old binary format; save it as .json or .ubj";
constexpr StringLiteral kXGBoostDump = "what XGBoost's dump_model writes; use save_model";

constexpr FileKind kFileKinds[] = {
    {"PK\x03\x04", "a zip archive, such as a PyTorch or Keras checkpoint; export it to ONNX"},
    {"\x80\x02", "a Python pickle, such as a PyTorch checkpoint; export it to ONNX"},
    {"\x80\x03", kPickle},
    {"\x80\x04", kPickle},
    {"\x80\x05", kPickle},
    {"ccopy_reg\n", kPickle},
    {"binf", kOldXGBoost},
    {"bs64", kOldXGBoost},
    {"booster[0]", kXGBoostDump},
    {"\x89HDF", "an HDF5 file, such as a Keras checkpoint; export it to ONNX"},
    {"GGUF", "a GGUF file"},
    {"CBM1", "a CatBoost model; save it with format=\"onnx\""},
    {"TFL3", "a TensorFlow Lite model; convert it to ONNX or TOSA", 4},
    {"ORTM", "in ONNX Runtime's own format; use the .onnx file that it was made from", 4},
    {"TOSA", "a TOSA flatbuffer; convert it to MLIR with tosa-translate", 4},
    {StringLiteral::withInnerNUL("\0\0\0\0{\""), "a safetensors file, which holds only weights", 4},
    {"\x93NUMPY", "a NumPy array"},
    {"\177ELF", "a compiled program or library"},
    {"\x1f\x8b", "compressed with gzip; unpack it"},
    {"<!DOCTYPE", "a web page; the download failed"},
    {"<html", "a web page; the download failed"},
    {"{", "JSON; save the model in ONNX's binary format"},
    {"ir_version", "protobuf text; save it in ONNX's binary format"},
};

} // namespace

llvm::StringRef guessFileKind(llvm::StringRef contents) {
  if (isLfsPointer(contents))
    return "a Git LFS pointer; `git lfs pull` fetches the model";
  if (contents.starts_with("{") && contents.contains("\"tree_structure\""))
    return "what LightGBM's dump_model gives; use save_model";
  if (contents.starts_with("[") && contents.contains("\"nodeid\""))
    return kXGBoostDump;
  for (auto [magic, what, offset] : kFileKinds) {
    // Text may start with blank lines, as GitHub's pages do.
    if (offset ? contents.substr(offset).starts_with(magic)
               : contents.ltrim().starts_with_insensitive(magic))
      return what;
  }
  return {};
}

} // namespace stickle
