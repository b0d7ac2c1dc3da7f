// The native methods of the class stickle.internal.Bridge, which documents them. The Java side
// keeps each model and session alive while it is used here.
#include "runtime/include/OnnxMlirRuntime.h"
#include "runtime/loader/Loadable.h"
#include "runtime/loader/Model.h"
#include "runtime/model/Heap.h"

#include <dlfcn.h>
#include <jni.h>
#include <span>

using namespace stickle::runtime;

namespace {

constexpr jsize kTensorLongs = sizeof(stickle_tensor) / sizeof(jlong);
/// The longest array that every JVM can make.
constexpr int64_t kMaxArrayBytes = INT32_MAX - 8;

template <typename T> T *toPointer(jlong handle) {
  return reinterpret_cast<T *>(handle); // NOLINT(performance-no-int-to-ptr)
}
jlong toHandle(const void *pointer) { return reinterpret_cast<jlong>(pointer); }

/// The JVM as one native method sees it. A function that fails leaves an exception pending.
struct Java {
  bool hasFailed() const { return env->ExceptionCheck(); }

  jbyteArray toArray(const void *data, int64_t bytes) const {
    if (bytes > kMaxArrayBytes) {
      fail(STICKLE_ERROR_MEMORY, "the result has more bytes than a Java array can hold");
      return nullptr;
    }
    jbyteArray array = env->NewByteArray(bytes);
    if (array)
      env->SetByteArrayRegion(array, 0, bytes, static_cast<const jbyte *>(data));
    return array;
  }

  jbyteArray toArray(const char *text) const {
    return text ? toArray(text, std::string_view(text).size()) : nullptr;
  }

  /// Memory for free(), with a zero after the bytes.
  char *copy(jbyteArray array) const {
    jsize bytes = env->GetArrayLength(array);
    auto *data = static_cast<char *>(malloc(bytes + size_t{1}));
    if (!data) {
      failForMemory();
      return nullptr;
    }
    env->GetByteArrayRegion(array, 0, bytes, reinterpret_cast<jbyte *>(data));
    data[bytes] = '\0';
    return data;
  }

  /// An exception that is pending already stays.
  void fail(stickle_status status, const char *message) const {
    if (hasFailed())
      return;
    jmethodID make = env->GetStaticMethodID(bridge, "failure", "(I[B)Ljava/lang/Throwable;");
    jbyteArray text = make ? toArray(message) : nullptr;
    jobject failure =
        text ? env->CallStaticObjectMethod(bridge, make, jint(status), text) : nullptr;
    if (!hasFailed())
      env->Throw(static_cast<jthrowable>(failure));
  }
  void failForMemory() const { fail(STICKLE_ERROR_MEMORY, "out of memory"); }

  bool check(stickle_status status) const {
    if (status != STICKLE_OK)
      fail(status, stickle_last_error());
    return status == STICKLE_OK;
  }

  /// True also if the question fails, as on a stack that is nearly full.
  bool isInterrupted() const {
    jmethodID ask = env->GetStaticMethodID(bridge, "isInterrupted", "()Z");
    bool answer = ask && env->CallStaticBooleanMethod(bridge, ask);
    return hasFailed() || answer;
  }

  JNIEnv *env;
  jclass bridge;
};

/// Each class loader links a copy of the bridge, and so has its own.
stickle_model *modelOfClassLoader;

/// Memory from malloc().
struct Owned {
  ~Owned() { free(data); }
  void *data = nullptr;
};

const stickle_tensor_info *findTensor(jlong model, jboolean isOutput, jint index) {
  const stickle_model_info &info = *stickle_describe(toPointer<stickle_model>(model));
  if (index >= (isOutput ? info.output_count : info.input_count))
    return nullptr;
  return (isOutput ? info.outputs : info.inputs) + index;
}

template <typename Function> Function *findFunction(jlong model, const char *name) {
  return reinterpret_cast<Function *>(dlsym(toPointer<stickle_model>(model)->library.get(), name));
}

/// The tensors of one call, inputs first. Those that have no address are in Java's heap, where the
/// collector may move them, so the model gets memory of its own for them.
class Frame {
public:
  Frame(Java java, jobjectArray storage, jsize count, jsize inputCount)
      : java(java), storage(storage), count(count), inputCount(inputCount) {}

