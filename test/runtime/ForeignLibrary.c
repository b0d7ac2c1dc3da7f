/* A library that is no model, and whose start-up code this machine cannot run. */
__attribute__((constructor)) static void start(void) { __builtin_trap(); }
