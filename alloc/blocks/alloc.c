/* Allocating: from the cache, else from the store, else by the miss path. */
#include "alloc/blocks/block.h"
#include "alloc/blocks/track.h"
#include "alloc/core/miss.h"
#include "alloc/core/notice.h"
#include "alloc/memory/provider.h"
#include "alloc/pools/policy.h"
#include "alloc/store/checker.h"

inline rmh_status_t block_check_size(const rmh_heap_t *heap, size_t size, size_t alignment)
{
    if (alignment & (alignment - 1)) {
        return fail(RMH_ERR_INVALID, "an alignment of {count} is invalid: use a power of two, or 0",
                    alignment);
    }
    if (size > settings_max_pool_bytes(&heap->settings) || alignment > BLOCK_MAX) {
        return refuse_size(heap, size, alignment);
    }
    return RMH_OK;
}

inline rmh_status_t block_check_request(const rmh_heap_t *heap, size_t size, size_t alignment,
                                        unsigned flags, const void *result)
{
    if (!heap || !result) {
        return fail_null("cannot allocate", heap ? "block" : "heap");
    }
    if (flags & ~(unsigned)ALLOC_FLAGS) {
        return fail(RMH_ERR_INVALID, "cannot allocate with unknown flags {hex}: clear them",
                    flags & ~(unsigned)ALLOC_FLAGS);
    }
    if (flags & RMH_ZERO && !heap->settings.provider.zero) {
        return fail(RMH_ERR_UNSUPPORTED, "cannot allocate with RMH_ZERO: the heap never touches "
                                         "its memory, so give the provider a zero function");
    }
    return block_check_size(heap, size, alignment);
}

/* Makes the first block of `batch` live. A bare block is live already, by its shape. */
ALWAYS_INLINE void hand_out(rmh_heap_t *heap, struct batch batch, rmh_block_t *block)
{
    expects(batch.bits != 0);
    uintptr_t address = batch.base + first_bit(batch.bits) * batch.size;
    block_describe(heap, (void *)address, batch.size, block);
    if (batch.size_class != CLASS_NONE) {
        const struct pool *pool = (const struct pool *)block->region;
        block_state *state = map_state(&heap->store.map, address);
        atom_store(state, pool_live_state(pool, batch.size_class), RELAXED);
        cache_set_user_fence(&heap->caches); /* Pairs with the fence in pool_settle(). */
        if (unlikely(!pool_is_serving(pool))) {
            atom_store(state, BLOCK_UNCACHED, RELAXED);
        }
    }
}

/* Here and below, NULL `terms` are those that `flags` imply. */
SLOW_PATH static rmh_status_t take_after_miss(struct slow *slow, struct request request,
                                              unsigned flags, rmh_block_t *block,
                                              const struct terms *terms)
{
    struct batch batch;
    const struct need need = {request, 1, terms ? *terms : terms_for(slow->heap, flags)};
    rmh_status_t status = miss_serve(slow, "allocate", &need, &batch).status;
    if (status == RMH_OK) {
        op_count(&slow->op, COUNT_UNCACHED_ALLOC);
        hand_out(slow->heap, batch, block);
    }
    return status;
}

/* A block of whole pages gains nothing from a class unless a cache is to hold it. */
SLOW_PATH static rmh_status_t take_pages_after_miss(struct slow *slow, size_t size,
                                                    size_t alignment, unsigned flags,
                                                    rmh_block_t *block, const struct terms *terms)
{
    struct request request = request_for(&slow->heap->store, size, alignment);
    request.size_class = CLASS_NONE;
    return take_after_miss(slow, request, flags, block, terms);
}

/* For an alignment of at most a page. A full heap refuses here, without the miss path. */
ALWAYS_INLINE rmh_status_t take_pages(struct slow *slow, size_t size, size_t alignment,
                                      unsigned flags, rmh_block_t *block, const struct terms *terms)
{
    rmh_heap_t *heap = slow->heap;
    expects(size != 0 && alignment <= PAGE_BYTES);
    size_t pages = (size - 1) / PAGE_BYTES + 1;
    size_t first = holes_try_block(&heap->store.ordinary.holes, pages, &slow->op);
    if (first == 0) {
        enum verdict verdict = verdict_at_a_glance(heap, size, &first, &slow->op);
        if (verdict == VERDICT_FULL && !(flags & RMH_USE_HEADROOM)) {
            cache_set_note_shortage(&heap->caches);
            notice_note_refusal(heap, false);
            refuse_as_full(heap, "allocate", size);
            return RMH_ERR_FULL;
        }
        if (verdict != VERDICT_FITS) {
            return take_pages_after_miss(slow, size, alignment, flags, block, terms);
        }
    }
    block_describe(heap, (void *)(first * PAGE_BYTES), pages * PAGE_BYTES, block);
    if (unlikely(!pool_is_serving((const struct pool *)block->region))) {
        store_release(&heap->store, span_at(&heap->store.map, first * PAGE_BYTES), 1, &slow->op);
        return take_pages_after_miss(slow, size, alignment, flags, block, terms);
    }
    op_count(&slow->op, COUNT_UNCACHED_ALLOC);
    return RMH_OK;
}

