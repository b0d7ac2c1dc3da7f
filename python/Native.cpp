// stickle._native: the C API for Python. It takes only inputs that need no conversion, and leaves
// the rest to the package. Arrays go through NumPy's own C API, since the general buffer protocols
// would take longer than a small model does.
#include "python/NumPy.h"
#include "python/Strings.h"
#include "runtime/ElementTypes.h"

#include <algorithm>
#include <cstring>
#include <dlfcn.h>
#include <fcntl.h>
#include <memory>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <vector>

namespace nb = nanobind;

namespace stickle::python {
namespace {

PyObject *errorType;

nb::object decode(const char *text) {
  return own(PyUnicode_DecodeUTF8(text, strlen(text), "replace"));
}

void check(stickle_status status, const char *remedy = nullptr) {
  if (status == STICKLE_OK)
    return;
  nb::object error = nb::handle(errorType)(decode(stickle_last_error()));
  error.attr("_is_about_inputs") = status == STICKLE_ERROR_INPUT || status == STICKLE_ERROR_BUFFER;
  if (remedy)
    error.attr("_remedy") = decode(remedy);
  PyErr_SetObject(errorType, error.ptr());
  throw nb::python_error();
}

/// At exit, Python ends a daemon thread by unwinding its stack, which would abort the process in
/// nanobind's frames. So the thread waits for the end here.
void reacquireGil(PyThreadState *thread) {
  try {
    PyEval_RestoreThread(thread);
  } catch (...) {
    for (;;)
      pause();
  }
}

template <typename Action> stickle_status withoutGil(Action action) {
  PyThreadState *thread = PyEval_SaveThread();
  stickle_status status = action();
  reacquireGil(thread);
  return status;
}

/// What may end one call early: Python's signal handlers, and the `terminate` of its run options.
class Interruptions {
public:
  /// Stickle's options hold a flag that the call reads itself. Any others are asked now and then.
  Interruptions(nb::handle options, stickle_run_details &details) {
    details.user = this;
    details.should_stop = [](void *self) { return int(static_cast<Interruptions *>(self)->ask()); };
    if (options.is_none())
      return;
    flag = nb::getattr(options, "_stop_flag", nb::none());
    if (!flag.is_none()) {
      details.stop =
          static_cast<int *>(PyArray_DATA(reinterpret_cast<PyArrayObject *>(flag.ptr())));
      return;
    }
    foreignOptions = options;
    static constexpr int kAtOnce = 1;
    if (isTerminated())
      details.stop = &kAtOnce;
  }

private:
  bool isTerminated() const {
    return foreignOptions && nb::getattr(foreignOptions, "terminate", nb::none()).is(Py_True);
  }

  /// Leaves what a signal's handler raised as Python's current exception.
  bool ask() const {
    // Only the main thread runs handlers, so the others need not wait for the GIL.
    if (!foreignOptions && syscall(SYS_gettid) != getpid())
      return false;
    reacquireGil(thread);
    bool stops = isTerminated() || PyErr_CheckSignals() < 0;
    PyEval_SaveThread();
    return stops;
  }

  PyThreadState *thread = PyThreadState_Get();
  nb::object flag;
  nb::handle foreignOptions;
};

/// One input or output, in Python's terms.
struct Port {
  explicit Port(const stickle_tensor_info &info) : info(info), name(decode(info.name)) {
    const ElementType *type = findElementType(info.type);
    nb::module_ home = nb::module_::import_(type->isInNumpy ? "numpy" : "ml_dtypes");
    dtype = nb::module_::import_("numpy").attr("dtype")(home.attr(type->name));
  }

  PyArray_Descr *descriptor() const { return reinterpret_cast<PyArray_Descr *>(dtype.ptr()); }

  nb::tuple describe() const {
    nb::list shape;
    for (int64_t axis = 0; axis < info.rank; ++axis) {
      if (info.shape[axis] != STICKLE_DYNAMIC)
        shape.append(info.shape[axis]);
      else
        shape.append(info.dim_names[axis] ? decode(info.dim_names[axis]) : nb::none());
    }
    return nb::make_tuple(name, dtype, nb::tuple(shape));
  }

  /// False unless `value` is a dense array of this port's type.
  bool view(PyObject *value, stickle_tensor &tensor) const {
    if (!value || !PyArray_Check(value))
      return false;
    auto *array = reinterpret_cast<PyArrayObject *>(value);
    bool dense = PyArray_ISCARRAY_RO(array);
    if (!dense || !PyArray_EquivTypes(PyArray_DESCR(array), descriptor()))
      return false;
    tensor = {PyArray_DATA(array), PyArray_NBYTES(array), info.type, PyArray_NDIM(array)};
    std::copy_n(PyArray_DIMS(array), std::min(PyArray_NDIM(array), STICKLE_MAX_RANK), tensor.shape);
    return true;
  }

  /// Takes over the tensor's buffer.
  nb::object adopt(stickle_tensor &tensor) const {
    nb::object owner = own(PyCapsule_New(tensor.data, nullptr, [](PyObject *capsule) {
      free(PyCapsule_GetPointer(capsule, nullptr));
    }));
    return wrap(tensor, std::move(owner));
  }

