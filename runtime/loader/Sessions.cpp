// The sessions of stickle.h. A session is its states and nothing else, and only running it takes
// the model's library.
#include "runtime/loader/Model.h"
#include "runtime/loader/SavedSession.h"

#include <atomic>
#include <new>

using namespace stickle::loader;
using namespace stickle::runtime;

struct stickle_session {
  /// Null when memory has run out.
  static std::unique_ptr<stickle_session> create(stickle_model &model) {
    const StateInfo &info = *model.descriptor->state;
    std::unique_ptr<State[]> states(new (std::nothrow) State[info.count]());
    if (!states)
      return nullptr;
    return std::unique_ptr<stickle_session>(
        new (std::nothrow) stickle_session{model, info, info.count, std::move(states)});
  }

  ~stickle_session() { reset(); }
  void reset() const { std::for_each_n(states.get(), count, clear); }

  stickle_model &model;
  const StateInfo &info;
  /// A session may be released after its model, and so after `info`.
  int64_t count;
  std::unique_ptr<State[]> states;
  mutable std::atomic<bool> isInUse = false;
};

namespace {

stickle_status failForMemory() { return fail(STICKLE_ERROR_MEMORY, "out of memory"); }

/// Two calls at once would have no order, so the second is refused.
template <typename Action> stickle_status use(const stickle_session *session, Action action) {
  if (!session)
    return fail(STICKLE_ERROR_INPUT, "the session is null");
  if (session->isInUse.exchange(true, std::memory_order_acquire))
    return fail(STICKLE_ERROR_INPUT,
                "the session is in use by another thread; give each thread a session of its own");
  stickle_status status = action();
  session->isInUse.store(false, std::memory_order_release);
  return status;
}

/// The copy has the same room to grow.
bool copyState(const State &original, State &copy) {
  if (!original.buffer.data)
    return true;
  copy = original;
  copy.spare = nullptr;
  copy.buffer.data = allocateState(original.buffer.bytes);
  if (Runs runs(original); copy.buffer.data)
    runs.copy(copy.buffer.data, runs.strideBytes, original.buffer.data);
  return copy.buffer.data;
}

} // namespace

stickle_status stickle_session_create(stickle_model *model, stickle_session **out_session) {
  if (!model || !out_session)
    return fail(STICKLE_ERROR_INPUT,
                "stickle_session_create needs a model and a place for the session");
  *out_session = nullptr;
  if (!hasState(*model->descriptor))
    return fail(STICKLE_ERROR_INPUT,
                "the model has no state for a session to keep; compile it with --state");
  *out_session = stickle_session::create(*model).release();
  return *out_session ? STICKLE_OK : failForMemory();
}

stickle_status stickle_session_run(stickle_session *session, const stickle_tensor *inputs,
                                   int64_t input_count, stickle_tensor *outputs,
                                   int64_t output_count, stickle_run_details *details) {
  return use(session, [&] {
    return run(session->model, session->states.get(), inputs, input_count, outputs, output_count,
               details);
  });
}

stickle_status stickle_session_reset(stickle_session *session) {
  return use(session, [&] {
    session->reset();
    return STICKLE_OK;
  });
}

stickle_status stickle_session_copy(const stickle_session *session, stickle_session **out_session) {
  if (!out_session)
    return fail(STICKLE_ERROR_INPUT, "stickle_session_copy needs a place for the copy");
  *out_session = nullptr;
  return use(session, [&] {
    std::unique_ptr<stickle_session> copy = stickle_session::create(session->model);
    for (int64_t index = 0; index < session->count; ++index)
      if (!copy || !copyState(session->states[index], copy->states[index]))
        return failForMemory();
    *out_session = copy.release();
    return STICKLE_OK;
  });
}

stickle_status stickle_session_save(const stickle_session *session, void **out_data,
                                    int64_t *out_bytes) {
  if (!out_data || !out_bytes)
    return fail(STICKLE_ERROR_INPUT, "stickle_session_save needs places for the data and its size");
  *out_data = nullptr;
  *out_bytes = 0;
  return use(session, [&] {
    std::span<char> saved = saveSession(session->info, session->states.get());
    *out_data = saved.data();
    *out_bytes = std::ssize(saved);
    return saved.data() ? STICKLE_OK : failForMemory();
  });
}

stickle_status stickle_session_restore(stickle_session *session, const void *data, int64_t bytes) {
  if (bytes < 0 || (!data && bytes))
    return fail(STICKLE_ERROR_INPUT, "stickle_session_restore needs the bytes of a saved session");
  return use(session, [&] {
    std::unique_ptr<stickle_session> restored = stickle_session::create(session->model);
    if (!restored)
      return failForMemory();
    char message[kMessageBytes];
    if (stickle_status status =
            readSession(session->info, {static_cast<const char *>(data), size_t(bytes)},
                        restored->states.get(), message))
      return fail(status, message);
    std::swap(session->states, restored->states);
    return STICKLE_OK;
  });
}

void stickle_session_release(stickle_session *session) { delete session; }
