/* Explicit caches. An rmh_cache_t is a cache like any thread's, but the caller passes it in. */
#include "alloc/blocks/block.h"

static struct cache *cache_of(rmh_cache_t *handle)
{
    return (struct cache *)handle;
}

static rmh_heap_t *heap_of(rmh_cache_t *handle)
{
    return (rmh_heap_t *)(cache_of(handle)->open_state & ~CACHE_FENCED);
}

rmh_status_t rmh_cache_create(rmh_heap_t *heap, rmh_cache_t **cache)
{
    if (!heap || !cache) {
        return fail_null("rmh_cache_create", heap ? "cache" : "heap");
    }
    sync_lock();
    *cache = (rmh_cache_t *)cache_set_attach(&heap->caches, USER_HANDLE);
    sync_unlock();
    return *cache ? RMH_OK
                  : fail(RMH_ERR_NO_MEMORY,
                         "cannot map a cache: raise the limit on address space (ulimit -v)");
}

void rmh_cache_destroy(rmh_cache_t *cache)
{
    if (cache) {
        block_flush(heap_of(cache), cache_of(cache));
        sync_lock();
        cache_set_disown(cache_of(cache));
        sync_unlock();
    }
}

rmh_status_t rmh_cache_alloc(rmh_cache_t *cache, size_t size, size_t alignment, unsigned flags,
                             rmh_block_t *block)
{
    if (unlikely(!cache)) {
        return fail_null("rmh_cache_alloc", "cache");
    }
    if (likely(
            block_alloc_cached(heap_of(cache), cache_of(cache), size, alignment, flags, block))) {
        return RMH_OK;
    }
    return block_alloc_slow(heap_of(cache), size, alignment, flags, block, cache_of(cache));
}

rmh_status_t rmh_cache_free(rmh_cache_t *cache, void *address)
{
    if (unlikely(!cache)) {
        return fail_null("rmh_cache_free", "cache");
    }
    return block_free(heap_of(cache), cache_of(cache), address, cache_of(cache));
}