  /// Moves the tensor's elements, which `owner` keeps alive, into an array.
  nb::object wrap(stickle_tensor &tensor, nb::object owner) const {
    void *data = std::exchange(tensor.data, nullptr);
    dtype.inc_ref();
    nb::object array =
        own(PyArray_NewFromDescr(&PyArray_Type, descriptor(), tensor.rank, tensor.shape, nullptr,
                                 data, NPY_ARRAY_CARRAY, nullptr));
    PyArray_SetBaseObject(reinterpret_cast<PyArrayObject *>(array.ptr()), owner.release().ptr());
    return array;
  }

  const stickle_tensor_info &info;
  nb::object name, dtype;
};

/// Keeps a file's bytes within reach after it is deleted or replaced, without holding a descriptor.
class MappedFile {
public:
  explicit MappedFile(const char *path) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    size = lseek(file, 0, SEEK_END);
    data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (data == MAP_FAILED)
      own(PyErr_SetFromErrnoWithFilename(PyExc_OSError, path));
  }
  MappedFile(const MappedFile &) = delete;
  ~MappedFile() { munmap(data, size); }

  nb::bytes read() const { return nb::bytes(data, size); }

private:
  void *data;
  size_t size;
};

using ModelPointer = std::unique_ptr<stickle_model, decltype(&stickle_release)>;

ModelPointer load(const char *path, int64_t threads, bool simulate) {
  stickle_load_options options{.size = sizeof options, .threads = threads, .simulate = simulate};
  stickle_model *model = nullptr;
  check(stickle_load(path, &options, &model));
  return {model, stickle_release};
}

/// Frees the outputs that no array owns.
struct OutputTensors {
  explicit OutputTensors(size_t count) : tensors(count) {}
  ~OutputTensors() {
    for (size_t index = 0; index < tensors.size(); ++index)
      if (!isLent(index))
        free(tensors[index].data);
  }
  bool isLent(size_t index) const { return !lenders.empty() && lenders[index].is_valid(); }

  std::vector<stickle_tensor> tensors;
  /// Empty, or for each output the caller's array that it goes into, if there is one.
  std::vector<nb::object> lenders;
};

class Library {
public:
  Library(const nb::bytes &path, int64_t threads, bool simulate, nb::type_object outputsType)
      : model(load(path.c_str(), threads, simulate)), file(path.c_str()),
        info(*stickle_describe(model.get())), inputs(info.inputs, info.inputs + info.input_count),
        outputs(info.outputs, info.outputs + info.output_count),
        outputsType(std::move(outputsType)) {
    nb::list names;
    for (const Port &port : outputs)
      names.append(port.name);
    outputNames = nb::tuple(names);
  }

  nb::list describeInputs() const { return describe(inputs); }
  nb::list describeOutputs() const { return describe(outputs); }
  nb::object json() const { return decode(info.json); }
  nb::bytes readFile() const { return file.read(); }
  stickle_model *handle() const { return model.get(); }

  void trim() const {
    withoutGil([&] {
      stickle_trim(model.get());
      return STICKLE_OK;
    });
  }

  /// None unless `given` is a dict or a list of exactly the inputs, each ready to use. `buffers` is
  /// None, or a dict of arrays to write outputs into, of which those that are not ready go unused.
  nb::object run(nb::handle given, nb::handle options, nb::handle buffers,
                 stickle_session *session = nullptr) const {
    bool byName = PyDict_Check(given.ptr());
    if ((!byName && !PyList_Check(given.ptr())) || nb::len(given) != inputs.size())
      return nb::none();
    // Another thread may empty `given` during the call.
    std::vector<nb::object> arrays(inputs.size());
    std::vector<stickle_tensor> arguments(inputs.size());
    for (size_t index = 0; index < inputs.size(); ++index) {
      arrays[index] = nb::borrow(byName ? PyDict_GetItem(given.ptr(), inputs[index].name.ptr())
                                        : PyList_GET_ITEM(given.ptr(), index));
      if (!inputs[index].view(arrays[index].ptr(), arguments[index]))
        return nb::none();
    }

    OutputTensors results(outputs.size());
    if (!buffers.is_none())
      borrowBuffers(nb::cast<nb::dict>(buffers), results);
    stickle_run_details details{.size = sizeof details};
    Interruptions interruptions(options, details);
    stickle_status status = withoutGil([&] {
      return session ? stickle_session_run(session, arguments.data(), info.input_count,
                                           results.tensors.data(), info.output_count, &details)
                     : stickle_run(model.get(), arguments.data(), info.input_count,
                                   results.tensors.data(), info.output_count, &details);
    });
    if (status == STICKLE_ERROR_STOPPED && PyErr_Occurred())
      throw nb::python_error();
    check(status, details.remedy);
    return collect(results, details);
  }

private:
  static nb::list describe(const std::vector<Port> &ports) {
    nb::list descriptions;
    for (const Port &port : ports)
      descriptions.append(port.describe());
    return descriptions;
  }