  bool read(jlongArray layout) {
    if (count > std::ssize(few))
      tensors = many.growTo(count) ? many.begin() : nullptr;
    if (!tensors || !copies.growTo(count)) {
      java.failForMemory();
      return false;
    }
    java.env->GetLongArrayRegion(layout, 0, count * kTensorLongs,
                                 reinterpret_cast<jlong *>(tensors));
    for (jsize index = 0; index < inputCount; ++index) {
      if (tensors[index].data)
        continue;
      auto array = static_cast<jbyteArray>(java.env->GetObjectArrayElement(storage, index));
      tensors[index].data = copies[index].data = java.copy(array);
      java.env->DeleteLocalRef(array);
      if (!tensors[index].data)
        return false;
    }
    return true;
  }

  bool run(stickle_model *model, stickle_session *session, stickle_run_details &details) {
    // Until the call, an output's entry tells where the caller wants it.
    std::span outputs(tensors + inputCount, tensors + count);
    for (jsize index = inputCount; index < count; ++index)
      copies[index].data = tensors[index].data;
    stickle_status status = session
                                ? stickle_session_run(session, tensors, inputCount, outputs.data(),
                                                      std::ssize(outputs), &details)
                                : stickle_run(model, tensors, inputCount, outputs.data(),
                                              std::ssize(outputs), &details);
    for (jsize index = inputCount; index < count; ++index)
      copies[index].data = copies[index].data ? nullptr : tensors[index].data;
    return java.check(status);
  }

  bool write(jlongArray layout, jlong saturated) const {
    java.env->SetLongArrayRegion(layout, inputCount * kTensorLongs,
                                 (count - inputCount) * kTensorLongs,
                                 reinterpret_cast<jlong *>(tensors + inputCount));
    if (saturated)
      java.env->SetLongArrayRegion(layout, count * kTensorLongs, 1, &saturated);
    for (jsize index = inputCount; index < count; ++index) {
      if (!copies[index].data)
        continue;
      jbyteArray array = java.toArray(tensors[index].data, tensors[index].bytes);
      if (!array)
        return false;
      java.env->SetObjectArrayElement(storage, index, array);
      java.env->DeleteLocalRef(array);
    }
    return true;
  }

private:
  Java java;
  jobjectArray storage;
  jsize count, inputCount;
  /// Most calls fit on the stack, which spares them a large malloc().
  stickle_tensor few[32], *tensors = few;
  HeapArray<stickle_tensor> many;
  HeapArray<Owned> copies;
};

} // namespace

#define STICKLE_NATIVE(Result, name, ...)                                                          \
  extern "C" JNIEXPORT Result Java_stickle_internal_Bridge_##name(                                 \
      [[maybe_unused]] JNIEnv *env, [[maybe_unused]] jclass bridge, __VA_ARGS__)

STICKLE_NATIVE(jlong, load, jbyteArray path, jint threads) {
  Java java{env, bridge};
  Owned name{java.copy(path)};
  if (!name.data)
    return 0;
  const auto *file = static_cast<const char *>(name.data);
  char message[kMessageBytes] = "out of memory";
  if (stickle_status refusal = stickle::loader::checkLoadable(file, message)) {
    java.fail(refusal, message);
    return 0;
  }
  stickle::loader::Library library(dlopen(file, RTLD_NOW | RTLD_LOCAL), dlclose);
  if (!library) {
    java.fail(STICKLE_ERROR_LIBRARY, dlerror());
    return 0;
  }
  std::unique_ptr<stickle_model> model(new (std::nothrow) stickle_model{std::move(library)});
  stickle_load_options options{.size = sizeof options, .threads = threads};
  stickle_status status =
      model ? stickle::loader::start(*model, options, message) : STICKLE_ERROR_MEMORY;
  if (status == STICKLE_OK)
    return toHandle(model.release());
  java.fail(status, message);
  return 0;
}

STICKLE_NATIVE(void, trim, jlong model) { stickle_trim(toPointer<stickle_model>(model)); }
STICKLE_NATIVE(void, release, jlong model) { stickle_release(toPointer<stickle_model>(model)); }

