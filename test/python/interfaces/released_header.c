/* Compiles only while stickle.h agrees with the programs that were built against release 0.1. */
#include <stddef.h>
#include <stickle.h>

#define KEEPS(fact) _Static_assert(fact, #fact)
#define AT(type, field, offset) KEEPS(offsetof(stickle_##type, field) == (offset))

/* NOLINTBEGIN(readability-redundant-declaration): a changed declaration would conflict. */
stickle_status stickle_load(const char *, const stickle_load_options *, stickle_model **);
const stickle_model_info *stickle_describe(const stickle_model *);
stickle_status stickle_run(stickle_model *, const stickle_tensor *, int64_t, stickle_tensor *,
                           int64_t, stickle_run_details *);
void stickle_release(stickle_model *);
const char *stickle_last_error(void);
/* NOLINTEND(readability-redundant-declaration) */

/* These two come in arrays, so they cannot grow. */
KEEPS(sizeof(stickle_tensor) == 160);
AT(tensor, data, 0);
AT(tensor, bytes, 8);
AT(tensor, type, 16);
AT(tensor, rank, 24);
AT(tensor, shape, 32);
KEEPS(sizeof(stickle_tensor_info) == 40);
AT(tensor_info, name, 0);
AT(tensor_info, type, 8);
AT(tensor_info, rank, 16);
AT(tensor_info, shape, 24);
AT(tensor_info, dim_names, 32);

AT(model_info, input_count, 0);
AT(model_info, inputs, 8);
AT(model_info, output_count, 16);
AT(model_info, outputs, 24);
AT(model_info, json, 32);
AT(load_options, size, 0);
AT(load_options, threads, 8);
AT(load_options, simulate, 16);
AT(load_options, simulator, 24);
AT(step, name, 0);
AT(step, start_ns, 8);
AT(step, duration_ns, 16);
AT(step, flops, 24);
AT(run_details, size, 0);
AT(run_details, on_step, 8);
AT(run_details, user, 16);
AT(run_details, saturated, 24);
AT(run_details, fell_back, 32);
AT(run_details, remedy, 40);
AT(run_details, stop, 48);
AT(run_details, should_stop, 56);

KEEPS(STICKLE_DYNAMIC + 1 == 0 && STICKLE_MAX_RANK == 16);
KEEPS(STICKLE_OK == 0 && STICKLE_ERROR_LIBRARY == 1 && STICKLE_ERROR_MACHINE == 2);
KEEPS(STICKLE_ERROR_INPUT == 3 && STICKLE_ERROR_BUFFER == 4 && STICKLE_ERROR_MEMORY == 5);
KEEPS(STICKLE_ERROR_RANGE == 6 && STICKLE_ERROR_ACCELERATOR == 7 && STICKLE_ERROR_STOPPED == 8);

KEEPS(STICKLE_BOOL == 9 && STICKLE_COMPLEX64 == 14 && STICKLE_COMPLEX128 == 15);
KEEPS(STICKLE_INT8 == 3 && STICKLE_INT16 == 5 && STICKLE_INT32 == 6 && STICKLE_INT64 == 7);
KEEPS(STICKLE_UINT8 == 2 && STICKLE_UINT16 == 4 && STICKLE_UINT32 == 12 && STICKLE_UINT64 == 13);
KEEPS(STICKLE_UINT4 == 21 && STICKLE_INT4 == 22 && STICKLE_UINT2 == 25 && STICKLE_INT2 == 26);
KEEPS(STICKLE_FLOAT32 == 1 && STICKLE_FLOAT16 == 10 && STICKLE_FLOAT64 == 11);
KEEPS(STICKLE_BFLOAT16 == 16 && STICKLE_FLOAT4_E2M1FN == 23 && STICKLE_FLOAT8_E8M0FNU == 24);
KEEPS(STICKLE_FLOAT8_E4M3FN == 17 && STICKLE_FLOAT8_E4M3FNUZ == 18);
KEEPS(STICKLE_FLOAT8_E5M2 == 19 && STICKLE_FLOAT8_E5M2FNUZ == 20);
KEEPS(STICKLE_FLOAT6_E2M3FN == 27 && STICKLE_FLOAT6_E3M2FN == 28);
