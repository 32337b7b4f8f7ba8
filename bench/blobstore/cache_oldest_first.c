/*
 * server/cache.h for allocators that cannot name victims: evict the oldest until the blob fits.
 *
 * It is linked in place of server/cache.c. A write is refused only when the index is empty.
 */
#include "harness/fail.h"
#include "server/cache.h"

#include <inttypes.h>
#include <stdlib.h>

struct cache {
    buffers_t *buffers;
    index_t *index;
    pthread_mutex_t turn; /* guards the counts too */
    uint64_t evictions;
    uint64_t evicted_bytes;
    uint64_t refusals;
};

cache_t *cache_create(buffers_t *buffers, index_t *index, uint64_t wait_ms)
{
    (void)wait_ms;
    cache_t *cache = zeroed(sizeof *cache);
    *cache = (cache_t){.buffers = buffers, .index = index};
    pthread_mutex_init(&cache->turn, NULL);
    return cache;
}

void cache_destroy(cache_t *cache)
{
    pthread_mutex_destroy(&cache->turn);
    free(cache);
}

buffer_t *cache_alloc(cache_t *cache, uint64_t key, size_t size)
{
    (void)key;
    pthread_mutex_lock(&cache->turn);
    buffer_t *buffer;
    while ((buffer = buffers_alloc(cache->buffers, size, false)) == NULL) {
        blob_t oldest = index_oldest(cache->index);
        if (oldest.buffer == NULL) {
            break;
        }
        if (index_remove_if(cache->index, oldest.key, oldest.buffer, &oldest)) {
            cache->evictions++;
            cache->evicted_bytes += oldest.size;
            buffers_free(cache->buffers, oldest.buffer);
        }
    }
    cache->refusals += buffer == NULL;
    pthread_mutex_unlock(&cache->turn);
    return buffer;
}

const char *cache_set_cap(cache_t *cache, size_t max_bytes)
{
    (void)cache;
    (void)max_bytes;
    return "this server's allocator keeps the cap that it started with";
}

void cache_maintain(cache_t *cache)
{
    (void)cache;
}

void cache_report(cache_t *cache, FILE *out)
{
    pthread_mutex_lock(&cache->turn);
    fprintf(out, "evicted %" PRIu64 " blobs, %.1f MiB\n", cache->evictions,
            (double)cache->evicted_bytes / (1 << 20));
    fprintf(out, "writes never park; refused: %" PRIu64 "\n", cache->refusals);
    pthread_mutex_unlock(&cache->turn);
}