  void borrowBuffers(const nb::dict &buffers, OutputTensors &results) const {
    results.lenders.resize(outputs.size());
    for (size_t index = 0; index < outputs.size(); ++index) {
      PyObject *buffer = PyDict_GetItem(buffers.ptr(), outputs[index].name.ptr());
      if (outputs[index].view(buffer, results.tensors[index]))
        results.lenders[index] = nb::borrow(buffer);
    }
  }

  nb::object collect(OutputTensors &results, const stickle_run_details &details) const {
    auto list = nb::steal<nb::list>(
        own(PyType_GenericAlloc(reinterpret_cast<PyTypeObject *>(outputsType.ptr()), 0)).release());
    for (size_t index = 0; index < outputs.size(); ++index)
      list.append(results.isLent(index)
                      ? outputs[index].wrap(results.tensors[index], results.lenders[index])
                      : outputs[index].adopt(results.tensors[index]));
    nb::setattr(list, namesAttribute, outputNames);
    if (details.saturated)
      list.attr("_saturated") = details.saturated;
    if (details.fell_back)
      list.attr("_fallback_reason") = nb::bytes(stickle_last_error());
    return list;
  }

  ModelPointer model;
  MappedFile file;
  const stickle_model_info &info;
  std::vector<Port> inputs, outputs;
  nb::object outputsType, outputNames;
  nb::object namesAttribute = own(PyUnicode_InternFromString("names"));
};

/// The package keeps its library alive.
class Session {
public:
  explicit Session(const Library &library) : library(library) {
    adopt([&](stickle_session **made) { return stickle_session_create(library.handle(), made); });
  }
  Session(const Session &original) : library(original.library) {
    adopt(
        [&](stickle_session **made) { return stickle_session_copy(original.session.get(), made); });
  }

  nb::object run(nb::handle given, nb::handle options, nb::handle buffers) const {
    return library.run(given, options, buffers, session.get());
  }
  void reset() const { check(stickle_session_reset(session.get())); }

  nb::bytes save() const {
    void *data = nullptr;
    int64_t bytes = 0;
    check(withoutGil([&] { return stickle_session_save(session.get(), &data, &bytes); }));
    std::unique_ptr<void, decltype(&free)> owner(data, free);
    return nb::bytes(data, bytes);
  }

  void restore(const nb::bytes &saved) const {
    const void *data = saved.data();
    int64_t bytes = saved.size();
    check(withoutGil([&] { return stickle_session_restore(session.get(), data, bytes); }));
  }

private:
  template <typename Maker> void adopt(Maker make) {
    stickle_session *made = nullptr;
    check(withoutGil([&] { return make(&made); }));
    session.reset(made);
  }

  const Library &library;
  std::unique_ptr<stickle_session, decltype(&stickle_session_release)> session{
      nullptr, stickle_session_release};
};

nb::bytes locateLoader() {
  Dl_info loader{};
  dladdr(reinterpret_cast<void *>(&stickle_load), &loader);
  return nb::bytes(loader.dli_fname);
}

/// A Python that was built for an old glibc, as conda's is, has no os.memfd_create.
int createMemoryFile() {
  int descriptor = memfd_create("stickle", MFD_CLOEXEC);
  if (descriptor < 0) {
    PyErr_SetFromErrno(PyExc_OSError);
    throw nb::python_error();
  }
  return descriptor;
}

} // namespace
} // namespace stickle::python

NB_MODULE(_native, module) {
  using namespace stickle::python;
  if (PyArray_ImportNumPyAPI() < 0)
    throw nb::python_error();
  // A model in a global variable may outlive the interpreter, and that is no leak.
  nb::set_leak_warnings(false);

  errorType = PyErr_NewExceptionWithDoc(
      "stickle.Error", "A model, an option or an input that Stickle cannot accept.",
      PyExc_RuntimeError, nullptr);
  module.attr("Error") = nb::handle(errorType);
  module.attr("VERSION") = STICKLE_VERSION;
  module.def("create_memory_file", createMemoryFile);
  module.def("locate_loader", locateLoader);
  module.def("encode_strings", encodeStrings, nb::arg("strings").none());
  module.def("decode_strings", decodeStrings);
  nb::class_<Library>(module, "Library")
      .def(nb::init<const nb::bytes &, int64_t, bool, nb::type_object>())
      .def("describe_inputs", &Library::describeInputs)
      .def("describe_outputs", &Library::describeOutputs)
      .def("json", &Library::json)
      .def("read_file", &Library::readFile)
      .def(
          "run",
          [](const Library &library, nb::handle given, nb::handle options, nb::handle buffers) {
            return library.run(given, options, buffers);
          },
          nb::arg("inputs").none(), nb::arg("options") = nb::none(),
          nb::arg("buffers") = nb::none())
      .def("trim", &Library::trim);
  nb::class_<Session>(module, "Session")
      .def(nb::init<const Library &>())
      .def("copy", [](const Session &session) { return new Session(session); })
      .def("run", &Session::run, nb::arg("inputs").none(), nb::arg("options") = nb::none(),
           nb::arg("buffers") = nb::none())
      .def("reset", &Session::reset)
      .def("save", &Session::save)
      .def("restore", &Session::restore);
}
