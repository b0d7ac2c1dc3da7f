/* Stickle's C API: load a compiled model, describe it, run it, release it. Link with -lstickle. */
#ifndef STICKLE_H
#define STICKLE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define STICKLE_API __attribute__((visibility("default")))
#define STICKLE_MAX_RANK 16
/** Stands in a description for a size that is known only at run time. */
#define STICKLE_DYNAMIC (-1)

/** After any status but STICKLE_OK, stickle_last_error() says what went wrong. Later versions may
    add statuses and element types. */
typedef enum stickle_status {
  STICKLE_OK = 0,
  STICKLE_ERROR_LIBRARY = 1,     /**< The file is unreadable, no model, or in a newer format. */
  STICKLE_ERROR_MACHINE = 2,     /**< The model needs another CPU, or an accelerator. */
  STICKLE_ERROR_INPUT = 3,       /**< The arguments do not fit the model. */
  STICKLE_ERROR_BUFFER = 4,      /**< One of the caller's output buffers is too small. */
  STICKLE_ERROR_MEMORY = 5,      /**< An allocation failed. Later calls are unaffected. */
  STICKLE_ERROR_RANGE = 6,       /**< A value overflowed on the accelerator. */
  STICKLE_ERROR_ACCELERATOR = 7, /**< The accelerator refused an operation. */
  STICKLE_ERROR_STOPPED = 8      /**< The caller stopped the call. Later calls are unaffected. */
} stickle_status;

/** Element types, numbered as in ONNX. A bool is a byte holding 0 or 1. A type of fewer than eight
    bits takes one byte per element and uses its low bits. */
typedef enum stickle_type {
  STICKLE_FLOAT32 = 1,
  STICKLE_UINT8 = 2,
  STICKLE_INT8 = 3,
  STICKLE_UINT16 = 4,
  STICKLE_INT16 = 5,
  STICKLE_INT32 = 6,
  STICKLE_INT64 = 7,
  STICKLE_BOOL = 9,
  STICKLE_FLOAT16 = 10,
  STICKLE_FLOAT64 = 11,
  STICKLE_UINT32 = 12,
  STICKLE_UINT64 = 13,
  STICKLE_COMPLEX64 = 14,
  STICKLE_COMPLEX128 = 15,
  STICKLE_BFLOAT16 = 16,
  STICKLE_FLOAT8_E4M3FN = 17,
  STICKLE_FLOAT8_E4M3FNUZ = 18,
  STICKLE_FLOAT8_E5M2 = 19,
  STICKLE_FLOAT8_E5M2FNUZ = 20,
  STICKLE_UINT4 = 21,
  STICKLE_INT4 = 22,
  STICKLE_FLOAT4_E2M1FN = 23,
  STICKLE_FLOAT8_E8M0FNU = 24,
  STICKLE_UINT2 = 25,
  STICKLE_INT2 = 26,
  STICKLE_FLOAT6_E2M3FN = 27,
  STICKLE_FLOAT6_E3M2FN = 28
} stickle_type;

/** A dense row-major tensor in the machine's byte order, aligned for its element type. */
typedef struct stickle_tensor {
  void *data;
  int64_t bytes; /**< The size of the buffer at `data`. */
  int64_t type;  /**< A stickle_type. */
  int64_t rank;
  int64_t shape[STICKLE_MAX_RANK];
} stickle_tensor;

/** One input or output, as the model declares it. */
typedef struct stickle_tensor_info {
  const char *name;
  int64_t type; /**< A stickle_type. */
  int64_t rank;
  const int64_t *shape; /**< `rank` sizes, each of which may be STICKLE_DYNAMIC. */
  /** `rank` names, NULL for a fixed or unnamed size. Input sizes of one name may differ,
      unless the model needs them equal. */
  const char *const *dim_names;
} stickle_tensor_info;

typedef struct stickle_model_info {
  int64_t input_count;
  const stickle_tensor_info *inputs;
  int64_t output_count;
  const stickle_tensor_info *outputs;
  const char *json; /**< What `stickle inspect --json` prints. */
} stickle_model_info;

/** Zero is every field's default. Later versions append fields, which `size` tells apart. */
typedef struct stickle_load_options {
  int64_t size;    /**< sizeof(stickle_load_options) */
  int64_t threads; /**< Threads per call, the caller's included; 0 for all available cores. */
  /** Nonzero runs a library for IBM Z on the simulator in place of the accelerator. Libraries for
      other CPUs always use the simulator. */
  int64_t simulate;
  /** The path of libzdnn-sim.so; by default the one installed with this API's library. */
  const char *simulator;
} stickle_load_options;

