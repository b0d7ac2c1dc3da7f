// Reads a 64-bit ELF file of either byte order without loading it, for the loader, Java's bridge
// and `stickle inspect`. For the bridge's sake it takes nothing from libstdc++, and throws nothing.
#pragma once

#include "runtime/loader/LibraryFile.h"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <elf.h>
#include <fcntl.h>
#include <span>
#include <string_view>
#include <sys/mman.h>
#include <unistd.h>

namespace stickle::loader {

class ElfFile {
public:
  explicit ElfFile(const char *path) {
    map(path);
    if (!firstFault && (bytes.size() < SELFMAG || memcmp(bytes.data(), ELFMAG, SELFMAG) != 0))
      firstFault = "it is not a compiled model; `stickle compile` makes one";
    header = readEntry<Elf64_Ehdr>(0, 0);
  }
  ElfFile(const ElfFile &) = delete;
  ~ElfFile() {
    if (!bytes.empty())
      munmap(const_cast<char *>(bytes.data()), bytes.size());
  }

  /// Null while all that was asked for lay within the file. Afterwards, answers are zero or empty.
  const char *fault() const { return firstFault; }

  uint16_t machine() const { return native(header.e_machine); }

  /// Leaves a fault if a segment or one of the two tables of headers is cut short.
  void expectWhole() {
    for (size_t index = 0; index < native(header.e_phnum); ++index) {
      auto segment = readEntry<Elf64_Phdr>(header.e_phoff, index);
      readRange(native(segment.p_offset), native(segment.p_filesz));
    }
    readRange(native(header.e_shoff), native(header.e_shnum) * sizeof(Elf64_Shdr));
  }

  /// The names of the dynamic symbols, which are the only strings that are loaded. Empty if the
  /// file was stripped of its section headers.
  std::string_view readDynamicNames() {
    for (size_t index = 0; index < native(header.e_shnum); ++index) {
      Elf64_Shdr section = readSection(index);
      if (native(section.sh_type) == SHT_STRTAB && native(section.sh_flags) & SHF_ALLOC)
        return readContents(section);
    }
    return {};
  }

  /// The text in the section of that name, up to its first zero byte; empty if there is none.
  std::string_view readTextSection(std::string_view name) {
    if (native(header.e_shstrndx) >= native(header.e_shnum))
      return {};
    std::string_view names = readContents(readSection(native(header.e_shstrndx)));
    for (size_t index = 0; index < native(header.e_shnum); ++index)
      if (Elf64_Shdr section = readSection(index); textAt(names, native(section.sh_name)) == name)
        return textAt(readContents(section), 0);
    return {};
  }

private:
  static std::string_view textAt(std::string_view text, size_t offset) {
    const char *start = text.begin() + std::min(offset, text.size());
    return {start, std::find(start, text.end(), '\0')};
  }

  void map(const char *path) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    off_t size = file < 0 ? -1 : lseek(file, 0, SEEK_END);
    void *start = size > 0 ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0) : nullptr;
    if (size < 0 || start == MAP_FAILED)
      firstFault = strerror(errno);
    else
      bytes = {static_cast<const char *>(start), static_cast<size_t>(size)};
    if (file >= 0)
      close(file);
  }

  template <typename T> T native(T number) const {
    if ((header.e_ident[EI_DATA] == ELFDATA2MSB) != (std::endian::native == std::endian::big))
      std::ranges::reverse(std::span(reinterpret_cast<char *>(&number), sizeof number));
    return number;
  }

  std::string_view readRange(uint64_t offset, uint64_t count) {
    if (!firstFault && (count > bytes.size() || offset > bytes.size() - count))
      firstFault = kDamaged;
    return firstFault ? std::string_view() : std::string_view(bytes.data() + offset, count);
  }

  /// Both `table` and the result are in the file's byte order.
  template <typename T> T readEntry(Elf64_Off table, size_t index) {
    T entry{};
    std::string_view entries = readRange(native(table), (index + 1) * sizeof entry);
    if (!entries.empty())
      memcpy(&entry, entries.end() - sizeof entry, sizeof entry);
    return entry;
  }

  Elf64_Shdr readSection(size_t index) { return readEntry<Elf64_Shdr>(header.e_shoff, index); }

  std::string_view readContents(const Elf64_Shdr &section) {
    return readRange(native(section.sh_offset), native(section.sh_size));
  }

  std::string_view bytes;
  const char *firstFault = nullptr;
  Elf64_Ehdr header{};
};

} // namespace stickle::loader
