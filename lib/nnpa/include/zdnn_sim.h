/* What libzdnn-sim.so offers beyond zDNN. IBM's library lacks it, so a program that runs with both
 * looks these functions up with dlsym. */
#ifndef ZDNN_SIM_H_
#define ZDNN_SIM_H_

#include "zdnn.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Limits the calling thread's later calls to what a z16 (level 16) or a z17 (17) can do. Any other
 * level, such as 0, leaves it all of the process's machine, which STICKLE_SIM_MACHINE names.
 * Returns the thread's previous choice, or 0 if it had none, so that the caller can restore it. */
uint32_t zdnn_sim_set_thread_level(uint32_t level);

/* Whether the release that STICKLE_SIM_ZDNN names exports one of zDNN's functions, such as
 * "zdnn_gelu". The simulator itself exports them all, so dlsym cannot tell. */
bool zdnn_sim_release_has(const char *function);

#ifdef __cplusplus
}
#endif

#endif
