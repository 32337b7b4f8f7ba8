#include "alloc/core/notice.h"

#include "alloc/core/verdict.h"
#include "alloc/pools/growth.h"

/* How long to wait for threads that are inside their caches. */
#define NOTICE_TIMEOUT (10 * MILLISECOND)

/* Keeps the search finite if the kernel starts to refuse membarrier. */
enum {
    DRAINS_MAX = 16
};

/* A request is one word: size * SIZE_STEP + log2(alignment) * ALIGNMENT_STEP + WOULD_GROW. */
enum {
    WOULD_GROW = 1, /* a waiter would grow the heap to have its block */
    ALIGNMENT_STEP = 2,
    SIZE_STEP = 256,
};

/* This thread was last refused because it may not grow the heap: notify it only of free memory. */
static _Thread_local bool refused_growth __attribute__((tls_model("initial-exec")));

void notice_note_refusal(rmh_heap_t *heap, bool may_not_grow)
{
    refused_growth = may_not_grow;
    if (!may_not_grow && !atom_load(&heap->notices.has_refused, RELAXED)) {
        atom_store(&heap->notices.has_refused, 1, SEQ_CST);
    }
}

/*
 * An owner who finds a drainer in its cache goes away, and the drainer may have missed its last
 * block. Both fence and then look here, so whichever leaves last sees that block.
 */
static void empty_caches(rmh_heap_t *heap, struct cache *cache, uint64_t timeout)
{
    struct op op = cache_set_op(&heap->caches, cache);
    for (unsigned round = 0; round < DRAINS_MAX; round++) {
        cache_set_drain(&heap->caches, cache, round == 0 ? timeout : 0, &op);
        sync_fence();
        if (!cache_set_has_strays(&heap->caches)) {
            break;
        }
    }
}

/* If this waiter already has a request, the smaller of the two is kept. */
static void publish(rmh_heap_t *heap, struct cache *cache, enum waiter_kind waiter,
                    uint64_t request)
{
    expects(waiter < WAITER_KINDS && request >= SIZE_STEP);
    struct notices *notices = &heap->notices;
    atom_add(&notices->pending, 1);
    uint64_t old = atom_load(&notices->requests[waiter], SEQ_CST);
    while (!atom_cas(&notices->requests[waiter], &old,
                     min_size(request, old ? old : request) | ((request | old) & WOULD_GROW))) {
    }
    if (old != 0) {
        atom_sub(&notices->pending, UINT64_C(1));
    }
    cache_set_drainer_fence(&heap->caches); /* Pairs with the fence in slow_end(). */

    /* A thread that is ending cannot give the notice, so the lock keeps it from moving blocks. */
    sync_lock();
    empty_caches(heap, cache, NOTICE_TIMEOUT);
    sync_unlock();
}

void notice_request(rmh_heap_t *heap, struct cache *cache, size_t size)
{
    bool would_grow = !refused_growth && !(heap->settings.flags & RMH_MAINTAINED) &&
                      atom_load(&heap->notices.has_refused, SEQ_CST);
    publish(heap, cache, WAITER_EVENT, size * SIZE_STEP + would_grow);
}

static struct request decode(const rmh_heap_t *heap, uint64_t request)
{
    return request_for(&heap->store, request / SIZE_STEP,
                       bit(request % SIZE_STEP / ALIGNMENT_STEP));
}

bool notice_is_asked(const rmh_heap_t *heap, enum waiter_kind waiter, struct request *request)
{
    uint64_t word = atom_load(&heap->notices.requests[waiter], SEQ_CST);
    if (word != 0) {
        *request = decode(heap, word);
    }
    return word != 0;
}

void notice_request_bell(rmh_heap_t *heap, enum waiter_kind queue, const struct request *request,
                         bool would_grow)
{
    publish(heap, thread_find_cache(&heap->caches), queue,
            request->size * SIZE_STEP + first_bit(request->alignment) * ALIGNMENT_STEP +
                would_grow);
}

