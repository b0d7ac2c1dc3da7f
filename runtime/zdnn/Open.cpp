// Finds zDNN or its simulator, and makes sure that it and the machine can run the model.
#include "runtime/model/Call.h"
#include "runtime/model/Message.h"
#include "runtime/zdnn/Calls.h"
#include "runtime/zdnn/Library.h"

#include <climits>
#include <cstdlib>
#include <dlfcn.h>
#include <unistd.h>

namespace stickle::runtime::zdnn {
namespace {

using nnpa::Level;

constexpr char kBringYourOwn[] =
    "build https://github.com/IBM/zDNN and put its libzdnn.so.0 beside the model";

/// The first releases that drive each level. By zDNN's own rule, the last number does not count.
constexpr Version firstReleaseFor(Level level) {
  return {level == Level::Z16 ? 0x010001U : 0x010101U};
}
constexpr bool drives(Version release, Level level) {
  return (release.number | 0xFF) >= firstReleaseFor(level).number;
}

Message &operator<<(Message &message, Version version) {
  auto part = [&](int shift) -> int64_t { return version.number >> shift & 0xFF; };
  return message << part(16) << '.' << part(8) << '.' << part(0);
}

/// The place of a library. A bare name stands for the file beside the model if there is one, so
/// that a deployment can bring a newer zDNN than the system's.
class Path {
public:
  explicit Path(const char *name) : text(name) {
    Dl_info self{};
    if (strchr(name, '/') || !dladdr(&stickleProgram, &self))
      return;
    void *model = dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (!model)
      return;
    // Unlike the file's name, this stays right when the process changes its directory.
    // It may hold a working directory and a path from there.
    char folder[2 * PATH_MAX];
    if (dlinfo(model, RTLD_DI_ORIGIN, folder) == 0 && realpath(folder, beside)) {
      size_t length = strlen(beside);
      snprintf(beside + length, sizeof beside - length, "/%s", name);
      text = access(beside, F_OK) == 0 ? beside : name;
    }
    dlclose(model);
  }
  Path(const Path &) = delete;

  const char *text;

private:
  char beside[PATH_MAX + NAME_MAX + 1];
};

bool isCalled(nnpa::OpKind op) { return (stickleZdnnOps & nnpa::bitOf(op)) != 0; }

/// The oldest release that has all the ops that the model calls.
struct NeededRelease {
  NeededRelease() {
#define STICKLE_ROW(name, family, function, ...) admit(nnpa::OpKind::name, #function);
    STICKLE_NNPA_OPS(STICKLE_ROW, STICKLE_ROW)
#undef STICKLE_ROW
  }
  void admit(nnpa::OpKind op, const char *function) {
    if (isCalled(op) && !isAvailable(op, level)) {
      level = infoOf(op).since;
      reason = function;
    }
  }

  Level level = Level::Z16;
  /// A function that needs more than the first release, if there is one.
  const char *reason = nullptr;
};

Message &operator<<(Message &message, const NeededRelease &needed) {
  message << "zDNN " << firstReleaseFor(needed.level) << " or later";
  return needed.reason ? message << " for " << needed.reason : message;
}

/// Returns the name of a function that the model calls and `handle` lacks, or null.
const char *bind(Library &library, void *handle) {
  auto *simulatedReleaseHas =
      reinterpret_cast<decltype(&zdnn_sim_release_has)>(dlsym(handle, "zdnn_sim_release_has"));
  const char *missing = nullptr;
  auto find = [&]<typename Function>(Function &function, const char *name, bool isNeeded = true) {
    if (!simulatedReleaseHas || simulatedReleaseHas(name))
      function = reinterpret_cast<Function>(dlsym(handle, name));
    if (!function && isNeeded && !missing)
      missing = name;
  };
  find(library.setThreadLevel, "zdnn_sim_set_thread_level", /*isNeeded=*/false);
  find(library.getVersion, "zdnn_get_library_version");
  find(library.isNnpaInstalled, "zdnn_is_nnpa_installed");
  find(library.hasParameterFormats, "zdnn_is_nnpa_parmblk_fmt_installed");
  find(library.getStatusMessage, "zdnn_get_status_message");
#define STICKLE_ROW(name, family, function, ...)                                                   \
  find(library.name, #function, isCalled(nnpa::OpKind::name));
  STICKLE_NNPA_OPS(STICKLE_ROW, STICKLE_ROW)
#undef STICKLE_ROW
  return missing;
}

bool confirmRelease(Library &library, void *handle, const char *path, Message &complaint) {
  NeededRelease needed;
  const char *missing = bind(library, handle);
  if (library.getVersion)
    library.version = {library.getVersion()};
  if (library.getVersion && !drives(library.version, needed.level)) {
    complaint << needed << ", but " << Name{path} << " is zDNN " << library.version
              << "; install a newer one, or " << kBringYourOwn;
    if (drives(library.version, Level::Z16))
      complaint << ", or compile the model again with --nnpa z16";
    return false;
  }
  if (missing)
    complaint << needed << ", but " << Name{path} << " lacks " << missing << "; " << kBringYourOwn;
  return !missing;
}

bool confirmMachine(const Library &library, Message &complaint) {
  if (!library.isNnpaInstalled())
    complaint << "this machine has none";
  // Every release passes this question on to the machine, even one that knows no z17.
  else if (library.level > Level::Z16 && !library.hasParameterFormats(1, NNPA_PARMBLKFORMAT_1))
    complaint << "this machine's accelerator is older; compile the model again with --nnpa z16";
  else
    return true;
  return false;
}

bool load(Library &library, const char *simulator, Message &complaint) {
  Path path(simulator ? simulator : "libzdnn.so.0");
  // It stays loaded, since other models share it.
  void *handle = dlopen(path.text, RTLD_NOW | RTLD_LOCAL);
  if (!handle && simulator) {
    complaint << "the simulator cannot be loaded: " << dlerror();
    return false;
  }
  if (!handle) {
    complaint << NeededRelease() << ", which cannot be loaded: " << Name{dlerror()}
              << "; install your distribution's package, or " << kBringYourOwn;
    return false;
  }
  if (!confirmRelease(library, handle, path.text, complaint) || !confirmMachine(library, complaint))
    return false;
  // An older release knows only the z16's limits, so tensors are split to fit those.
  if (!drives(library.version, library.level))
    library.level = Level::Z16;
  return true;
}

} // namespace

extern "C" int64_t stickleOpenAccelerator(Call *call, int64_t level, const char *simulator) {
  auto *library = create<Library>();
  if (!library)
    return stickleFail(call, STICKLE_ERROR_MEMORY, nullptr, "out of memory", nullptr);
  call->instance.accelerator = library;
  library->level = static_cast<Level>(level);

  char text[kMessageBytes];
  Message complaint(text);
  complaint << "the model needs the NNPA accelerator of a z" << level << ", and ";
  if (!load(*library, simulator, complaint))
    return stickleFail(call, STICKLE_ERROR_MACHINE, nullptr, text, nullptr);
  // zDNN answers this one query from the machine's facility list, rather than from its cache.
  call->instance.hasAccelerator = library->isNnpaInstalled;
  return STICKLE_OK;
}

} // namespace stickle::runtime::zdnn
