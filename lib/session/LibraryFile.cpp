#include "lib/session/LibraryFile.h"

#include "lib/support/Failure.h"
#include "lib/support/Text.h"
#include "runtime/Descriptor.h"
#include "runtime/loader/ElfFile.h"

#include <filesystem>
#include <nlohmann/json.hpp>

namespace stickle::session {

bool isElfFile(const std::string &path) {
  std::string magic(SELFMAG, '\0');
  std::error_code ignored;
  if (std::filesystem::is_regular_file(path, ignored))
    std::ifstream(path, std::ios::binary).read(magic.data(), std::ssize(magic));
  return magic == ELFMAG;
}

std::string readDescription(const std::string &path) try {
  std::string text = loader::ElfFile(path.c_str()).readTextSection(runtime::kDescriptionSection);
  if (!nlohmann::json::accept(text))
    throw Failure(concat("'", path, "' is a library, but not a model compiled by Stickle"));
  return text;
} catch (const loader::LoadError &) {
  throw Failure(concat("'", path, "' is truncated or damaged"));
}

} // namespace stickle::session
