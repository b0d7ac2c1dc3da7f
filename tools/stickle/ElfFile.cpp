#include "ElfFile.h"

#include "Terminal.h"

#include <algorithm>
#include <bit>
#include <elf.h>
#include <filesystem>
#include <fstream>
#include <span>

namespace stickle::cli {
namespace {

class ElfFile {
public:
  explicit ElfFile(const std::string &path) : file(path, std::ios::binary) {
    file.exceptions(std::ios::failbit);
    header = read<Elf64_Ehdr>(0);
  }

  std::optional<std::string> readTextSection(std::string_view name) {
    uint64_t names = native(section(native(header.e_shstrndx)).sh_offset);
    for (int index = 0; index < native(header.e_shnum); ++index)
      if (readText(names + native(section(index).sh_name)) == name)
        return readText(native(section(index).sh_offset));
    return std::nullopt;
  }

private:
  template <typename T> T read(uint64_t offset) {
    T value{};
    file.seekg(static_cast<std::streamoff>(offset))
        .read(reinterpret_cast<char *>(&value), sizeof value);
    return value;
  }

  std::string readText(uint64_t offset) {
    std::string text;
    std::getline(file.seekg(static_cast<std::streamoff>(offset)), text, '\0');
    return text;
  }

  template <typename T> T native(T number) const {
    if ((header.e_ident[EI_DATA] == ELFDATA2MSB) != (std::endian::native == std::endian::big))
      std::ranges::reverse(std::span(reinterpret_cast<char *>(&number), sizeof number));
    return number;
  }

  Elf64_Shdr section(int index) {
    return read<Elf64_Shdr>(native(header.e_shoff) + index * sizeof(Elf64_Shdr));
  }

  std::ifstream file;
  Elf64_Ehdr header{};
};

} // namespace

bool isElfFile(const std::string &path) {
  std::string magic(SELFMAG, '\0');
  std::error_code ignored;
  if (std::filesystem::is_regular_file(path, ignored))
    std::ifstream(path, std::ios::binary).read(magic.data(), std::ssize(magic));
  return magic == ELFMAG;
}

std::optional<std::string> readTextSection(const std::string &path, std::string_view name) try {
  return ElfFile(path).readTextSection(name);
} catch (const std::ios::failure &) {
  throw Failure(concat("'", path, "' is truncated or damaged"));
}

} // namespace stickle::cli