/* For a block that has a class or an alignment beyond a page, or that goes by the stream. */
SLOW_PATH static rmh_status_t take_otherwise(struct slow *slow, size_t size, size_t alignment,
                                             unsigned flags, rmh_block_t *block,
                                             const struct terms *terms)
{
    rmh_heap_t *heap = slow->heap;
    struct cache *cache = slow->cache;
    struct op *op = &slow->op;
    struct request request = request_for(&heap->store, size, alignment);
    struct batch batch;
    bool taken;
    if (alignment > PAGE_BYTES) {
        taken = false; /* Only the miss path searches for such an alignment. */
    } else if (cache && !checker_is_running() && block_enter_cache(heap, cache, op)) {
        taken = request.size_class != CLASS_NONE ? cache_take(cache, &request, &batch, op)
                                                 : stream_take(&cache->stream, &heap->store,
                                                               request_pages(&request), &batch, op);
        cache_leave(cache, op);
    } else if (!request_has_slabs(&request)) {
        return take_pages(slow, request.size, alignment, flags, block, terms);
    } else if ((taken = store_take(&heap->store.ordinary, &request, &batch, op) == FOUND)) {
        op_count(op, COUNT_UNCACHED_ALLOC);
    }
    if (!taken) {
        return take_after_miss(slow, request, flags, block, terms);
    }
    hand_out(heap, batch, block);
    return RMH_OK;
}

/* Tracks and zeroes a new block, and gives it to the caller. */
ALWAYS_INLINE rmh_status_t finish(rmh_heap_t *heap, rmh_block_t got, size_t size, size_t alignment,
                                  unsigned flags, rmh_block_t *block, struct cache *cache)
{
    rmh_status_t status;
    checker_alloc(&got);
    if (heap->tracker) {
        track_alloc(heap->tracker, &heap->store.map, (uintptr_t)got.address, size, alignment,
                    got.size);
    }
    if (flags & RMH_ZERO &&
        (status = provider_zero(&heap->settings.provider, &got, 0, got.size)) != RMH_OK) {
        block_free_slow(heap, got.address, cache);
        return status;
    }
    *block = got;
    return RMH_OK;
}

ALWAYS_INLINE rmh_status_t allocate(rmh_heap_t *heap, size_t size, size_t alignment, unsigned flags,
                                    rmh_block_t *block, struct cache *cache,
                                    const struct terms *terms)
{
    rmh_block_t got;
    rmh_status_t status = block_check_request(heap, size, alignment, flags, block);
    if (status == RMH_OK) {
        cache = cache ? cache : thread_cache(&heap->caches);
        if (unlikely(cache && cache->overlapped)) {
            cache_note_overlap(cache);
        }
        struct slow slow;
        slow_begin(&slow, heap, cache);
        bool plain = size > heap->store.map.classes.bytes_max && alignment <= PAGE_BYTES &&
                     !(cache && stream_follows(&cache->stream, (size - 1) / PAGE_BYTES + 1, 1));
        status =
            slow_end(&slow, plain ? take_pages(&slow, size, alignment, flags, &got, terms)
                                  : take_otherwise(&slow, size, alignment, flags, &got, terms));
    }
    if (status != RMH_OK) {
        return status;
    }
    return finish(heap, got, size, alignment, flags, block, cache);
}

rmh_status_t block_deliver(rmh_heap_t *heap, const struct batch *batch, size_t size,
                           size_t alignment, unsigned flags, rmh_block_t *block)
{
    rmh_block_t got;
    hand_out(heap, *batch, &got);
    return finish(heap, got, size, alignment, flags, block, NULL);
}

rmh_status_t block_try_alloc(rmh_heap_t *heap, size_t size, size_t alignment, unsigned flags,
                             rmh_block_t *block, const struct terms *terms)
{
    return allocate(heap, size, alignment, flags, block, NULL, terms);
}

SLOW_PATH rmh_status_t block_alloc_slow(rmh_heap_t *heap, size_t size, size_t alignment,
                                        unsigned flags, rmh_block_t *block, struct cache *cache)
{
    rmh_status_t status = allocate(heap, size, alignment, flags, block, cache, NULL);
    return likely(status == RMH_OK) ? status : count_failure(heap, status);
}

/*
 * A checker sees an overrun towards a live neighbour only if closed bytes lie between the two. A
 * tracked heap leaves none, so that it counts what was requested.
 */
