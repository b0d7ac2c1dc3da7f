// The linker never sees the weights. It places a placeholder in the last segment, and that segment
// is then pointed at the end of the file, where the weights stream to. So they are written once,
// and however large they are, they push no address out of a relocation's reach.
#include "emit/Link.h"

#include "emit/MemoryFile.h"
#include "runtime/Abi.h"

#include "lld/Common/Driver.h"
#include "llvm/Object/Archive.h"
#include "llvm/Object/ELF.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Support/Signals.h"

#include <deque>
#include <mutex>

LLD_HAS_DRIVER(elf)

/// An archive with members called ARCHITECTURE.FILE, from cmake/EmbedRuntime.cmake.
extern "C" const char stickleRuntimeArchive[], stickleRuntimeArchiveEnd[];

namespace stickle::emit {
namespace {

/// Every call streams through all the weights, and so through the TLB. Linux can map them with huge
/// pages if they are aligned to one, in the file and in memory, and were written a page at a time.
constexpr uint64_t kHugePageBytes = 2 << 20;

/// The runtime's object, and stand-ins for the C libraries that say which versions to bind.
SmallVector<StringRef> runtimeFilesFor(const Target &target) {
  StringRef bytes(stickleRuntimeArchive, stickleRuntimeArchiveEnd - stickleRuntimeArchive);
  auto archive = llvm::cantFail(llvm::object::Archive::create({bytes, "runtime"}));
  StringRef architecture = StringRef(target.triple).split('-').first;
  SmallVector<StringRef> files;
  llvm::Error failure = llvm::Error::success();
  for (const auto &member : archive->children(failure))
    if (llvm::cantFail(member.getName()).split('.').first == architecture)
      files.push_back(llvm::cantFail(member.getBuffer()));
  llvm::cantFail(std::move(failure));
  return files;
}

/// Pads `library` to where the weights go, and makes its headers say that they are there.
template <typename Elf>
void makeRoomForWeights(std::string &library, uint64_t bytes, uint64_t alignment) {
  auto file = llvm::cantFail(llvm::object::ELFFile<Elf>::create(library));
  auto sections = llvm::cantFail(file.sections());
  const auto *placeholder = llvm::find_if(sections, [&](const auto &section) {
    return llvm::cantFail(file.getSectionName(section)) == kWeightsSection;
  });
  auto &section = const_cast<typename Elf::Shdr &>(*placeholder);
  auto &segment = const_cast<typename Elf::Phdr &>(
      *llvm::find_if(llvm::cantFail(file.program_headers()), [&](const auto &header) {
        return header.p_type == llvm::ELF::PT_LOAD && header.p_vaddr == section.sh_addr;
      }));
  segment.p_align = std::max<uint64_t>(segment.p_align, alignment);
  uint64_t offset = llvm::alignTo(library.size(), segment.p_align.value(), segment.p_vaddr.value());
  section.sh_offset = offset;
  section.sh_size = bytes;
  segment.p_offset = offset;
  segment.p_filesz = bytes;
  segment.p_memsz = bytes;
  library.resize(offset);
}

/// Returns the output, which lld insists on writing to a real folder.
llvm::Expected<std::string> runLinker(std::vector<std::string> arguments) {
  SmallString<128> output;
  if (std::error_code problem = llvm::sys::fs::createTemporaryFile("stickle", "so", output))
    return llvm::createStringError("cannot create a temporary file (TMPDIR sets their folder): " +
                                   problem.message());
  llvm::FileRemover remover(output);
  llvm::sys::RemoveFileOnSignal(output);
  arguments.insert(arguments.end(), {"-o", output.c_str()});

  // lld and LLVM's options are global.
  static std::mutex turn;
  std::lock_guard lock(turn);
  // lld resets every option that it finds, which would cost `stickle-opt` its passes.
  llvm::cl::SubCommand &command = llvm::cl::SubCommand::getTopLevel();
  llvm::SaveAndRestore named(command.OptionsMap, decltype(command.OptionsMap)());
  llvm::SaveAndRestore positional(command.PositionalOpts, {});

  std::string messages;
  llvm::raw_string_ostream stream(messages);
  auto pointers = llvm::map_to_vector(arguments, std::mem_fn(&std::string::c_str));
  if (lld::lldMain(pointers, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode)
    return llvm::createStringError("linking failed: " + StringRef(messages).rtrim());
  auto library = llvm::MemoryBuffer::getFile(output);
  if (!library)
    return llvm::errorCodeToError(library.getError());
  return (*library)->getBuffer().str();
}

} // namespace

bool hasRuntimeFor(const Target &target) { return !runtimeFilesFor(target).empty(); }

llvm::Error link(ArrayRef<ObjectCode> objects, const Weights &weights, const Target &target,
                 StringRef symbolSuffix, raw_ostream &stream) {
  uint64_t weightBytes = weights.sizeBytes() + runtime::kArenaSlackBytes;
  // The padding would show in a small library.
  uint64_t alignment =
      weightBytes >= 4 * kHugePageBytes ? kHugePageBytes : runtime::kArenaAlignment;
  std::string script =
      llvm::formatv("SECTIONS {{ {0} ALIGN({1}) : {{ KEEP(*({0})) } } INSERT BEFORE .comment",
                    kWeightsSection, alignment);
  for (const char *function : runtime::kTaggedFunctions)
    script += llvm::formatv("\n\"{0}{1}\" = {0};", function, symbolSuffix);
  SmallVector<StringRef> inputs{script};
  for (const ObjectCode &object : objects)
    inputs.emplace_back(object.data(), object.size());
  llvm::append_range(inputs, runtimeFilesFor(target));

  // With `-z defs`, a call that nothing provides fails here rather than on the user's machine.
  SmallVector<StringRef> options;
  llvm::SplitString("ld.lld -shared -Bsymbolic --gc-sections --as-needed --eh-frame-hdr "
                    "--build-id=fast --threads=1 --no-mmap-output-file -zdefs -znow -znoexecstack",
                    options);
  std::vector<std::string> arguments(options.begin(), options.end());
  std::deque<MemoryFile> files;
  for (StringRef contents : inputs) {
    files.emplace_back() << contents;
    llvm::Expected<std::string> path = files.back().publish();
    if (!path)
      return path.takeError();
    arguments.push_back(*path);
  }
  llvm::Expected<std::string> library = runLinker(std::move(arguments));
  if (!library)
    return library.takeError();

  auto *makeRoom = target.isBigEndian() ? makeRoomForWeights<llvm::object::ELF64BE>
                                        : makeRoomForWeights<llvm::object::ELF64LE>;
  makeRoom(*library, weightBytes, alignment);
  stream.SetBufferSize(kHugePageBytes);
  stream << *library;
  weights.write(stream, target.isBigEndian());
  stream.write_zeros(runtime::kArenaSlackBytes);
  return llvm::Error::success();
}

} // namespace stickle::emit
