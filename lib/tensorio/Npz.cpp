// An .npz file is a zip archive with an entry NAME.npy for each array.
#include "lib/support/Failure.h"
#include "lib/tensorio/Npy.h"

#include <memory>
#include <zip.h>

namespace stickle::tensorio {
namespace {

template <typename T, auto Release>
using Owned = std::unique_ptr<T, decltype([](T *object) { Release(object); })>;
using Source = Owned<zip_source_t, zip_source_free>;
using Archive = Owned<zip_t, zip_discard>;

constexpr std::string_view kExtension = ".npy";

Archive openArchive(const Source &source, int flags) {
  Archive archive(zip_open_from_source(source.get(), flags, nullptr));
  if (!archive)
    throw Failure("it is a truncated or damaged archive");
  zip_source_keep(source.get()); // Both the archive and `source` will release it.
  return archive;
}

/// Reads block by block: the size that an archive declares may be a lie.
template <typename Read, typename Stream> std::string readAll(Read read, Stream *stream) {
  std::string contents;
  char block[1 << 16];
  for (zip_int64_t bytes = 0; (bytes = read(stream, block, sizeof block));) {
    if (bytes < 0)
      throw Failure("it is damaged");
    contents.append(block, bytes);
  }
  return contents;
}

Tensor parseEntry(zip_t *archive, zip_uint64_t index) {
  Owned<zip_file_t, zip_fclose> entry(zip_fopen_index(archive, index, 0));
  if (!entry)
    throw Failure(zip_strerror(archive));
  return parseNpy(readAll(zip_fread, entry.get()));
}

} // namespace

bool isNpz(std::string_view file) { return file.starts_with("PK"); }

std::vector<Tensor> parseNpz(std::string_view file) {
  Source source(zip_source_buffer_create(file.data(), file.size(), 0, nullptr));
  Archive archive = openArchive(source, ZIP_RDONLY);
  std::vector<Tensor> tensors;
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    const char *entryName = zip_get_name(archive.get(), index, ZIP_FL_ENC_RAW);
    std::string name = entryName ? entryName : "";
    try {
      tensors.push_back(parseEntry(archive.get(), index));
    } catch (const Failure &failure) {
      throw Failure("entry '", name, "': ", failure.what());
    }
    tensors.back().name =
        name.substr(0, name.size() - name.ends_with(kExtension) * kExtension.size());
  }
  return tensors;
}

std::string formatNpz(const std::vector<Tensor> &tensors) {
  Source source(zip_source_buffer_create(nullptr, 0, 0, nullptr));
  Archive archive = openArchive(source, ZIP_TRUNCATE);
  std::vector<std::string> files; // libzip reads them when it closes the archive.
  files.reserve(tensors.size());
  for (const Tensor &tensor : tensors) {
    const std::string &file = files.emplace_back(formatNpy(tensor));
    zip_source_t *entry = zip_source_buffer(archive.get(), file.data(), file.size(), 0);
    zip_int64_t index = zip_file_add(archive.get(), concat(tensor.name, kExtension).c_str(), entry,
                                     ZIP_FL_OVERWRITE | ZIP_FL_ENC_GUESS);
    if (index < 0)
      throw Failure("cannot save '", tensor.name, "': ", zip_strerror(archive.get()));
    zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0);
  }
  if (zip_close(archive.get()) < 0)
    throw Failure("cannot save the outputs: ", zip_strerror(archive.get()));
  std::ignore = archive.release();
  if (zip_source_open(source.get()) < 0)
    throw Failure("the model has no outputs to save");
  return readAll(zip_source_read, source.get());
}

} // namespace stickle::tensorio
