/* Waiting for another thread's counter: spins while that is cheap, then gives up the core. */
#ifndef BENCH_WAIT_H
#define BENCH_WAIT_H

#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>

static inline void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* How often a wait spins before it yields: never, if the other thread may need this core. */
extern unsigned wait_spins;

/* Returns the counter, once it is at least `least`. */
static inline uint64_t wait_for(_Atomic uint64_t *counter, uint64_t least)
{
    uint64_t value;
    for (unsigned spins = 0; (value = atomic_load(counter)) < least; spins++) {
        if (spins < wait_spins) {
            relax();
        } else {
            sched_yield();
        }
    }
    return value;
}

#endif