static inline bool take_with_gap(rmh_heap_t *heap, size_t size, rmh_block_t *block)
{
    enum {
        GAP_BYTES = 16
    };
    if (!heap || heap->tracker || size > PAGE_BYTES) {
        return false;
    }
    struct failure earlier = error_get();
    const struct terms terms = terms_without(terms_for(heap, 0), MAY_BACKLOG);
    rmh_status_t status = block_try_alloc(heap, size + GAP_BYTES, 0, 0, block, &terms);
    error_set(earlier);
    return status == RMH_OK;
}

static _Thread_local rmh_status_t latest_refusal;

rmh_status_t rmh_alloc_refusal(void)
{
    return latest_refusal;
}

static SLOW_PATH void *alloc_slow(rmh_heap_t *heap, size_t size)
{
    rmh_block_t block = {0};
    rmh_status_t status = checker_is_running() && take_with_gap(heap, size, &block)
                              ? RMH_OK
                              : allocate(heap, size, 0, 0, &block, NULL, NULL);
    if (unlikely(status != RMH_OK)) {
        latest_refusal = count_failure(heap, status);
    } else {
        checker_narrow(&block, size);
    }
    return block.address;
}

void *rmh_alloc(rmh_heap_t *heap, size_t size)
{
    struct cache *cache = thread_recent_cache;
    if (likely(cache_state_is(cache, (uintptr_t)heap))) {
        void *address =
            cache_pop(cache, &heap->store.map, cache_class(cache, size), (uintptr_t)heap);
        if (likely(address)) {
            return address;
        }
    }
    return alloc_slow(heap, size);
}

rmh_status_t rmh_alloc_block(rmh_heap_t *heap, size_t size, size_t alignment, unsigned flags,
                             rmh_block_t *block)
{
    if (likely(block_alloc_cached(heap, thread_recent_cache, size, alignment, flags, block))) {
        return RMH_OK;
    }
    return block_alloc_slow(heap, size, alignment, flags, block, NULL);
}

/* Takes all of a batch, or else gives back what it took. */
static rmh_status_t take_each(rmh_heap_t *heap, size_t size, size_t alignment, unsigned flags,
                              size_t count, void **addresses, struct terms terms)
{
    rmh_block_t block = {0};
    rmh_status_t status = RMH_OK;
    for (size_t done = 0; done < count && status == RMH_OK; done++) {
        if (!block_alloc_cached(heap, thread_recent_cache, size, alignment, flags, &block)) {
            status = block_try_alloc(heap, size, alignment, flags, &block, &terms);
        }
        if (checker_is_running() && status == RMH_OK && !(flags & RMH_ZERO)) {
            checker_narrow(&block, size);
        }
        addresses[done] = status == RMH_OK ? block.address : NULL;
        for (size_t i = 0; status != RMH_OK && i < done; i++) {
            rmh_free(heap, addresses[i]);
            addresses[i] = NULL;
        }
    }
    return status;
}

rmh_status_t rmh_alloc_batch(rmh_heap_t *heap, size_t size, size_t alignment, unsigned flags,
                             size_t count, void **addresses)
{
    if (!addresses && count != 0) {
        return count_failure(heap, fail_null("rmh_alloc_batch", "addresses"));
    }
    rmh_status_t status = block_check_request(heap, size, alignment, flags, &count);
    if (status != RMH_OK || count == 0) {
        return count_failure(heap, status);
    }
    struct terms terms = terms_for(heap, flags);
    const struct need need =
        need_unrounded_if_never(heap, need_for(heap, size, alignment, count, terms));
    if (count > 1 && verdict_is_never(heap, &need)) {
        return count_failure(heap, refuse(heap, "allocate", &need, VERDICT_NEVER));
    }
    /* One call around them all, so that no notice tells of room that is only half given back. */
    struct slow slow;
    slow_begin(&slow, heap, thread_find_cache(&heap->caches));
    slow_lengthen(&slow);
    if (heap->settings.max_pools != 0 && count > 1 && need_may(&need, MAY_GROW) &&
        need_bytes(&need, count) >
            policy_increment(&heap->pools, request_block_bytes(&need.request))) {
        /* Pools of the usual size could use up max_pools, so grow for the whole batch first. */
        const struct need growth = {need.request, count, terms_without(terms, MAY_RECYCLE)};
        (void)miss_serve(&slow, "allocate", &growth, NULL);
    }
    /* Growth for one refused block would not serve the batch, so only the whole is backlogged. */
    status = take_each(heap, size, alignment, flags, count, addresses,
                       terms_without(terms, count > 1 ? MAY_BACKLOG : 0));
    if (count > 1 && status == RMH_ERR_FULL) {
        status = refuse(heap, "allocate", &need, VERDICT_FULL);
    } else if (count > 1 && status != RMH_OK && need_may(&need, MAY_BACKLOG)) {
        rmh_status_t whole = miss_serve(&slow, "allocate", &need, NULL).status;
        status = whole != RMH_OK ? whole : status;
    }
    return slow_end(&slow, count_failure(heap, status));
}
