// The digest by which a saved session is known as a model's own. It covers the model's files and
// its pairs, and nothing of how they were compiled, so a session can move to another target or
// precision. Saved sessions hold it, so the recipe, which docs/sessions.md gives, never changes.
#include "driver/Pipeline.h"

#include "ir/State.h"

#include "llvm/ADT/StringExtras.h"

#include <fstream>
#include <openssl/evp.h>

namespace stickle {
namespace {

class Sha256 {
public:
  Sha256() { EVP_DigestInit(context.get(), EVP_sha256()); }

  void add(StringRef bytes) { EVP_DigestUpdate(context.get(), bytes.data(), bytes.size()); }

  /// Piece by piece, since weights may be larger than memory.
  bool addFile(const std::string &path) {
    std::ifstream file(path, std::ios::binary);
    std::vector<char> piece(1 << 20);
    while (file.read(piece.data(), piece.size()).gcount() > 0)
      add({piece.data(), size_t(file.gcount())});
    return file.eof();
  }

  std::string finish() {
    std::array<uint8_t, 32> digest;
    EVP_DigestFinal(context.get(), digest.data(), nullptr);
    return llvm::toHex(digest, /*LowerCase=*/true);
  }

private:
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context{EVP_MD_CTX_new(),
                                                                  EVP_MD_CTX_free};
};

} // namespace

LogicalResult identifyState(ModuleOp module, StringRef modelHash, ArrayRef<std::string> dataFiles) {
  Sha256 whole;
  whole.add(modelHash);
  for (const std::string &path : dataFiles) {
    Sha256 data;
    if (!data.addFile(path))
      return emitError(UnknownLoc::get(module.getContext())) << "cannot read '" << path << "'";
    whole.add(data.finish());
  }
  for (const nn::State &state : nn::statesOf(nn::mainOf(module)))
    whole.add(state.port.name + '\0' + state.output + '\0');
  module->setAttr(nn::kStateIdentityAttr, StringAttr::get(module.getContext(), whole.finish()));
  return success();
}

} // namespace stickle
