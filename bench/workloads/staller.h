/*
 * The staller: an extra thread that forces registrations, each of which sleeps for STALL_NS.
 *
 * It takes big blocks and keeps them until it is stopped, so the contender has
 * to grow. There is one per process.
 */
#ifndef BENCH_STALLER_H
#define BENCH_STALLER_H

#include "contenders/contender.h"

enum {
    STALL_NS = 100 * 1000 * 1000,
    STALLER_BLOCK_BYTES = 16 * 1024 * 1024
};

/* `index` is a thread index that is not in use. */
void staller_start(const contender_t *contender, unsigned index, unsigned stalls);

/* Whether the source has begun the staller's registration and has not finished it. */
bool staller_is_registering(void);

/* Whether it has had its stalls, or has given up. */
bool staller_is_done(void);

/* Frees its blocks. Returns how many stalls it forced: 0 if the contender does not grow. */
unsigned staller_stop(void);

#endif
