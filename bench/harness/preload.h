/* Preloading: gives a peer allocator the whole process, and proves that it has it. */
#ifndef BENCH_PRELOAD_H
#define BENCH_PRELOAD_H

#include "contenders/contender.h"

/*
 * Starts this program again with `argv` if the contender's environment is not yet in place.
 * Returns NULL when the contender can run, and otherwise why it must be skipped.
 */
const char *preload_enter(const contender_t *contender, char **argv);

/* Sets the function pointer at `function`. Fails unless `library` is who serves `symbol`. */
void preload_bind(const char *library, const char *symbol, void *function);

#endif
