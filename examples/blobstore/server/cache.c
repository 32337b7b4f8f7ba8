#include "server/cache.h"

#include <err.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    NS_PER_MS = 1000 * 1000
};

struct cache {
    rmh_heap_t *heap;
    index_t *index;
    uint64_t wait_ms;
    atomic_bool draining; /* a pool may be draining */
    _Atomic uint64_t evictions;
    _Atomic uint64_t evicted_bytes;
    _Atomic uint64_t parked;
    _Atomic uint64_t gave_up;
};

cache_t *cache_create(buffers_t *buffers, index_t *index, uint64_t wait_ms)
{
    cache_t *cache = malloc(sizeof *cache);
    if (cache == NULL) {
        warn("cannot set up the cache");
        return NULL;
    }
    *cache = (cache_t){.heap = buffers_heap(buffers), .index = index, .wait_ms = wait_ms};
    return cache;
}

void cache_destroy(cache_t *cache)
{
    free(cache);
}

/* A block's tag is its key. One that the key does not name is being written, or has left. */
static uint64_t cost_of(void *context, const rmh_victim_t *candidate)
{
    cache_t *cache = context;
    uint64_t lead;
    return index_lead(cache->index, candidate->tag, candidate->address, &lead) ? lead : RMH_KEEP;
}

static void evict(void *context, const rmh_victim_t *victim)
{
    cache_t *cache = context;
    blob_t blob;
    if (index_remove_if(cache->index, victim->tag, victim->address, &blob)) {
        cache->evictions++;
        cache->evicted_bytes += blob.size;
        rmh_free(cache->heap, blob.buffer);
    }
}

static rmh_status_t alloc_by_evicting(cache_t *cache, size_t size, const void *near,
                                      rmh_block_t *block)
{
    const rmh_eviction_t request = {.struct_size = sizeof request,
                                    .size = size,
                                    .near = near,
                                    .cost = cost_of,
                                    .context = cache};
    return rmh_alloc_evicting(cache->heap, &request, evict, 0, block);
}

static bool may_pass(rmh_status_t status)
{
    return status == RMH_ERR_BUSY || status == RMH_ERR_AGAIN;
}

/*
 * A free ends a wait, but a blob that merely becomes evictable does not. So wait in naps, and look
 * for victims in between. They double, so that few are left to run out when the server stops.
 * These looks have no `near`, so a write evicts one blob for its age, however often it tries.
 */
static rmh_status_t alloc_when_room(cache_t *cache, size_t size, rmh_block_t *block)
{
    rmh_status_t status = RMH_ERR_BUSY;
    for (uint64_t left = cache->wait_ms, nap = 1; may_pass(status) && left != 0; nap *= 2) {
        nap = nap < left ? nap : left;
        left -= nap;
        status = rmh_alloc_wait(cache->heap, size, 0, 0, nap * NS_PER_MS, block);
        if (status == RMH_ERR_FULL || status == RMH_ERR_AGAIN) {
            status = alloc_by_evicting(cache, size, NULL, block);
        }
    }
    return status;
}

buffer_t *cache_alloc(cache_t *cache, uint64_t key, size_t size)
{
    blob_t oldest = index_oldest(cache->index);
    rmh_block_t block;
    rmh_status_t status = alloc_by_evicting(cache, size, oldest.buffer, &block);
    if (may_pass(status)) {
        cache->parked++;
        status = alloc_when_room(cache, size, &block);
        cache->gave_up += status != RMH_OK;
    }
    if (status == RMH_OK && (status = rmh_set_tag(cache->heap, block.address, key)) != RMH_OK) {
        rmh_free(cache->heap, block.address);
    }
    /* Only the client hears of meeting the cap; any other failure is also logged. */
    if (status != RMH_OK && status != RMH_ERR_TOO_BIG && !may_pass(status)) {
        warnx("%s", rmh_last_error());
    }
    return status == RMH_OK ? block.address : NULL;
}

const char *cache_set_cap(cache_t *cache, size_t max_bytes)
{
    rmh_status_t status = rmh_set_max_bytes(cache->heap, max_bytes);
    if (may_pass(status)) {
        cache->draining = true;
        return NULL;
    }
    return status == RMH_OK ? NULL : rmh_last_error();
}

static int evict_visited(void *context, const rmh_block_t *block)
{
    cache_t *cache = context;
    rmh_victim_t victim = {.address = block->address, .size = block->size};
    if (rmh_get_tag(cache->heap, block->address, &victim.tag) == RMH_OK) {
        evict(cache, &victim);
    }
    return 0;
}

/* One walk is not enough: a blob that is being written joins the index after the walk. */
void cache_maintain(cache_t *cache)
{
    if (!atomic_exchange(&cache->draining, false)) {
        return;
    }
    rmh_pool_stats_t pool = {.struct_size = sizeof pool};
    while (rmh_heap_pool_stats(cache->heap, pool.id, &pool) == RMH_OK) {
        if (pool.is_draining) {
            rmh_walk_pool(cache->heap, pool.id, evict_visited, cache);
            cache->draining = true;
        }
    }
}

void cache_report(cache_t *cache, FILE *out)
{
    fprintf(out, "evicted %" PRIu64 " blobs, %.1f MiB\n", atomic_load(&cache->evictions),
            (double)atomic_load(&cache->evicted_bytes) / (1 << 20));
    fprintf(out, "writes parked at the cap: %" PRIu64 ", of which refused: %" PRIu64 "\n",
            atomic_load(&cache->parked), atomic_load(&cache->gave_up));
}