void notice_withdraw(rmh_heap_t *heap, enum waiter_kind queue)
{
    atom_store(&heap->notices.wants_loans[queue], 0, SEQ_CST);
    if (atom_swap(&heap->notices.requests[queue], 0) != 0) {
        atom_sub(&heap->notices.pending, UINT64_C(1));
    }
}

/* The wait sets the flag before it looks for loans; a lender lends before it reads the flag. */
bool notice_ask_for_loans(rmh_heap_t *heap, enum waiter_kind queue)
{
    atom_store(&heap->notices.wants_loans[queue], 1, SEQ_CST);
    const struct extension *extension = heap_extension(heap);
    bool lent = extension && extension->has_loans(heap);
    if (lent) {
        atom_store(&heap->notices.wants_loans[queue], 0, SEQ_CST);
    }
    return lent;
}

void notice_tell_of_loan(rmh_heap_t *heap)
{
    for (unsigned queue = 0; queue < QUEUES; queue++) {
        atom_u64 *wanted = &heap->notices.wants_loans[queue];
        if (atom_load(wanted, SEQ_CST) && atom_swap(wanted, 0)) {
            bell_ring(&heap->notices.bells[queue]);
        }
    }
}

void notice_count_growth(rmh_heap_t *heap)
{
    for (unsigned waiter = 0; waiter < WAITER_KINDS; waiter++) {
        atom_u64 *word = &heap->notices.requests[waiter];
        uint64_t old = atom_load(word, SEQ_CST);
        while (old != 0 && !atom_cas(word, &old, old | WOULD_GROW)) {
        }
    }
}

static bool is_due(rmh_heap_t *heap, struct cache *cache, enum waiter_kind waiter, uint64_t request)
{
    const struct settings *settings = &heap->settings;
    size_t size = request / SIZE_STEP;
    bool needs_headroom =
        waiter == WAITER_EVENT && size > verdict_most_bytes(heap, (struct terms){0});
    /* If the cap has fallen so far that nothing can serve it, the sender must retry to learn so. */
    if ((waiter == WAITER_EVENT && size > settings_max_pool_bytes(settings)) ||
        (needs_headroom && size > settings->headroom_bytes)) {
        return true;
    }
    struct op op = cache_set_op(&heap->caches, cache);
    unsigned may = waiter == WAITER_HEADROOM_QUEUE || needs_headroom ? MAY_USE_HEADROOM : 0;
    const struct need need = {decode(heap, request), 1, {may, NO_WAITING}};
    unsigned refused = verdict_provider_has_refused(heap, &need) ? PROVIDER_REFUSED : 0;
    enum verdict verdict = verdict_on(heap, &need, CACHES_DRAINED | refused, NULL, &op).verdict;
    return verdict == VERDICT_FITS || (request & WOULD_GROW && verdict_is_growth(verdict));
}

/* Of the threads that find a request due, one takes it. */
static bool take_if_due(rmh_heap_t *heap, struct cache *cache, enum waiter_kind waiter)
{
    atom_u64 *word = &heap->notices.requests[waiter];
    for (uint64_t request = atom_load(word, SEQ_CST);
         request && is_due(heap, cache, waiter, request);) {
        if (atom_cas(word, &request, 0)) {
            atom_sub(&heap->notices.pending, UINT64_C(1));
            return true;
        }
    }
    return false;
}

void notice_give_if_due(rmh_heap_t *heap, struct cache *cache)
{
    expects(!sync_is_reading() && !sync_is_locked());
    empty_caches(heap, cache, 0);
    for (unsigned queue = 0; queue < QUEUES; queue++) {
        if (take_if_due(heap, cache, queue)) {
            bell_ring(&heap->notices.bells[queue]);
        }
    }
    if (take_if_due(heap, cache, WAITER_EVENT)) {
        growth_tell(&heap->pools, RMH_EVENT_ROOM, NULL);
    }
}
