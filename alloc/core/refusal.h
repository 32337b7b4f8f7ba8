/* Refusals: the status and the sentence for each verdict, and the counts of failures. */
#ifndef ALLOC_REFUSAL_H
#define ALLOC_REFUSAL_H

#include "alloc/base/error.h"
#include "alloc/core/verdict.h"

/* Records why a need was not served. `verb` is a static string. */
rmh_status_t refuse(rmh_heap_t *heap, const char *verb, const struct need *need,
                    enum verdict verdict);

/* The same for VERDICT_FULL. */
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
