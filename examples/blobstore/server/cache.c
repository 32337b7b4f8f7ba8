#include "server/cache.h"

#include <err.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    VICTIMS_AT_ONCE = 256,
    NS_PER_MS = 1000 * 1000
};

struct cache {
    rmh_heap_t *heap;
    index_t *index;
    uint64_t wait_ms;
    pthread_mutex_t turn; /* so that small writes do not take the room that a large one is making */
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
    pthread_mutex_init(&cache->turn, NULL);
    return cache;
}

void cache_destroy(cache_t *cache)
{
    pthread_mutex_destroy(&cache->turn);
    free(cache);
}

/* A block's tag is its key. One that the key does not name is being written, or has left. */
static uint64_t cost_of(void *index, const rmh_victim_t *candidate)
{
    uint64_t lead;
    return index_lead(index, candidate->tag, candidate->address, &lead) ? lead : RMH_KEEP;
}

static void evict(cache_t *cache, const blob_t *blob)
{
    cache->evictions++;
    cache->evicted_bytes += blob->size;
    rmh_free(cache->heap, blob->buffer);
}

/* Even if a reader holds it: otherwise it would stay the oldest, and only its neighbours go. */
static const void *evict_oldest(cache_t *cache)
{
    blob_t oldest;
    if (!index_remove_oldest(cache->index, &oldest)) {
        return NULL;
    }
    evict(cache, &oldest);
    return oldest.buffer;
}

static rmh_status_t evict_near(cache_t *cache, const void *near, size_t size)
{
    const rmh_eviction_t request = {.struct_size = sizeof request,
                                    .size = size,
                                    .near = near,
                                    .cost = cost_of,
                                    .context = cache->index};
    rmh_victim_t victims[VICTIMS_AT_ONCE];
    size_t count;
    rmh_status_t status;
    do {
        status = rmh_find_victims(cache->heap, &request, victims, VICTIMS_AT_ONCE, &count);
        for (size_t i = 0; i < count; i++) {
            blob_t blob;
            if (index_remove_if(cache->index, victims[i].tag, victims[i].address, &blob)) {
                evict(cache, &blob);
            }
        }
    } while (count != 0);
    return status;
}

/* `*near` starts as NULL. A write thus evicts one blob for its age, however often it tries. */
static rmh_status_t alloc_by_evicting(cache_t *cache, size_t size, const void **near,
                                      rmh_block_t *block)
{
    pthread_mutex_lock(&cache->turn);
    rmh_status_t status = rmh_alloc_block(cache->heap, size, 0, 0, block);
    while (status == RMH_ERR_FULL) {
        if (*near == NULL) {
            *near = evict_oldest(cache);
        }
        status = evict_near(cache, *near, size);
        if (status == RMH_OK) {
            status = rmh_alloc_block(cache->heap, size, 0, 0, block);
        }
    }
    pthread_mutex_unlock(&cache->turn);
    return status;
}

static bool may_pass(rmh_status_t status)
{
    return status == RMH_ERR_BUSY || status == RMH_ERR_AGAIN;
}

/*
 * A free ends a wait, but a blob that merely becomes evictable does not. So wait in naps, and look
 * for victims in between. They double, so that few are left to run out when the server stops.
 */
static rmh_status_t alloc_when_room(cache_t *cache, size_t size, const void **near,
                                    rmh_block_t *block)
{
    rmh_status_t status = RMH_ERR_BUSY;
    for (uint64_t left = cache->wait_ms, nap = 1; may_pass(status) && left != 0; nap *= 2) {
        nap = nap < left ? nap : left;
        left -= nap;
        status = rmh_alloc_wait(cache->heap, size, 0, 0, nap * NS_PER_MS, block);
        if (status == RMH_ERR_FULL || status == RMH_ERR_AGAIN) {
            status = alloc_by_evicting(cache, size, near, block);
        }
    }
    return status;
}

buffer_t *cache_alloc(cache_t *cache, uint64_t key, size_t size)
{
    const void *near = NULL;
    rmh_block_t block;
    rmh_status_t status = alloc_by_evicting(cache, size, &near, &block);
    if (may_pass(status)) {
        cache->parked++;
        status = alloc_when_room(cache, size, &near, &block);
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

void cache_report(cache_t *cache, FILE *out)
{
    fprintf(out, "evicted %" PRIu64 " blobs, %.1f MiB\n", atomic_load(&cache->evictions),
            (double)atomic_load(&cache->evicted_bytes) / (1 << 20));
    fprintf(out, "writes parked at the cap: %" PRIu64 ", of which refused: %" PRIu64 "\n",
            atomic_load(&cache->parked), atomic_load(&cache->gave_up));
}
