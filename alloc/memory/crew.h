/*
 * A crew: the threads that one call may start, to prefault and register (start_threads).
 *
 * A crew belongs to the thread that began it and to its helpers. However runs nest, no more threads
 * work at once than the setting allows, and none outlives its run. A helper blocks signals, and has
 * the first thread's NUMA node and CUDA context. Without a crew, a run is a loop.
 */
#ifndef ALLOC_CREW_H
#define ALLOC_CREW_H

#include "alloc/base/settings.h"
#include "atomics/atomic.h"

enum {
    CREW_MAX = 64 /* threads in a crew, and jobs in a run */
};

struct crew {
    const struct settings *settings;
    struct crew *outer; /* that the thread had before, if a callback has called a heap */
    atom_u64 idle;      /* helpers that may yet be started */
    uint64_t node;      /* as from nodes_here(); 0 without libnuma */
    void *cuda_context;
    int (*cuda_push)(void *context);
    int (*cuda_pop)(void **context);
};

void crew_begin(struct crew *crew, const struct settings *settings);
void crew_end(struct crew *crew);

/* How many threads this thread's crew has for that heap: 1 if it has none, or another heap's. */
size_t crew_size(const struct settings *settings);

/* The node of the thread that began this thread's crew, or 0. */
uint64_t crew_node(void);

typedef rmh_status_t crew_job_fn(void *context, size_t index);

/*
 * Runs the jobs below `count`, on this thread and any helpers that it can start. Once one has
 * failed no more begin, and its status and error become this thread's. Sets a bit in `done` for
 * each success.
 */
rmh_status_t crew_run(size_t count, crew_job_fn *job, void *context, uint64_t *done);

#endif
