#include "Jar.h"

#include "Compile.h"
#include "lib/support/Failure.h"
#include "lib/support/OutputFile.h"

#include <filesystem>
#include <fstream>
#include <zip.h>

namespace stickle::cli {
namespace {

/// Where the class LibraryFile looks for it.
constexpr char kLibraryEntry[] = "META-INF/stickle/model.so";
/// 1 February 1980. With a fixed date and mode, the same model gives the same bytes.
constexpr zip_uint16_t kDosDate = 2 << 5 | 1;
constexpr zip_uint32_t kReadableFile = 0100644U << 16;

void addLibrary(const std::string &jar, const std::string &library) {
  std::unique_ptr<zip_t, void (*)(zip_t *)> archive(zip_open(jar.c_str(), 0, nullptr), zip_discard);
  if (!archive)
    throw Failure("cannot open the temporary file '", jar, "'");
  zip_source_t *source = zip_source_file(archive.get(), library.c_str(), 0, 0);
  zip_int64_t index = source ? zip_file_add(archive.get(), kLibraryEntry, source, 0) : -1;
  if (index < 0)
    zip_source_free(source);
  // Weights hardly shrink, and every start of the program would wait for them to be inflated.
  if (index < 0 || zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) ||
      zip_file_set_dostime(archive.get(), index, 0, kDosDate, 0) ||
      zip_file_set_external_attributes(archive.get(), index, 0, ZIP_OPSYS_UNIX, kReadableFile) ||
      zip_close(archive.get()))
    throw Failure("cannot write the temporary file '", jar, "': ", zip_strerror(archive.get()));
  std::ignore = archive.release(); // Closing has freed it.
}

std::error_code copyTo(int descriptor, const std::string &path) {
  std::ifstream file(path, std::ios::binary);
  for (char block[1 << 16]; file.read(block, sizeof block) || file.gcount();)
    if (std::error_code problem = writeAll(descriptor, std::string_view(block, file.gcount())))
      return problem;
  return file.eof() ? std::error_code() : std::make_error_code(std::errc::io_error);
}

} // namespace

std::string compileToJar(const Arguments &arguments, const std::string &output) {
  requireNotAnInput(arguments, output);
  OutputFile file(output);
  TemporaryFolder folder;
  // The library's name is its default tag.
  std::string base = folder.path + '/' + std::filesystem::path(output).stem().string();
  std::string description = compileModel(arguments, base + ".so");
  writeFile(base + ".jar", {stickleJar, stickleJarBytes});
  addLibrary(base + ".jar", base + ".so");
  file.commit(copyTo(file.descriptor(), base + ".jar"));
  return description;
}

} // namespace stickle::cli
