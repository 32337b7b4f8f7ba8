/*
 * A case: a heap, a few threads, and what they may be told.
 *
 * Cases allocate through take() and give(), which keep their own record of blocks and regions.
 * Every run ends with rmh_check(), and with a trim that must release all but the headroom.
 */
#ifndef SCHED_CASE_H
#define SCHED_CASE_H

#include "atomics/bits.h"
#include "engine.h"
#include "fault.h"

#include <rmaheap.h>

#define PAGE (4 * KIB)

/* The `config` of a heap of one page, which a cache may hold whole, and any further fields. */
#define ONE_PAGE_HEAP(...)                                                                         \
    {                                                                                              \
        .initial_bytes = PAGE, .max_bytes = PAGE, .cache_bytes = PAGE, __VA_ARGS__                 \
    }

/* The same for a heap of one pool, which cannot grow and has no caches. */
#define UNCACHED_HEAP(pages)                                                                       \
    {                                                                                              \
        .initial_bytes = (pages)*PAGE, .max_bytes = (pages)*PAGE, .flags = RMH_NO_CACHE            \
    }

/*
 * The failures that an allocation may meet without its being a fault. RMH_ERR_AGAIN is always one
 * once a give has gone around a stalled editor, since that give takes both neighbours in hand.
 */
enum {
    MUST_SUCCEED = 0,
    MAY_BE_AGAIN = 1 << RMH_ERR_AGAIN,
    MAY_BE_FULL = 1 << RMH_ERR_FULL | MAY_BE_AGAIN,
};

struct sched_case {
    const char *name;
    const char *summary;
    rmh_config_t config;
    bool no_membarrier;
    bool adjacent_pools; /* the first starts a page in, and each later one fills the lowest gap */
    bool lengthy;        /* under --brief, it is explored with one preemption less */
    bool large;          /* too large to explore exhaustively */
    bool two_frozen;     /* it is also run with two threads frozen */
    void (*setup)(void); /* optional; runs alone on the main thread, as does `verify` */
    struct actor actors[MAX_THREADS];
    void (*verify)(void);
    const char *paths[4]; /* counters that some schedule must reach, or the case has gone stale */
};

/* Enrols a case. A section is used so that adding one needs no other edit. */
#define SCHED_CASE(definition)                                                                     \
    static const struct sched_case *const enrolled_##definition                                    \
        __attribute__((used, section("sched_cases"))) = &(definition);

extern rmh_heap_t *heap;

/* NULL after a tolerated failure. */
void *take(size_t size, unsigned tolerated);
void *take_with(size_t size, size_t alignment, unsigned flags, unsigned tolerated);
void *take_waiting(size_t size, uint64_t timeout, unsigned tolerated);
void give(void *address);

void set_tag(const void *address, uint64_t tag);

/* For cases that get or drop blocks through other calls. */
void record_block(rmh_block_t block);
void forget_block(const void *address);

/* A `prepare` for threads that need only to have attached. */
void attach(void);

/* Destroys the heap from inside a case, which skips the final checks. */
void destroy_heap(void);

/* The next number below `bound` from this run's seed. */
size_t case_random(size_t bound);

/* Runs a case once, and returns the number of steps. */
size_t case_run(const struct sched_case *sched_case, struct policy *policy, uint64_t seed);

int case_threads(const struct sched_case *sched_case);

/* The second faults unless the runs since the first have reached the case's `paths`. */
void case_forget_paths(void);
void case_require_paths(const struct sched_case *sched_case);

#endif
