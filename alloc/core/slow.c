#include "alloc/core/slow.h"

#include "alloc/core/notice.h"

/* The long calls that this thread is inside, on any heaps, the innermost first. */
static _Thread_local const struct slow *innermost __attribute__((tls_model("initial-exec")));

void slow_lengthen(struct slow *slow)
{
    if (!slow->is_long) {
        slow->is_long = true;
        slow->earlier = error_get();
        slow->is_batch = false;
        slow->outer = innermost;
        innermost = slow;
    }
}

size_t slow_collect(struct slow *slow, struct cache *into)
{
    expects(!slow->call.in_cache);
    slow_lengthen(slow);
    const struct extension *extension = heap_extension(slow->heap);
    return extension ? extension->collect(slow->heap, into) : 0;
}

void slow_begin_long(struct slow *slow, rmh_heap_t *heap)
{
    slow_begin(slow, heap, thread_find_cache(&heap->caches));
    slow_collect(slow, NULL);
}

void slow_end_long(struct slow *slow, rmh_status_t status)
{
    expects(innermost == slow);
    innermost = slow->outer;
    if (status == RMH_OK) {
        error_set(slow->earlier);
    }
}

void slow_end_with_notice(rmh_heap_t *heap, struct cache *cache)
{
    for (const struct slow *slow = innermost; slow; slow = slow->outer) {
        if (slow->heap == heap) {
            return;
        }
    }
    notice_give_if_due(heap, cache);
}
