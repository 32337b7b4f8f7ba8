#include "alloc/remote/told.h"

#include "alloc/base/error.h"
#include "alloc/heap/hold.h"
#include "alloc/heap/room.h"

#include <stdlib.h>

bool told_is_current(const struct told *told, const rmh_heap_t *heap)
{
    return atom_load(&heap->growth.registrations, SEQ_CST) == told->horizon &&
           atom_load(&heap->audience.retirements, SEQ_CST) == told->retirements;
}

static rmh_status_t write_retired(struct told *told, const rmh_heap_t *heap, uint64_t sequence,
                                  struct news_writer *writer)
{
    uint64_t retirements = atom_load(&heap->audience.retirements, SEQ_CST);
    for (size_t i = 0; i < told->count; i++) {
        struct told_pool *entry = &told->pools[i];
        if (entry->retired_in == 0 && hold_is_retired(entry->pool)) {
            if (!news_has_room(writer, NEWS_RETIRED_BYTES)) {
                return news_fail_no_room(writer);
            }
            news_put_retired(writer, entry->pool->region.id);
            entry->retired_in = sequence;
        }
    }
    told->retirements = retirements;
    return RMH_OK;
}

/* Where the pool is, or would go. */
static size_t position_of(const struct told *told, uint64_t id)
{
    size_t low = 0;
    for (size_t high = told->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (told->pools[middle].pool->region.id < id) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static bool make_space(struct told *told)
{
    if (told->count < told->capacity) {
        return true;
    }
    size_t capacity = max_size(2 * told->capacity, 16);
    struct told_pool *pools = realloc(told->pools, capacity * sizeof *pools);
    if (pools) {
        told->pools = pools;
        told->capacity = capacity;
    }
    return pools;
}

static rmh_status_t write_if_new(struct told *told, struct pool *pool, struct news_writer *writer)
{
    const rmh_region_t *region = &pool->region;
    size_t at = position_of(told, region->id);
    if (at < told->count && told->pools[at].pool == pool) {
        return RMH_OK;
    }
    size_t key_length = region->rkey ? region->rkey_length : 0;
    if (key_length > NEWS_KEY_MAX) {
        return fail(RMH_ERR_UNSUPPORTED,
                    "cannot tell a peer of pool {count}: its key has {size}, and the limit is "
                    "{size}; use fewer devices (UCX_NET_DEVICES)",
                    region->id, key_length, NEWS_KEY_MAX);
    }
    if (!news_has_room(writer, NEWS_ADDED_BYTES + key_length)) {
        return news_fail_no_room(writer);
    }
    if (!make_space(told)) {
        return fail(RMH_ERR_NO_MEMORY, "cannot record the pools that a peer knows: free memory");
    }
    if (hold_take(pool)) {
        memmove(&told->pools[at + 1], &told->pools[at], (told->count++ - at) * sizeof *told->pools);
        told->pools[at] = (struct told_pool){.pool = pool};
        news_put_added(writer, &(struct news_pool){region->id, (uintptr_t)region->base,
                                                   region->length, region->rkey, key_length});
    }
    return RMH_OK;
}

static rmh_status_t write_added(struct told *told, const rmh_heap_t *heap,
                                struct news_writer *writer)
{
    /* In this order, equal counts mean that the walk below meets every such pool that is left. */
    uint64_t publications = atom_load(&heap->growth.publications, SEQ_CST);
    uint64_t registrations = atom_load(&heap->growth.registrations, SEQ_CST);
    rmh_status_t status = RMH_OK;
    sync_read_begin();
    FOR_EACH_POOL (pool, &heap->store.pools) {
        if (pool->region.id > told->horizon &&
            (status = write_if_new(told, pool, writer)) != RMH_OK) {
            break;
        }
    }
    sync_read_end();
    if (status == RMH_OK && publications == registrations) {
        told->horizon = registrations;
    }
    return status;
}

rmh_status_t told_write(struct told *told, rmh_heap_t *heap, uint64_t sequence,
                        struct news_writer *writer)
{
    rmh_status_t status = write_retired(told, heap, sequence, writer);
    return status == RMH_OK ? write_added(told, heap, writer) : status;
}

static void note_release(rmh_heap_t *heap)
{
    pool_list_reclaim_excess(&heap->store.pools);
    room_announce(heap);
}

void told_acknowledge(struct told *told, rmh_heap_t *heap, uint64_t sequence)
{
    bool released = false;
    size_t kept = 0;
    for (size_t i = 0; i < told->count; i++) {
        struct told_pool entry = told->pools[i];
        if (entry.retired_in != 0 && entry.retired_in <= sequence) {
            released |= hold_end(heap, entry.pool);
        } else {
            told->pools[kept++] = entry;
        }
    }
    told->count = kept;
    if (released) {
        note_release(heap);
    }
}

void told_close(struct told *told, rmh_heap_t *heap)
{
    bool released = false;
    for (size_t i = 0; i < told->count; i++) {
        released |= hold_end(heap, told->pools[i].pool);
    }
    free(told->pools);
    *told = (struct told){0};
    if (released) {
        note_release(heap);
    }
}

size_t told_count_retired(const struct told *told)
{
    size_t count = 0;
    for (size_t i = 0; i < told->count; i++) {
        count += hold_is_retired(told->pools[i].pool);
    }
    return count;
}