/** One kernel or accelerator operation of a call. */
typedef struct stickle_step {
  const char *name; /**< The model's nodes that it computes. Lives as long as the model. */
  int64_t start_ns; /**< On CLOCK_MONOTONIC. */
  int64_t duration_ns;
  int64_t flops;
} stickle_step;

/** Optional details of one call. Later versions append fields, which `size` tells apart. */
typedef struct stickle_run_details {
  int64_t size; /**< In: sizeof(stickle_run_details) */
  /** In: unless NULL, called on the caller's thread after each step, with `user`. */
  void (*on_step)(void *user, const stickle_step *step);
  void *user;
  int64_t saturated; /**< Out: values clamped on their way to the accelerator. */
  /** Out: 1 if the CPU variant of a model compiled with --nnpa-fallback gave the outputs.
      stickle_last_error() then says why. */
  int64_t fell_back;
  /** Out: NULL, or after STICKLE_ERROR_INPUT the case for `stickle compile --accept` that makes a
      library for such inputs. Lives as long as the model. */
  const char *remedy;
  /** In: unless NULL, a flag that another thread or a signal handler sets to stop the call. It is
      read before each step, and in each turn of a loop. */
  const volatile int *stop;
  /** In: unless NULL, called on the caller's thread at those places, with `user`, but at most every
      50 ms. A nonzero result stops the call. */
  int (*should_stop)(void *user);
} stickle_run_details;

typedef struct stickle_model stickle_model;

/** Loads a library made by `stickle compile`. `options` may be NULL. The caller owns `*out_model`.
    A library is native code: load only files that you trust. */
STICKLE_API stickle_status stickle_load(const char *path, const stickle_load_options *options,
                                        stickle_model **out_model);

/** The result belongs to the model. NULL gives NULL. */
STICKLE_API const stickle_model_info *stickle_describe(const stickle_model *model);

/** Runs the model. Any number of threads may do so at once; if the model has variables, they
    take turns. If it has state, this is the first call of a new session. Inputs are only read, and
    must not change during the call.

    Each output's `type`, `rank` and `shape` are filled in. Where its `data` is NULL, the call
    allocates a buffer, sets `bytes`, and the caller passes `data` to free(). Otherwise the result
    goes into the caller's buffer of `bytes` bytes, which must not overlap any other tensor.
    A failed call leaves nothing to free. `details` may be NULL. */
STICKLE_API stickle_status stickle_run(stickle_model *model, const stickle_tensor *inputs,
                                       int64_t input_count, stickle_tensor *outputs,
                                       int64_t output_count, stickle_run_details *details);

/** Frees the working memory that finished calls have left for later ones. Calls may be running.
    Accepts NULL. */
STICKLE_API void stickle_trim(stickle_model *model);

/** Unloads the model, on which no call may still be running. Accepts NULL. */
STICKLE_API void stickle_release(stickle_model *model);

/** The state of one stream of calls, for a model that was compiled with --state. Any number of
    sessions may run at once, but each serves one thread at a time: a second is refused, with
    STICKLE_ERROR_INPUT. A function that fails leaves its session as it was. Once the model is
    released, its sessions can only be released too. */
typedef struct stickle_session stickle_session;

/** The caller owns `*out_session`, whose state starts as zeros. */
STICKLE_API stickle_status stickle_session_create(stickle_model *model,
                                                  stickle_session **out_session);

/** As stickle_run, from the state that the session's last call left. */
STICKLE_API stickle_status stickle_session_run(stickle_session *session,
                                               const stickle_tensor *inputs, int64_t input_count,
                                               stickle_tensor *outputs, int64_t output_count,
                                               stickle_run_details *details);

/** Makes it a new session again, and frees the memory of its state. */
STICKLE_API stickle_status stickle_session_reset(stickle_session *session);

/** The caller owns `*out_session`, which goes on from the same state by itself. */
STICKLE_API stickle_status stickle_session_copy(const stickle_session *session,
                                                stickle_session **out_session);

/** Gives the state as `*out_bytes` bytes at `*out_data`, which the caller passes to free(). Every
    later release can restore them, on any architecture. */
STICKLE_API stickle_status stickle_session_save(const stickle_session *session, void **out_data,
                                                int64_t *out_bytes);

/** Takes up a saved state. Another model's bytes, or damaged ones, give STICKLE_ERROR_INPUT. */
STICKLE_API stickle_status stickle_session_restore(stickle_session *session, const void *data,
                                                   int64_t bytes);

/** Accepts NULL. */
STICKLE_API void stickle_session_release(stickle_session *session);

/** The message of this thread's latest failure or fallback, valid until its next one. */
STICKLE_API const char *stickle_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
