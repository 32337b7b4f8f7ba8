/* Freeing a block, into the cache or else the store, and the references that delay that. */
#include "alloc/blocks/block.h"
#include "alloc/blocks/claim.h"
#include "alloc/blocks/marks.h"
#include "alloc/blocks/track.h"
#include "alloc/store/checker.h"

rmh_status_t fail_not_a_block(const rmh_heap_t *heap, const char *verb, const void *address)
{
    rmh_block_t around;
    rmh_status_t status = rmh_block_of(heap, address, &around);
    if (status == RMH_ERR_NOT_FOUND) {
        return fail(status,
                    "cannot {text} {hex}: it is in no pool of this heap; pass the heap that it "
                    "came from",
                    verb, address);
    }
    if (status == RMH_OK && around.address != address) {
        return fail(RMH_ERR_NOT_LIVE,
                    "cannot {text} {hex}: it is an interior pointer into the block at {hex}; pass "
                    "that address",
                    verb, address, around.address);
    }
    return fail(RMH_ERR_NOT_LIVE,
                "cannot {text} {hex}: no live block is there, so this is a double free or a stray "
                "pointer",
                verb, address);
}

rmh_status_t fail_deferred(rmh_heap_t *heap, const void *address)
{
    return count_failure(heap, fail(RMH_ERR_NOT_LIVE,
                                    "cannot free {hex}: its free is deferred already, so this is a "
                                    "double free; rmh_drained completes the first",
                                    address));
}

atom_u64 *references_open(rmh_heap_t *heap, uintptr_t start)
{
    expects(start % BLOCK_MIN == 0);
    atom_u64 *word = span_side_word(&heap->store.map, SIDE_REFERENCES, start);
    if (!word) {
        (void)fail(RMH_ERR_NO_MEMORY, "cannot map the table of references: raise the limit on "
                                      "address space (ulimit -v)");
        return NULL;
    }
    span_mark(&heap->store.map, start, BLOCK_SHARED);
    return word;
}

rmh_status_t rmh_retain(rmh_heap_t *heap, const void *address, rmh_block_t *block)
{
    rmh_block_t found;
    rmh_status_t status =
        heap ? rmh_block_of(heap, address, &found) : fail_null("rmh_retain", "heap");
    if (status != RMH_OK) {
        return status;
    }
    atom_u64 *others = references_open(heap, (uintptr_t)found.address);
    if (!others) {
        return RMH_ERR_NO_MEMORY;
    }
    /* Half the range is left for threads that are between the add and its undoing. */
    if (unlikely(atom_add(others, 1) % ONE_DEFERRED >= ONE_DEFERRED / 2)) {
        atom_sub(others, (uint64_t)1);
        return fail(RMH_ERR_BUSY, "cannot retain {hex}: it has {count} references; free some",
                    address, ONE_DEFERRED / 2);
    }
    if (block) {
        *block = found;
    }
    return RMH_OK;
}

/* Drops a reference unless it is the last or all are deferred. Returns the word as it was. */
static uint64_t drop_one_of_several(struct map *map, uintptr_t address)
{
    atom_u64 *others = span_side_word(map, SIDE_REFERENCES, address);
    /* Acquire: pairs with the CAS below, so the last holder comes after all the others. */
    uint64_t count = atom_load(others, ACQUIRE);
    while (count != 0 && references_held(count) != 0 && !atom_cas(others, &count, count - 1)) {
    }
    return count;
}

/* Puts a free block in the cache that the caller has entered, if it has room, and leaves it. */
SLOW_PATH static bool give_cached(rmh_heap_t *heap, struct cache *cache, const struct pool *pool,
                                  struct span span, void *address, struct op *op)
{
    expects(op->in_cache && pool->kind != POOL_HEADROOM);
    struct map *map = &heap->store.map;
    block_state *state = map_state(map, (uintptr_t)address);
    bool cached = true;
    if (!pool_is_serving(pool)) { /* Read inside the cache: a later change drains it. */
        cached = false;
    } else if (span.size_class == CLASS_NONE) {
        struct cut freed = {span_run(span), span_cut_from(map, span.base)};
        stream_give(&cache->stream, &heap->store, pool, freed, op);
    } else if (!cache_push(cache, span.size_class, address, state, BLOCK_FREE)) {
        cache_make_room(cache, span, op);
        cached = cache_push(cache, span.size_class, address, state, BLOCK_FREE);
    }
    cache_leave(cache, op);
    return cached;
}

