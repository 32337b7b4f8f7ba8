#include "alloc/remote/owner/advertised.h"

#include "alloc/core/notice.h"
#include "alloc/pools/trim.h"

bool advertised_is_current(const struct advertised *advertised, const rmh_heap_t *heap)
{
    return atom_load(&heap->pools.last_pool_id, SEQ_CST) == advertised->watermark &&
           atom_load(&heap->pools.retirements, SEQ_CST) == advertised->retirements;
}

static rmh_status_t write_retired(struct advertised *advertised, const rmh_heap_t *heap,
                                  uint64_t sequence, struct news_writer *writer)
{
    uint64_t retirements = atom_load(&heap->pools.retirements, SEQ_CST);
    for (size_t i = 0; i < advertised->count; i++) {
        struct advertised_pool *entry = &advertised->pools[i];
        if (entry->retired_in == 0 && pool_is_retired(entry->pool)) {
            if (!news_has_room(writer, NEWS_RETIRED_BYTES)) {
                return news_fail_no_room(writer);
            }
            news_put_retired(writer, entry->pool->region.id);
            entry->retired_in = sequence;
        }
    }
    advertised->retirements = retirements;
    return RMH_OK;
}

/* The index of the pool with that id, or the index at which to insert it. */
static size_t position_of(const struct advertised *advertised, uint64_t id)
{
    size_t low = 0;
    for (size_t high = advertised->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (advertised->pools[middle].pool->region.id < id) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static bool make_space(struct advertised *advertised)
{
    if (advertised->count < advertised->capacity) {
        return true;
    }
    size_t capacity = max_size(2 * advertised->capacity, 16);
    struct advertised_pool *pools = realloc(advertised->pools, capacity * sizeof *pools);
    if (pools) {
        advertised->pools = pools;
        advertised->capacity = capacity;
    }
    return pools;
}

static rmh_status_t write_if_new(struct advertised *advertised, const struct settings *settings,
                                 struct pool *pool, struct news_writer *writer)
{
    expects(pool->region.id > advertised->watermark);
    const rmh_region_t *region = &pool->region;
    size_t at = position_of(advertised, region->id);
    if (at < advertised->count && advertised->pools[at].pool == pool) {
        return RMH_OK;
    }
    size_t key_length = keys_write(settings, advertised->chosen, region, NULL);
    if (key_length > NEWS_KEY_MAX) {
        return fail(RMH_ERR_UNSUPPORTED,
                    "cannot tell a peer of pool {count}: its keys have {size}, and the limit is "
                    "{size}; use fewer devices (UCX_NET_DEVICES), or choose fewer registrations",
                    region->id, key_length, NEWS_KEY_MAX);
    }
    if (!news_has_room(writer, NEWS_ADDED_BYTES + key_length)) {
        return news_fail_no_room(writer);
    }
    if (!make_space(advertised)) {
        return fail(RMH_ERR_NO_MEMORY, "cannot record the pools that a peer knows: free memory");
    }
    /* Read the keys only under a reference: a pool that is already retired may be freeing them. */
    if (!pool_ref_take(pool)) {
        return RMH_OK;
    }
    memmove(&advertised->pools[at + 1], &advertised->pools[at],
            (advertised->count++ - at) * sizeof *advertised->pools);
    advertised->pools[at] = (struct advertised_pool){.pool = pool};
    struct news_pool added = {region->id, (uintptr_t)region->base, region->length, NULL,
                              key_length};
    keys_write(settings, advertised->chosen, region, news_put_added(writer, &added));
    return RMH_OK;
}

static rmh_status_t write_added(struct advertised *advertised, const rmh_heap_t *heap,
                                struct news_writer *writer)
{
    /* If the counts are equal when read in this order, every pool that has an id is listed or gone,
     * so the walk below misses none. */
    uint64_t publications = atom_load(&heap->pools.publications, SEQ_CST);
    uint64_t registrations = atom_load(&heap->pools.last_pool_id, SEQ_CST);
    rmh_status_t status = RMH_OK;
    sync_read_begin();
    FOR_EACH_POOL (pool, &heap->store.pools) {
        if (pool->region.id > advertised->watermark &&
            (status = write_if_new(advertised, &heap->settings, pool, writer)) != RMH_OK) {
            break;
        }
    }
    sync_read_end();
    if (status == RMH_OK && publications == registrations) {
        advertised->watermark = registrations;
    }
    return status;
}

rmh_status_t advertised_write(struct advertised *advertised, rmh_heap_t *heap, uint64_t sequence,
                              struct news_writer *writer)
{
    expects(sequence != 0);
    rmh_status_t status = write_retired(advertised, heap, sequence, writer);
    return status == RMH_OK ? write_added(advertised, heap, writer) : status;
}

/* Drops the pools that were retired in news up to `sequence`, or else `all` of them. */
static void drop_pools(struct advertised *advertised, rmh_heap_t *heap, uint64_t sequence, bool all)
{
    bool released = false;
    size_t kept = 0;
    for (size_t i = 0; i < advertised->count; i++) {
        struct advertised_pool entry = advertised->pools[i];
        if (all || (entry.retired_in != 0 && entry.retired_in <= sequence)) {
            expects(all || pool_is_retired(entry.pool));
            released |= pool_ref_drop(&heap->pools, entry.pool);
        } else {
            advertised->pools[kept++] = entry;
        }
    }
    advertised->count = kept;
    if (released) {
        pool_list_reclaim_excess(&heap->store.pools);
        notice_count_growth(heap);
    }
}

void advertised_acknowledge(struct advertised *advertised, rmh_heap_t *heap, uint64_t sequence)
{
    drop_pools(advertised, heap, sequence, false);
}

void advertised_close(struct advertised *advertised, rmh_heap_t *heap)
{
    drop_pools(advertised, heap, 0, true);
    free(advertised->pools);
    *advertised = (struct advertised){0};
}

size_t advertised_count_retired(const struct advertised *advertised)
{
    size_t count = 0;
    for (size_t i = 0; i < advertised->count; i++) {
        count += pool_is_retired(advertised->pools[i].pool);
    }
    return count;
}