STICKLE_NATIVE(void, releaseWithClassLoader, jlong model) {
  modelOfClassLoader = toPointer<stickle_model>(model);
}

/// No call can be running, since it would keep the class loader alive.
extern "C" JNIEXPORT void JNI_OnUnload(JavaVM *, void *) { stickle_release(modelOfClassLoader); }

STICKLE_NATIVE(jbyteArray, describe, jlong model) {
  return Java{env, bridge}.toArray(stickle_describe(toPointer<stickle_model>(model))->json);
}

STICKLE_NATIVE(jbyteArray, tensorName, jlong model, jboolean isOutput, jint index) {
  const stickle_tensor_info *info = findTensor(model, isOutput, index);
  return Java{env, bridge}.toArray(info ? info->name : nullptr);
}

STICKLE_NATIVE(jint, tensorType, jlong model, jboolean isOutput, jint index) {
  return findTensor(model, isOutput, index)->type;
}

STICKLE_NATIVE(jlongArray, tensorShape, jlong model, jboolean isOutput, jint index) {
  const stickle_tensor_info &info = *findTensor(model, isOutput, index);
  jlongArray shape = env->NewLongArray(info.rank);
  if (shape)
    env->SetLongArrayRegion(shape, 0, info.rank, info.shape);
  return shape;
}

STICKLE_NATIVE(jbyteArray, entryPoint, jlong model, jint index) {
  auto *query = findFunction<decltype(omQueryEntryPoints)>(model, "omQueryEntryPoints");
  return Java{env, bridge}.toArray(query(nullptr)[index]);
}

STICKLE_NATIVE(jbyteArray, signature, jlong model, jboolean isOutput) {
  auto *format = findFunction<decltype(omInputSignature)>(model, isOutput ? "omOutputSignature"
                                                                          : "omInputSignature");
  return Java{env, bridge}.toArray(format("run_main_graph"));
}

STICKLE_NATIVE(jlong, address, jobject buffer) {
  return toHandle(env->GetDirectBufferAddress(buffer));
}

STICKLE_NATIVE(jbyteArray, run, jlong model, jlong session, jlongArray layout, jobjectArray storage,
               jint count, jint inputCount, jboolean isInterruptible) {
  Java java{env, bridge};
  Frame frame(java, storage, count, inputCount);
  stickle_run_details details{.size = sizeof details, .user = &java};
  if (isInterruptible)
    details.should_stop = [](void *user) {
      return int(static_cast<Java *>(user)->isInterrupted());
    };
  bool succeeded =
      frame.read(layout) &&
      frame.run(toPointer<stickle_model>(model), toPointer<stickle_session>(session), details) &&
      frame.write(layout, details.saturated);
  return succeeded && details.fell_back ? java.toArray(stickle_last_error()) : nullptr;
}

STICKLE_NATIVE(jlong, createSession, jlong model) {
  stickle_session *session = nullptr;
  Java{env, bridge}.check(stickle_session_create(toPointer<stickle_model>(model), &session));
  return toHandle(session);
}

STICKLE_NATIVE(jlong, copySession, jlong session) {
  stickle_session *copy = nullptr;
  Java{env, bridge}.check(stickle_session_copy(toPointer<stickle_session>(session), &copy));
  return toHandle(copy);
}

STICKLE_NATIVE(void, resetSession, jlong session) {
  Java{env, bridge}.check(stickle_session_reset(toPointer<stickle_session>(session)));
}

STICKLE_NATIVE(jbyteArray, saveSession, jlong session) {
  Java java{env, bridge};
  Owned saved;
  int64_t bytes = 0;
  if (!java.check(stickle_session_save(toPointer<stickle_session>(session), &saved.data, &bytes)))
    return nullptr;
  return java.toArray(saved.data, bytes);
}

STICKLE_NATIVE(void, restoreSession, jlong session, jbyteArray saved) {
  Java java{env, bridge};
  if (Owned bytes{java.copy(saved)}; bytes.data)
    java.check(stickle_session_restore(toPointer<stickle_session>(session), bytes.data,
                                       env->GetArrayLength(saved)));
}

STICKLE_NATIVE(void, releaseSession, jlong session) {
  stickle_session_release(toPointer<stickle_session>(session));
}
