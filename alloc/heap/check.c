/* The audit: every page and every block of a quiet heap is in exactly one place. */
#include "alloc/base/error.h"
#include "alloc/heap/heap.h"
#include "atomics/bitmap.h"

#include <stdlib.h>

#define corrupt(...) fail(RMH_ERR_CORRUPT, "the heap is corrupt, or was not quiet: " __VA_ARGS__)

struct audit {
    const struct map *map;
    uintptr_t *cached; /* the blocks in all caches, sorted */
    size_t cached_count;
    size_t cached_found; /* in slabs */
    size_t live_found;   /* likewise */
    size_t live_marks;   /* anywhere in a pool */
};

static int compare_addresses(const void *a, const void *b)
{
    uintptr_t left = *(const uintptr_t *)a;
    uintptr_t right = *(const uintptr_t *)b;
    return (left > right) - (left < right);
}

static rmh_status_t collect_cache(struct audit *audit, const struct cache *cache, size_t room)
{
    size_t capacity_bytes = 0;
    for (unsigned size_class = 1; size_class < CLASS_END; size_class++) {
        const struct entry *top = atom_load(&cache->tops[size_class], ACQUIRE);
        const struct entry *ceiling = cache->ceilings[size_class];
        capacity_bytes += (size_t)(ceiling - cache->floors[size_class]) * class_size(size_class);
        for (const struct entry *entry = top - cache_count(cache, size_class); entry < top;
             entry++) {
            uintptr_t address = (uintptr_t)entry->address;
            if (top > ceiling || audit->cached_count == room || !map_pool(audit->map, address) ||
                entry->state != map_state(audit->map, address) ||
                slab_of_block(audit->map, address).size_class != size_class) {
                return corrupt("{hex} does not belong in a cache's bin for {size}", address,
                               class_size(size_class));
            }
            audit->cached[audit->cached_count++] = address;
        }
    }
    if (capacity_bytes != atom_load(&cache->granted_bytes, RELAXED) ||
        capacity_bytes > cache->budget) {
        return corrupt("a cache has room for {size} on a budget of {size}", capacity_bytes,
                       cache->budget);
    }
    return RMH_OK;
}

static rmh_status_t collect_caches(struct audit *audit, const struct cache_set *set)
{
    size_t room = cache_set_total(set).blocks;
    audit->cached = calloc(room + 1, sizeof *audit->cached);
    if (!audit->cached) {
        return fail(RMH_ERR_NO_MEMORY, "cannot list the {count} cached blocks: free memory", room);
    }
    FOR_EACH_CACHE (cache, set) {
        rmh_status_t status = collect_cache(audit, cache, room);
        if (status != RMH_OK) {
            return status;
        }
    }
    qsort(audit->cached, audit->cached_count, sizeof *audit->cached, compare_addresses);
    return RMH_OK;
}

static rmh_status_t check_block(struct audit *audit, struct slab slab, size_t index, bool in_slab)
{
    uintptr_t address = slab_block(slab, index);
    bool live = map_leaf_of_live(audit->map, address);
    bool cached =
        bsearch(&address, audit->cached, audit->cached_count, sizeof address, compare_addresses);
    audit->cached_found += cached;
    audit->live_found += live;
    if (live + cached + in_slab != 1) {
        return corrupt("the block at {hex} should be in one place, but is {text}live, {text}cached "
                       "and {text}free in its slab",
                       address, live ? "" : "not ", cached ? "" : "not ", in_slab ? "" : "not ");
    }
    if (slab_of_block(audit->map, address).base != slab.base ||
        leaf_class(map_leaf(audit->map, address), address) != slab_cache_class(audit->map, slab)) {
        return corrupt("the address map puts the block at {hex} in the wrong slab", address);
    }
    struct leaf *leaf = map_leaf(audit->map, address);
    uint8_t state = atom_load(leaf_state(leaf, address), RELAXED);
    if (live && state != BLOCK_SHARED && state != leaf_live_state(leaf, address)) {
        return corrupt("the live block at {hex} is marked with the wrong class", address);
    }
    return RMH_OK;
}

static rmh_status_t check_slab(struct audit *audit, const struct pool *pool, struct slab slab)
{
    size_t page = pool_page(pool, slab.base);
    uint64_t free_bits = slab_free_bits(audit->map, slab);
    uint64_t all = low_bits(slab.blocks);
    if (free_bits & ~all || free_bits == all) {
        return corrupt("the slab at {hex} has {count} blocks and the free bits {hex}", slab.base,
                       slab.blocks, free_bits);
    }
    if (free_bits && !hints_reachable(&pool->slabs[slab.size_class], page)) {
        return corrupt("no hint leads to the free blocks of the slab at {hex}", slab.base);
    }
    rmh_status_t status = RMH_OK;
    for (size_t index = 0; index < slab.blocks && status == RMH_OK; index++) {
        status = check_block(audit, slab, index, free_bits & bit(index));
    }
    return status;
}

