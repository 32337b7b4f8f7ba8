/* Freeing: into the cache, else into the store; and the references that put it off. */
#include "alloc/base/error.h"
#include "alloc/heap/block.h"
#include "alloc/heap/references.h"
#include "alloc/heap/room.h"
#include "alloc/heap/track.h"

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
    atom_u64 *word = slab_side_word(&heap->store.map, SIDE_REFERENCES, start);
    if (!word) {
        (void)fail(RMH_ERR_NO_MEMORY, "cannot map the table of references: raise the limit on "
                                      "address space (ulimit -v)");
        return NULL;
    }
    /* Relaxed: whoever is given a reference learns of it from the caller, afterwards. */
    atom_store(map_state(&heap->store.map, start), BLOCK_SHARED, RELAXED);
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
    atom_add(others, 1);
    if (block) {
        *block = found;
    }
    return RMH_OK;
}

/* Drops a reference unless it is the last or all are deferred. Returns the word as it was. */
static uint64_t drop_one_of_several(struct map *map, uintptr_t address)
{
    atom_u64 *others = slab_side_word(map, SIDE_REFERENCES, address);
    /* Acquire: pairs with the CAS below, so the last holder comes after all the others. */
    uint64_t count = atom_load(others, ACQUIRE);
    while (count != 0 && references_held(count) != 0 && !atom_cas(others, &count, count - 1)) {
    }
    return count;
}

static void put_back(rmh_heap_t *heap, struct cache *cache, struct leaf *leaf, void *address)
{
    struct entry entry = {address, leaf_state(leaf, (uintptr_t)address)};
    unsigned size_class = leaf_class(leaf, (uintptr_t)address);
    struct transit transit = thread_transit(&heap->caches, cache);

    bool cached = false;
    if (block_enter_cache(heap, cache, size_class, &transit)) {
        cached = cache_push(cache, size_class, entry);
        if (!cached) {
            cache_make_room(cache, size_class, &transit);
            cached = cache_push(cache, size_class, entry);
        }
        cache_leave(cache);
    }
    if (!cached) {
        atom_store(entry.state, BLOCK_FREE, RELAXED);
        store_release(&heap->store, (uintptr_t)address, &transit);
        transit_note(&transit, EVENT_UNCACHED_FREE);
    }
    transit_close(&transit);
    room_poll(heap, cache);
}

/* Ends a block's last reference. Fails if a checked heap finds that another free came first. */
static bool end_life(rmh_heap_t *heap, struct leaf *leaf, uintptr_t at)
{
    if (heap->settings.flags & RMH_CHECKED &&
        atom_swap(leaf_state(leaf, at), BLOCK_FREE) == BLOCK_FREE) {
        return false;
    }
    if (heap->tracker) {
        struct map *map = &heap->store.map;
        track_free(heap->tracker, map, at, slab_block_size(slab_of_block(map, at)));
    }
    return true;
}

SLOW_PATH rmh_status_t block_free_slow(rmh_heap_t *heap, void *address, struct cache *cache)
{
    if (!address) {
        return RMH_OK;
    }
    if (!heap) {
        return fail_null("rmh_free", "heap");
    }
    struct map *map = &heap->store.map;
    uintptr_t at = (uintptr_t)address;
    struct leaf *leaf = map_leaf_of_live(map, at);
    if (leaf && atom_equals(leaf_state(leaf, at), BLOCK_SHARED)) {
        uint64_t references = drop_one_of_several(map, at);
        if (references != 0) {
            return references_held(references) != 0 ? RMH_OK : fail_deferred(heap, address);
        }
    }
    if (!leaf || !end_life(heap, leaf, at)) {
        return count_failure(heap, fail_not_a_block(heap, "free", address));
    }
    put_back(heap, cache ? cache : thread_cache(&heap->caches), leaf, address);
    return RMH_OK;
}

bool block_free_lent(rmh_heap_t *heap, void *address, struct cache *cache)
{
    struct map *map = &heap->store.map;
    uintptr_t at = (uintptr_t)address;
    struct leaf *leaf = map_leaf_of_live(map, at);
    bool shared = leaf && atom_equals(leaf_state(leaf, at), BLOCK_SHARED);
    bool had_spare = shared && drop_one_of_several(map, at);
    if (had_spare && drop_one_of_several(map, at)) {
        return true;
    }
    bool ended = shared && end_life(heap, leaf, at);
    if (!had_spare || !ended) {
        count_failure(heap, RMH_ERR_NOT_LIVE);
    }
    if (ended) {
        put_back(heap, cache, leaf, address);
    }
    return ended;
}

SLOW_PATH rmh_status_t block_free_late(rmh_heap_t *heap, struct cache *cache)
{
    room_poll(heap, cache);
    return RMH_OK;
}

rmh_status_t rmh_free(rmh_heap_t *heap, void *address)
{
    return block_free(heap, thread_recent_cache, address, NULL);
}

static SLOW_PATH rmh_status_t free_sized_slow(rmh_heap_t *heap, void *address, size_t size)
{
    if (heap && map_leaf_of_live(&heap->store.map, (uintptr_t)address)) {
        size_t usable = slab_block_size(slab_of_block(&heap->store.map, (uintptr_t)address));
        if (size > usable) {
            return count_failure(heap,
                                 fail(RMH_ERR_INVALID,
                                      "cannot free {count} bytes at {hex}: the block has "
                                      "only {count}; pass the size that it was allocated with",
                                      size, address, usable));
        }
    }
    return block_free_slow(heap, address, NULL);
}

rmh_status_t rmh_free_sized(rmh_heap_t *heap, void *address, size_t size)
{
    struct cache *cache = thread_recent_cache;
    struct leaf *leaf = block_leaf_if_open(heap, cache, (uintptr_t)address);
    if (likely(leaf && block_push(cache, cache_class(cache, size), leaf, address))) {
        return block_finish_push(heap, cache);
    }
    return free_sized_slow(heap, address, size);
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
