/* Refusals: the status and the sentence for each verdict, and the counts of failures. */
#ifndef ALLOC_REFUSAL_H
#define ALLOC_REFUSAL_H

#include "alloc/base/error.h"
#include "alloc/core/verdict.h"

/* Records why a need was not served. `verb` is a static string. */
rmh_status_t refuse(rmh_heap_t *heap, const char *verb, const struct need *need,
                    enum verdict verdict);

/* Records why no pool of this heap could hold a block. */
rmh_status_t refuse_size(const rmh_heap_t *heap, size_t size, size_t alignment);

/* Counts a failure for the statistics, and returns it. */
rmh_status_t count_failure(rmh_heap_t *heap, rmh_status_t status);

#endif