static size_t count_live_marks(const struct map *map, uintptr_t page)
{
    /* The heap is quiet, so the states can be read as plain bytes, many at a time. */
    const uint8_t *states = (const uint8_t *)map_state(map, page);
    size_t count = 0;
    for (size_t i = 0; i < PAGE_BYTES / BLOCK_MIN; i++) {
        count += states[i] != BLOCK_FREE;
    }
    return count;
}

/* Checks the pages from `*page` to the end of the slab that starts there, or the one free page. */
static rmh_status_t check_pages(struct audit *audit, const struct pool *pool, size_t *page)
{
    struct slab slab = slab_at(audit->map, pool_address(pool, *page));
    size_t end = *page + max_size(slab.pages, 1);
    for (bool first = true; *page < end; ++*page, first = false) {
        uintptr_t address = pool_address(pool, *page);
        if (*page == pool->pages.length || map_pool(audit->map, address) != pool) {
            return corrupt("the page at {hex} is not in pool {count}", address, pool->region.id);
        }
        bool taken = bitmap_test(pool->pages.words, *page);
        if (taken != (slab.blocks != 0)) {
            return corrupt("the page at {hex} is {text}", address,
                           taken ? "taken but in no slab" : "free but in a slab");
        }
        audit->live_marks += count_live_marks(audit->map, address);
        struct slab here = slab_at(audit->map, address);
        if (!(first && taken) && (here.blocks || slab_free_bits(audit->map, here))) {
            return corrupt("the page at {hex} has the words of a second slab", address);
        }
    }
    return slab.blocks ? check_slab(audit, pool, slab) : RMH_OK;
}

static rmh_status_t check_pool(struct audit *audit, const struct pool *pool)
{
    if (!runs_reachable(&pool->pages)) {
        return corrupt("the summary of pool {count} hides free pages", pool->region.id);
    }
    rmh_status_t status = RMH_OK;
    for (size_t page = 0; page < pool->pages.length && status == RMH_OK;) {
        status = check_pages(audit, pool, &page);
    }
    return status;
}

static rmh_status_t check_pools(struct audit *audit, const rmh_heap_t *heap)
{
    size_t listed = 0;
    FOR_EACH_POOL (pool, &heap->store.pools) {
        rmh_status_t status = check_pool(audit, pool);
        if (status != RMH_OK) {
            return status;
        }
        listed += pool->region.length;
    }
    if (audit->cached_found != audit->cached_count) {
        return corrupt("the caches have {count} entries for {count} blocks", audit->cached_count,
                       audit->cached_found);
    }
    if (audit->live_marks != audit->live_found) {
        return corrupt("{count} addresses are marked live where no block starts",
                       audit->live_marks - audit->live_found);
    }
    size_t registered = atom_load(&heap->growth.registered_bytes, SEQ_CST);
    size_t charged = atom_load(&heap->growth.charged_bytes, SEQ_CST);
    size_t lingering = atom_load(&heap->growth.lingering_bytes, SEQ_CST);
    if (registered != listed || charged != listed + lingering ||
        charged != atom_load(&heap->growth.settled_bytes, SEQ_CST) ||
        charged > heap->settings.max_bytes) {
        return corrupt("{size} are in pools, but {size} are counted and {size} charged to the cap",
                       listed, registered, charged);
    }
    if (atom_load(&heap->growth.tickets, SEQ_CST) ||
        transits_any_open(cache_set_transits(&heap->caches))) {
        return corrupt("a thread has a growth ticket, or memory in transit");
    }
    return RMH_OK;
}

rmh_status_t rmh_check(const rmh_heap_t *heap)
{
    if (!heap) {
        return fail_null("rmh_check", "heap");
    }
    struct audit audit = {.map = &heap->store.map};
    /* A thread that ends makes no call, but does empty its cache. */
    sync_lock();
    sync_read_begin();
    rmh_status_t status = collect_caches(&audit, &heap->caches);
    if (status == RMH_OK) {
        status = check_pools(&audit, heap);
    }
    sync_read_end();
    sync_unlock();
    free(audit.cached);
    return status;
}
