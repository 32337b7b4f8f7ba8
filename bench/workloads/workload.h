/*
 * A workload: what each thread does to a contender.
 *
 * Only `run` is timed, so it draws no random numbers and uses no other
 * allocator. A process runs one workload. To add one, put a file in this
 * directory that ends in WORKLOAD(its_struct).
 */
#ifndef BENCH_WORKLOAD_H
#define BENCH_WORKLOAD_H

#include "contenders/contender.h"
#include "harness/deadline.h"
#include "harness/fail.h"
#include "harness/sample.h"
#include "harness/script.h"

typedef struct workload workload_t;

/* One thread of a run. */
typedef struct worker {
    const workload_t *workload;
    const contender_t *contender;
    void *local; /* the contender's, from `attach` */
    void *state; /* the workload's, from `prepare` */
    unsigned index;
    unsigned threads;
    bool prefaulting; /* this round is the workload's `prefault`, and its blocks are real */
    uint64_t seed;    /* differs between threads, and is the same for every contender */
} worker_t;

struct workload {
    const char *name;
    const char *summary;
    contender_kind_t needs; /* the least kind of contender that can run it */
    bool paired;            /* needs an even number of threads */
    bool shares_blocks;     /* its threads free one another's blocks */
    bool is_check;          /* proves a contender right, and is no benchmark */
    bool is_server;         /* touches no block, and runs on an unbacked source */
    size_t cap;             /* of a server's heap, which it keeps full; 0 for none */
    shape_t shape;
    uint64_t warm_up;  /* operations that bring the heap to a steady state; 0 for none */
    uint64_t prefault; /* operations before those, which fault pages in: see below */
    uint64_t cycle;    /* if not 0, only a multiple of this many operations is a fair sample */
    bool once;         /* one `run`, cold, which picks its own work and counts its operations */
    bool own_threads;  /* calls the contender only from threads that it starts and attaches */

    /* Optional. Adjusts the settings, which start out from `shape`, before the contender opens. */
    void (*configure)(source_settings_t *memory, unsigned threads);
    /* Optional. Returns the thread's state. Every thread has prepared before any runs. */
    void *(*prepare)(const worker_t *worker);
    /* Runs once per round, with the same count on every thread, carrying on from the last. */
    void (*run)(const worker_t *worker, uint64_t operations);
    /* Optional. Frees the thread's blocks and state, once every thread has stopped. */
    void (*finish)(const worker_t *worker);
    /* Optional. Adds the workload's own figures, after every thread has finished. */
    void (*report)(sample_t *sample);
};

#define WORKLOAD(definition) ENROL(workloads, definition)

/* For a workload that runs `once`: adds to the operations that this thread has done. */
void worker_count_operations(const worker_t *worker, uint64_t operations);

/* Adds to this thread's share of `requested_bytes`: its peak of live bytes, as asked for. */
void worker_count_requested(const worker_t *worker, size_t bytes);

/*
 * Blocks that start on ever new pages would be timed by their page faults, which pinned memory does
 * not have. So under a workload with `prefault`, the source's pages are resident from their
 * registration, and `run` touches every page of its blocks while `worker->prefaulting`.
 */
static inline void touch_every_page(void *block, size_t size)
{
    for (size_t at = 0; at < size; at += 4 * KIB) {
        ((volatile char *)block)[at] = 1;
    }
}

/* For `configure`. Refuses a command line that gave a lower cap. */
void impose_cap(source_settings_t *memory, const char *workload, size_t bytes);

/* A thread's way into the contender. Hold it in a local, where it stays in registers. */
typedef struct allocator {
    void *(*alloc)(void *local, size_t size);
    void (*free)(void *local, void *block, size_t size);
    void *local;
} allocator_t;

static inline allocator_t allocator_of(const worker_t *worker)
{
    return (allocator_t){worker->contender->alloc, worker->contender->free, worker->local};
}

static inline void *take_untouched(allocator_t allocator, size_t size)
{
    void *block = allocator.alloc(allocator.local, size);
    if (block == NULL) {
        fail("the contender ran out of memory");
    }
    return block;
}

/* Allocates a block and touches its first byte. */
static inline void *take_block(allocator_t allocator, size_t size)
{
    void *block = take_untouched(allocator, size);
    *(volatile char *)block = 1;
    return block;
}

static inline void give_block(allocator_t allocator, void *block, size_t size)
{
    allocator.free(allocator.local, block, size);
}

#endif
