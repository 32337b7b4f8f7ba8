/* The calls that ask about room, make it or give it back. */
#include "alloc/blocks/block.h"
#include "alloc/core/miss.h"
#include "alloc/core/notice.h"
#include "alloc/pools/trim.h"

rmh_status_t rmh_fits(rmh_heap_t *heap, size_t size, size_t alignment)
{
    rmh_status_t status =
        heap ? block_check_size(heap, size, alignment) : fail_null("rmh_fits", "heap");
    if (status != RMH_OK) {
        return status;
    }
    struct slow slow;
    slow_begin_long(&slow, heap);
    struct need need = need_for(heap, size, alignment, 1);
    need.may_grow = !(heap->settings.flags & RMH_MAINTAINED);
    enum verdict verdict = verdict_on(heap, &need, &slow.op);
    if (verdict != VERDICT_FITS) {
        /* The caller's own cache counts as room. */
        if (slow.cache) {
            cache_flush(slow.cache);
        }
        need.drained = true;
        verdict = verdict_on(heap, &need, &slow.op);
    }
    if (verdict != VERDICT_FITS && verdict != VERDICT_NEVER) {
        notice_note_refusal(heap, verdict_is_growth(verdict));
    }
    return slow_end(&slow, verdict == VERDICT_FITS ? RMH_OK : refuse(heap, "fit", &need, verdict));
}

rmh_status_t rmh_reserve(rmh_heap_t *heap, size_t size, size_t count)
{
    rmh_status_t status = heap ? block_check_size(heap, size, 0) : fail_null("rmh_reserve", "heap");
    if (status != RMH_OK || count == 0) {
        return status;
    }
    struct need need = need_for(heap, size, 0, count);
    need.may_grow = true;
    if (request_block_bytes(&need.request) > heap->settings.max_pool_bytes) {
        need.request.size_class = CLASS_NONE;
    }
    struct slow slow;
    slow_begin_long(&slow, heap);
    return slow_end(&slow, miss_serve(&slow, "reserve", &need, true));
}

rmh_status_t rmh_notify_room(rmh_heap_t *heap, size_t size)
{
    if (!heap) {
        return fail_null("rmh_notify_room", "heap");
    }
    if (!heap->settings.on_event) {
        return fail(RMH_ERR_INVALID, "cannot give notice of room: set on_event in rmh_config_t");
    }
    if (size > heap->settings.max_pool_bytes) {
        return refuse_size(heap, size, 0);
    }
    struct slow slow;
    slow_begin_long(&slow, heap);
    notice_request(heap, slow.cache, max_size(size, 1));
    return slow_end(&slow, RMH_OK);
}

size_t rmh_trim(rmh_heap_t *heap, size_t keep_bytes)
{
    if (!heap) {
        (void)fail_null("rmh_trim", "heap");
        return 0;
    }
    struct slow slow;
    slow_begin_long(&slow, heap);
    cache_set_drain(&heap->caches, slow.cache, DRAIN_TIMEOUT, &slow.op);
    struct trimmed trimmed = trim_pools(&heap->pools, keep_bytes, &slow.op);
    if (trimmed.made_room) {
        notice_count_growth(heap);
    }
    slow_end(&slow, RMH_OK);
    return trimmed.bytes;
}
