/*
 * A modelled machine: cores that take turns on one real thread, and caches that never fill.
 *
 * A turn ends after a fixed number of accesses, or at the first that needs a line from another
 * core. Nothing depends on the host's timing, so a run always gives the same count.
 */
#ifndef BENCH_CORES_MACHINE_H
#define BENCH_CORES_MACHINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MOST_CORES = 64,
    TURN_ACCESSES = 48,
    ROUND_NANOSECONDS = 60 /* for the library's timeouts only */
};

/* False if the kernel does not let a program switch its thread-local storage. */
bool machine_is_supported(void);

/* Runs `program` on that many cores, and returns when all have ended. Once per process. */
void machine_run(unsigned count, void (*program)(unsigned core));

/* The running core; how many turns each has had; how many lines have moved between them. */
unsigned machine_core(void);
uint64_t machine_rounds(void);
uint64_t machine_transfers(void);

void machine_end_turn(void);

/* Takes no turn until another core has raised the counter that far. */
void machine_await(const uint32_t *counter, uint32_t least);

/* Announces an access. Other cores may run first, but none runs between the return and it. */
void machine_access(const volatile void *address, size_t bytes, bool writes);

#endif
