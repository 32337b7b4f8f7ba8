#include "alloc/core/notice.h"

#include "alloc/base/error.h"
#include "alloc/core/verdict.h"
#include "atomics/cancel.h"

/* How long to wait for threads that are inside their caches. */
#define NOTICE_TIMEOUT (10 * MILLISECOND)

/* Keeps the search finite if the kernel starts to refuse membarrier. */
enum {
    DRAINS_MAX = 16
};

/* A notice that the heap could grow would only make such a thread ask again, and again. */
static _Thread_local bool refused_growth __attribute__((tls_model("initial-exec")));

void notice_note_refusal(rmh_heap_t *heap, bool may_not_grow)
{
    refused_growth = may_not_grow;
    if (!may_not_grow && !atom_load(&heap->has_refused, RELAXED)) {
        atom_store(&heap->has_refused, 1, SEQ_CST);
    }
}

/*
 * An owner who finds a drainer in its cache goes away, and the drainer may have missed its last
 * block. Both fence and then look here, so whichever leaves last sees that block.
 */
static void empty_caches(rmh_heap_t *heap, struct cache *cache, uint64_t timeout)
{
    struct call call = cache_set_call(&heap->caches, cache);
    for (unsigned round = 0; round < DRAINS_MAX; round++) {
        cache_set_drain(&heap->caches, cache, round == 0 ? timeout : 0, &call);
        sync_fence();
        if (!cache_set_has_strays(&heap->caches)) {
            break;
        }
    }
}

void notice_request(rmh_heap_t *heap, struct cache *cache, size_t size)
{
    bool would_grow = !refused_growth && !(heap->settings.flags & RMH_MAINTAINED) &&
                      atom_load(&heap->has_refused, SEQ_CST);
    uint64_t old = atom_load(&heap->notice, SEQ_CST);
    while (!atom_cas(&heap->notice, &old,
                     2 * min_size(size, old ? old / 2 : size) + (would_grow | old % 2))) {
    }
    cache_set_drainer_fence(&heap->caches); /* Pairs with the fence in slow_end(). */

    /* A thread that is ending cannot give the notice, so the lock keeps it from moving blocks. */
    sync_lock();
    empty_caches(heap, cache, NOTICE_TIMEOUT);
    sync_unlock();
}

void notice_count_growth(rmh_heap_t *heap)
{
    uint64_t old = atom_load(&heap->notice, SEQ_CST);
    while (old != 0 && !atom_cas(&heap->notice, &old, old | NOTICE_WOULD_GROW)) {
    }
}

static bool is_due(rmh_heap_t *heap, struct cache *cache, uint64_t request)
{
    struct call call = cache_set_call(&heap->caches, cache);
    struct need need = need_for(heap, request / 2, 0, 1);
    need.drained = true;
    need.refused = verdict_provider_has_refused(heap, &need);
    enum verdict verdict = verdict_on(heap, &need, &call);
    return verdict == VERDICT_FITS || (request & NOTICE_WOULD_GROW && verdict_is_growth(verdict));
}

void notice_give_if_due(rmh_heap_t *heap, struct cache *cache)
{
    expects(!sync_is_reading() && !sync_is_locked());
    empty_caches(heap, cache, 0);
    for (uint64_t request = atom_load(&heap->notice, SEQ_CST);
         request && is_due(heap, cache, request);) {
        if (atom_cas(&heap->notice, &request, 0)) {
            struct failure earlier = error_get();
            int cancel_state = sync_cancel_disable();
            heap->settings.on_event(heap->settings.event_context, RMH_EVENT_ROOM, NULL);
            sync_cancel_restore(cancel_state);
            error_set(earlier);
            return;
        }
    }
}
