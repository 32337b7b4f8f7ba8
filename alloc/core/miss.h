/*
 * The miss path: acting on verdicts until a need is served (miss.c) or refused with a status and a
 * sentence (refusal.c). It drains caches, grows the heap, recycles pools and waits for other
 * threads, as far as the need's terms allow. Blocks, batches, vectors and waits all come this way.
 */
#ifndef ALLOC_MISS_H
#define ALLOC_MISS_H

#include "alloc/core/slow.h"
#include "alloc/core/verdict.h"

/*
 * Asks for the verdict; if caches may hold the room, empties those that the need may, and asks
 * again. `refused`: the provider has refused a pool for this need. `batch` is as for verdict_on().
 */
struct finding miss_ask(struct slow *slow, const struct need *need, bool refused,
                        struct batch *batch);

struct outcome {
    rmh_status_t status;
    bool refused; /* the provider refused the last pool that was wanted for the need */
};

/* Makes room for a need, and with a `batch` takes its one block. `verb` is as for refuse(). */
struct outcome miss_serve(struct slow *slow, const char *verb, const struct need *need,
                          struct batch *batch);

/* Records why a need was not served. `verb` is a static string. */
rmh_status_t refuse(rmh_heap_t *heap, const char *verb, const struct need *need,
                    enum verdict verdict);

/* The same for one block and VERDICT_FULL. */
rmh_status_t refuse_as_full(rmh_heap_t *heap, const char *verb, size_t bytes);

/* Records why no pool of this heap could hold a block. */
rmh_status_t refuse_size(const rmh_heap_t *heap, size_t size, size_t alignment);

/* Counts a failure for the statistics, and returns it. */
rmh_status_t count_failure(rmh_heap_t *heap, rmh_status_t status);

/* For a request that no pool is long enough for, while no other can be had. */
rmh_status_t refuse_for_short_pools(const rmh_heap_t *heap, size_t size, size_t longest);

/* Whether a refusal may pass, as blocks are freed or the heap grows. */
static inline bool status_is_lack_of_room(rmh_status_t status)
{
    return status == RMH_ERR_FULL || status == RMH_ERR_AGAIN || status == RMH_ERR_REGISTER ||
           status == RMH_ERR_NO_MEMORY;
}

#endif