/* Makes a block free. Fails if a checked heap finds that another free came first. */
ALWAYS_INLINE bool clear_state(rmh_heap_t *heap, uintptr_t address, struct span span)
{
    struct map *map = &heap->store.map;
    bool checked = heap->settings.flags & RMH_CHECKED;
    if (span.size_class != CLASS_NONE && checked) {
        return atom_swap(map_state(map, address), BLOCK_FREE) != BLOCK_FREE;
    }
    if (span.size_class != CLASS_NONE) {
        atom_store(map_state(map, address), BLOCK_FREE, RELAXED);
    } else if (checked) {
        uint32_t shape = shape_at(map, address);
        return shape & SHAPE_BARE && span_of_shape(map, address, shape).pages == span.pages &&
               atom_cas(&map_page(map, address / PAGE_BYTES)->shape, &shape, 0);
    } else {
        span_destroy(map, address);
    }
    return true;
}

/* Ends a block's last reference. Fails if a checked heap finds that another free came first. */
ALWAYS_INLINE bool end_life(rmh_heap_t *heap, struct cache *cache, void *address, struct span span,
                            bool is_marked)
{
    struct map *map = &heap->store.map;
    uintptr_t at = (uintptr_t)address;
    if (!clear_state(heap, at, span)) {
        return false;
    }
    checker_free(map, at, span_block_size(span));
    if (heap->tracker) {
        track_free(heap->tracker, map, at, span_block_size(span));
    }
    if (is_marked && claim_hand_over(map, span, at)) {
        return true;
    }
    const struct pool *pool = map_pool_of_held(map, at);
    struct slow slow;
    slow_begin(&slow, heap, cache);
    /* Valgrind would take an address that is left in a bin for a reference to a leaked block. */
    bool cacheable =
        cache && !checker_is_running() &&
        (span.size_class != CLASS_NONE || stream_follows(&cache->stream, span.pages, -1)) &&
        pool->kind != POOL_HEADROOM;
    if (!cacheable || !block_enter_cache(heap, cache, &slow.op) ||
        !give_cached(heap, cache, pool, span, address, &slow.op)) {
        if (span.size_class == CLASS_NONE) {
            holes_give(pool, span_run(span), span_cut_from(map, at), &slow.op);
        } else {
            store_release(&heap->store, span, bit((at - span.base) / span_block_size(span)),
                          &slow.op);
        }
        op_count(&slow.op, COUNT_UNCACHED_FREE);
    }
    slow_end(&slow, RMH_OK);
    return true;
}

SLOW_PATH static rmh_status_t fail_to_free(rmh_heap_t *heap, void *address)
{
    if (!address) {
        return RMH_OK;
    }
    return heap ? count_failure(heap, fail_not_a_block(heap, "free", address))
                : fail_null("rmh_free", "heap");
}

/* Frees any block, or says why not. The caller claims that it has at least `size` bytes. */
SLOW_PATH static rmh_status_t free_any(rmh_heap_t *heap, void *address, size_t size,
                                       struct cache *cache)
{
    uint8_t state = heap ? span_state_now(&heap->store.map, (uintptr_t)address) : BLOCK_FREE;
    if (unlikely(state == BLOCK_FREE)) {
        return fail_to_free(heap, address);
    }
    struct span span = span_of_block(&heap->store.map, (uintptr_t)address);
    if (unlikely(span.blocks == 0)) { /* Another free of the same block has just ended its span. */
        return fail_to_free(heap, address);
    }
    if (unlikely(size > span_block_size(span))) {
        return count_failure(heap, fail(RMH_ERR_INVALID,
                                        "cannot free {count} bytes at {hex}: the block has only "
                                        "{count}; pass the size that it was allocated with",
                                        size, address, span_block_size(span)));
    }
    if (unlikely(state_has(state, BLOCK_SHARED))) {
        uint64_t references = drop_one_of_several(&heap->store.map, (uintptr_t)address);
        if (references != 0) {
            return references_held(references) != 0 ? RMH_OK : fail_deferred(heap, address);
        }
    }
    cache = cache ? cache : thread_cache(&heap->caches);
    return end_life(heap, cache, address, span, state & BLOCK_MARKED) ? RMH_OK
                                                                      : fail_to_free(heap, address);
}

