// Reads a 64-bit ELF file of either byte order without loading it, for the loader and for
// `stickle inspect`. Every function throws a LoadError for a file that is cut short or damaged.
#pragma once

#include "runtime/loader/LibraryFile.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <elf.h>
#include <fstream>
#include <span>
#include <vector>

namespace stickle::loader {

class ElfFile {
public:
  explicit ElfFile(const char *path) : file(path, std::ios::binary | std::ios::ate) {
    if (!file)
      throw LoadError{strerror(errno)};
    fileBytes = file.tellg();
    file.seekg(0).read(reinterpret_cast<char *>(&header), sizeof header);
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
      throw LoadError{"it is not a compiled model; `stickle compile` makes one"};
    expectRange(0, sizeof header);
  }

  uint16_t machine() const { return native(header.e_machine); }

  void expectWholeSegments() {
    for (const Elf64_Phdr &segment : read<Elf64_Phdr>(header.e_phoff, header.e_phnum))
      expectRange(native(segment.p_offset), native(segment.p_filesz));
  }

  /// In the file's byte order.
  std::vector<Elf64_Shdr> readSections() {
    return read<Elf64_Shdr>(header.e_shoff, header.e_shnum);
  }

  std::vector<char> readContents(const Elf64_Shdr &section) {
    return read<char>(section.sh_offset, section.sh_size);
  }

  /// The text in the section of that name, up to its first zero byte; empty if there is none.
  std::string readTextSection(std::string_view name) {
    std::vector<Elf64_Shdr> sections = readSections();
    if (native(header.e_shstrndx) >= sections.size())
      return "";
    std::vector<char> names = readContents(sections[native(header.e_shstrndx)]);
    for (const Elf64_Shdr &section : sections)
      if (textAt(names, native(section.sh_name)) == name)
        return textAt(readContents(section), 0);
    return "";
  }

private:
  static std::string textAt(const std::vector<char> &bytes, size_t offset) {
    auto start = bytes.begin() + std::min(offset, bytes.size());
    return {start, std::find(start, bytes.end(), '\0')};
  }

  template <typename T> T native(T number) const {
    if ((header.e_ident[EI_DATA] == ELFDATA2MSB) != (std::endian::native == std::endian::big))
      std::ranges::reverse(std::span(reinterpret_cast<char *>(&number), sizeof number));
    return number;
  }

  void expectRange(uint64_t offset, uint64_t bytes) const {
    if (bytes > fileBytes || offset > fileBytes - bytes)
      throw LoadError{kDamaged};
  }

  /// Takes two fields of a header, in the file's byte order.
  template <typename T, typename Count> std::vector<T> read(Elf64_Off offset, Count count) {
    uint64_t bytes = native(count) * sizeof(T);
    expectRange(native(offset), bytes);
    std::vector<T> entries(native(count));
    if (!file.seekg(native(offset)).read(reinterpret_cast<char *>(entries.data()), bytes))
      throw LoadError{kDamaged};
    return entries;
  }

  std::ifstream file;
  uint64_t fileBytes = 0;
  Elf64_Ehdr header{};
};

} // namespace stickle::loader
