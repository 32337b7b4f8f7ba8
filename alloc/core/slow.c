#include "alloc/core/slow.h"

#include "alloc/core/notice.h"

/* Callbacks that nest more heaps than this share the last entry, and may hear a notice early. */
enum {
    NESTED_HEAPS = 4
};

static _Thread_local struct nesting nestings[NESTED_HEAPS]
    __attribute__((tls_model("initial-exec")));

static struct nesting *find_nesting(const rmh_heap_t *heap)
{
    struct nesting *vacant = &nestings[NESTED_HEAPS - 1];
    for (size_t i = NESTED_HEAPS; i-- > 0;) {
        if (nestings[i].calls == 0) {
            vacant = &nestings[i];
        } else if (nestings[i].heap == heap) {
            return &nestings[i];
        }
    }
    return vacant;
}

void slow_lengthen(struct slow *slow)
{
    if (!slow->is_long) {
        slow->is_long = true;
        slow->earlier = error_get();
        slow->nesting = find_nesting(slow->heap);
        if (slow->nesting->calls++ == 0) {
            slow->nesting->heap = slow->heap;
        }
    }
}

size_t slow_collect(struct slow *slow, struct cache *into)
{
    expects(!slow->op.in_cache);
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
    expects(slow->nesting->calls != 0);
    slow->nesting->calls--;
    if (status == RMH_OK) {
        error_set(slow->earlier);
    }
}

void slow_end_with_notice(rmh_heap_t *heap, struct cache *cache)
{
    const struct nesting *nesting = find_nesting(heap);
    if (nesting->calls == 0 || nesting->heap != heap) {
        notice_give_if_due(heap, cache);
    }
}