/* Like free_any(), with a shorter way for a block of CLASS_NONE that has no mark. */
SLOW_PATH static rmh_status_t free_slow(rmh_heap_t *heap, void *address, size_t size,
                                        struct cache *cache)
{
    uintptr_t at = (uintptr_t)address;
    struct leaf *leaf =
        heap && at % PAGE_BYTES == 0 ? map_leaf_of_start(&heap->store.map, at) : NULL;
    if (!leaf) {
        return free_any(heap, address, size, cache);
    }
    /* holes_give() reads the entry at the block's end too, so fetch both ends at once. */
    __builtin_prefetch(&leaf->pages[leaf_page(at + size)], 1);
    /* Relaxed: the caller holds the block. */
    uint32_t shape = atom_load(&leaf->pages[leaf_page(at)].shape, RELAXED);
    struct span span = {at, shape % SHAPE_MARK + 1, 0, 1, CLASS_NONE};
    /* The bits above the length must say bare and unmarked, or `span` is not this block's. */
    if (shape / SHAPE_MARK != SHAPE_BARE / SHAPE_MARK || size > span_block_size(span)) {
        return free_any(heap, address, size, cache);
    }
    cache = cache ? cache : thread_cache(&heap->caches);
    return end_life(heap, cache, address, span, false) ? RMH_OK : fail_to_free(heap, address);
}

rmh_status_t block_free_slow(rmh_heap_t *heap, void *address, struct cache *cache)
{
    return free_slow(heap, address, 0, cache);
}

bool block_free_lent(rmh_heap_t *heap, void *address, struct cache *cache)
{
    struct map *map = &heap->store.map;
    uintptr_t at = (uintptr_t)address;
    bool shared = state_has(span_state_now(map, at), BLOCK_SHARED);
    bool had_spare = shared && drop_one_of_several(map, at);
    if (had_spare && drop_one_of_several(map, at)) {
        return true;
    }
    bool ended = shared && end_life(heap, cache, address, span_of_block(map, at), true);
    if (!had_spare || !ended) {
        count_failure(heap, RMH_ERR_NOT_LIVE);
    }
    return ended;
}

SLOW_PATH rmh_status_t block_free_late(rmh_heap_t *heap, struct cache *cache)
{
    struct slow slow;
    slow_begin(&slow, heap, cache);
    cache_note_overlap(cache);
    return slow_end(&slow, RMH_OK);
}

void block_flush(rmh_heap_t *heap, struct cache *cache)
{
    struct slow slow;
    slow_begin(&slow, heap, cache);
    cache_flush(cache);
    slow_end(&slow, RMH_OK);
}

rmh_status_t rmh_free(rmh_heap_t *heap, void *address)
{
    return block_free(heap, thread_recent_cache, address, NULL);
}

rmh_status_t rmh_free_sized(rmh_heap_t *heap, void *address, size_t size)
{
    struct cache *cache = thread_recent_cache;
    block_state *state;
    if (likely(cache_state_is(cache, (uintptr_t)heap)) &&
        likely(map_find_state(&heap->store.map, (uintptr_t)address, &state))) {
        size_t guess = cache_class(cache, size);
        if (likely(cache_push(cache, guess, address, state, guess))) {
            return block_finish_push(heap, cache);
        }
    }
    return free_slow(heap, address, size, NULL);
}

rmh_status_t rmh_free_batch(rmh_heap_t *heap, size_t count, void *const *addresses)
{
    if (!heap || (!addresses && count != 0)) {
        return fail_null("rmh_free_batch", heap ? "addresses" : "heap");
    }
    rmh_status_t result = RMH_OK;
    for (size_t i = 0; i < count; i++) {
        rmh_status_t status = block_free(heap, thread_recent_cache, addresses[i], NULL);
        result = status == RMH_OK ? result : status;
    }
    return result;
}
