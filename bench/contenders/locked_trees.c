/*
 * Locked trees: a model of a design, after Lamellar. It does not measure that project.
 *
 * Modelled: a reader-writer lock over a vector of pools, tried oldest first. In each pool one
 * mutex covers the free ranges, in a tree by size and a tree by address, and another covers a
 * tree of live blocks. A block is the low end of the best fit, and merges with both neighbours
 * when freed. A new pool has twice the request or the configured size, whichever is more.
 *
 * Left out: the 1 ms wait on each pool that misses, reference counts, and other ranks.
 *
 * In its favour: nodes are pooled, a range keeps its place in the address tree when it shrinks
 * or grows, and a block's pool is found from the pools' bounds, without their mutexes.
 */
#include "contender.h"
#include "metadata.h"

#include <bsd/sys/tree.h>
#include <pthread.h>

enum {
    ALIGNMENT = 64,
    DEFAULT_POOL_BYTES = 64 << 20
};

/* A live block uses `by_address` alone. */
typedef struct range {
    uintptr_t start;
    size_t size;
    RB_ENTRY(range) by_address;
    RB_ENTRY(range) by_size;
} range_t;

static int compare_addresses(const range_t *a, const range_t *b)
{
    return a->start < b->start ? -1 : a->start > b->start;
}

static int compare_sizes(const range_t *a, const range_t *b)
{
    if (a->size != b->size) {
        return a->size < b->size ? -1 : 1;
    }
    return compare_addresses(a, b);
}

RB_HEAD(address_tree, range);
RB_HEAD(size_tree, range);
/* RB_GENERATE_STATIC needs __unused, which libbsd cannot define beside glibc. */
RB_GENERATE_INTERNAL(address_tree, range, by_address, compare_addresses,
                     __attribute__((unused)) static)
RB_GENERATE_INTERNAL(size_tree, range, by_size, compare_sizes, __attribute__((unused)) static)

/* Each mutex, and the region that every thread reads, has cache lines of its own. */
typedef struct pool { /* NOLINT(clang-analyzer-optin.performance.Padding) */
    _Alignas(64) pthread_mutex_t free_lock;
    struct address_tree free_by_address;
    struct size_tree free_by_size;
    nodes_t nodes;

    _Alignas(64) pthread_mutex_t live_lock;
    struct address_tree live;

    _Alignas(64) rmh_region_t region;
} pool_t;

static const rmh_provider_t *source;
static source_settings_t settings;

/* The vector changes only under both locks. Threads that miss together register one pool. */
static pthread_mutex_t growth_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t pools_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static pool_t **pools;
static size_t pool_count;

static void insert_free(pool_t *pool, range_t *range)
{
    RB_INSERT(address_tree, &pool->free_by_address, range);
    RB_INSERT(size_tree, &pool->free_by_size, range);
}

static void remove_free(pool_t *pool, range_t *range)
{
    RB_REMOVE(address_tree, &pool->free_by_address, range);
    RB_REMOVE(size_tree, &pool->free_by_size, range);
}

/* The range must keep its order by address. */
static void resize_free(pool_t *pool, range_t *range, uintptr_t start, size_t size)
{
    RB_REMOVE(size_tree, &pool->free_by_size, range);
    range->start = start;
    range->size = size;
    RB_INSERT(size_tree, &pool->free_by_size, range);
}

static range_t *cut_best_fit(pool_t *pool, size_t size)
{
    range_t wanted;
    wanted.start = 0;
    wanted.size = size;
    range_t *fit = RB_NFIND(size_tree, &pool->free_by_size, &wanted);
    if (fit == NULL) {
        return NULL;
    }
    if (fit->size == size) {
        remove_free(pool, fit);
        return fit;
    }
    range_t *block = nodes_take(&pool->nodes, sizeof *block);
    block->start = fit->start;
    block->size = size;
    resize_free(pool, fit, fit->start + size, fit->size - size);
    return block;
}

static void merge_free(pool_t *pool, range_t *block)
{
    range_t *low = NULL;
    range_t *high = NULL;
    for (range_t *at = RB_ROOT(&pool->free_by_address); at != NULL;) {
        if (at->start < block->start) {
            low = at;
            at = RB_RIGHT(at, by_address);
        } else {
            high = at;
            at = RB_LEFT(at, by_address);
        }
    }
    bool joins_low = low != NULL && low->start + low->size == block->start;
    bool joins_high = high != NULL && block->start + block->size == high->start;
    if (joins_low && joins_high) {
        remove_free(pool, high);
        resize_free(pool, low, low->start, low->size + block->size + high->size);
        nodes_give(&pool->nodes, high);
    } else if (joins_low) {
        resize_free(pool, low, low->start, low->size + block->size);
    } else if (joins_high) {
        resize_free(pool, high, block->start, block->size + high->size);
    } else {
        insert_free(pool, block);
        return;
    }
    nodes_give(&pool->nodes, block);
}

static void *pool_alloc(pool_t *pool, size_t size)
{
    pthread_mutex_lock(&pool->free_lock);
    range_t *block = cut_best_fit(pool, size);
    pthread_mutex_unlock(&pool->free_lock);
    if (block == NULL) {
        return NULL;
    }
    pthread_mutex_lock(&pool->live_lock);
    RB_INSERT(address_tree, &pool->live, block);
    pthread_mutex_unlock(&pool->live_lock);
    return (void *)block->start;
}

static pool_t *register_pool(size_t bytes)
{
    rmh_region_t region = {0};
    bytes -= bytes % source->granularity;
    if (bytes == 0 || source->acquire(source->context, bytes, &region) != RMH_OK) {
        return NULL;
    }
    pool_t *pool = zeroed(sizeof *pool);
    pool->region = region;
    pthread_mutex_init(&pool->free_lock, NULL);
    pthread_mutex_init(&pool->live_lock, NULL);
    range_t *whole = nodes_take(&pool->nodes, sizeof *whole);
    *whole = (range_t){.start = (uintptr_t)region.base, .size = bytes};
    insert_free(pool, whole);
    return pool;
}

static void append_pool(pool_t *pool)
{
    pthread_rwlock_wrlock(&pools_lock);
    pool_t **longer = realloc(pools, (pool_count + 1) * sizeof(pool_t *));
    if (longer == NULL) {
        fail("locked-trees has no memory for its vector of pools");
    }
    pools = longer;
    pools[pool_count++] = pool;
    pthread_rwlock_unlock(&pools_lock);
}

/* Under a cap, the last pool takes what is left. */
static void *alloc_from_new_pool(size_t size)
{
    size_t bytes = 2 * size > settings.pool_bytes ? 2 * size : settings.pool_bytes;
    bytes += -bytes & (source->granularity - 1);
    size_t room = settings.max_bytes - source_registered_bytes();
    if (settings.max_bytes != 0 && bytes > room) {
        bytes = room;
    }
    pool_t *pool = bytes >= size ? register_pool(bytes) : NULL;
    if (pool == NULL) {
        return NULL;
    }
    void *block = pool_alloc(pool, size);
    append_pool(pool);
    return block;
}

/* Tries the pools from `*next` on. */
static void *alloc_from_pools(size_t *next, size_t size)
{
    void *block = NULL;
    pthread_rwlock_rdlock(&pools_lock);
    while (block == NULL && *next < pool_count) {
        block = pool_alloc(pools[(*next)++], size);
    }
    pthread_rwlock_unlock(&pools_lock);
    return block;
}

static void *alloc_block(void *local, size_t size)
{
    (void)local;
    size += -size & (ALIGNMENT - 1);
    size_t next = 0;
    void *block = alloc_from_pools(&next, size);
    if (block == NULL && settings.fixed_bytes == 0) {
        pthread_mutex_lock(&growth_lock);
        block = alloc_from_pools(&next, size);
        if (block == NULL) {
            block = alloc_from_new_pool(size);
        }
        pthread_mutex_unlock(&growth_lock);
    }
    return block;
}

static pool_t *pool_of(const void *address)
{
    pool_t *found = NULL;
    pthread_rwlock_rdlock(&pools_lock);
    for (size_t i = 0; found == NULL && i < pool_count; i++) {
        if ((uintptr_t)address - (uintptr_t)pools[i]->region.base < pools[i]->region.length) {
            found = pools[i];
        }
    }
    pthread_rwlock_unlock(&pools_lock);
    return found;
}

static void free_block(void *local, void *start, size_t size)
{
    (void)local, (void)size;
    pool_t *pool = pool_of(start);
    if (pool == NULL) {
        fail("locked-trees has no pool at %p", start);
    }
    range_t wanted;
    wanted.start = (uintptr_t)start;
    pthread_mutex_lock(&pool->live_lock);
    range_t *block = RB_FIND(address_tree, &pool->live, &wanted);
    if (block == NULL) {
        fail("locked-trees has no live block at %p", start);
    }
    RB_REMOVE(address_tree, &pool->live, block);
    pthread_mutex_unlock(&pool->live_lock);

    pthread_mutex_lock(&pool->free_lock);
    merge_free(pool, block);
    pthread_mutex_unlock(&pool->free_lock);
}

static const rmh_region_t *region_of(void *local, const void *address)
{
    (void)local;
    pool_t *pool = pool_of(address);
    return pool != NULL ? &pool->region : NULL;
}

static void open_pools(const source_settings_t *memory)
{
    source = source_open(memory);
    settings = *memory;
    if (settings.pool_bytes == 0) {
        settings.pool_bytes = DEFAULT_POOL_BYTES;
    }
    pool_t *fixed = register_pool(settings.fixed_bytes);
    if (fixed != NULL) {
        append_pool(fixed);
    }
}

/* With every block freed, each pool must have merged back into one range. */
static void close_pools(void)
{
    for (size_t i = 0; i < pool_count; i++) {
        const range_t *whole = RB_ROOT(&pools[i]->free_by_size);
        if (whole == NULL || whole->size != pools[i]->region.length) {
            fail("locked-trees did not get all of pool %zu back", i);
        }
    }
}

static contender_usage_t usage(void)
{
    contender_usage_t total = {
        .registered_bytes = source_registered_bytes(),
        .registrations = source_registrations(),
    };
    pthread_rwlock_rdlock(&pools_lock);
    for (size_t i = 0; i < pool_count; i++) {
        pthread_mutex_lock(&pools[i]->free_lock);
        total.metadata_bytes += sizeof(pool_t *) + sizeof(pool_t) + pools[i]->nodes.bytes;
        pthread_mutex_unlock(&pools[i]->free_lock);
    }
    pthread_rwlock_unlock(&pools_lock);
    return total;
}

static const contender_t locked_trees = {
    .name = "locked-trees",
    .summary = "a model of the design in Lamellar, not a measurement of it: best fit from ordered "
               "trees, with two mutexes in each pool",
    .kind = CONTENDER_REGISTERED,
    .open = open_pools,
    .close = close_pools,
    .alloc = alloc_block,
    .free = free_block,
    .region_of = region_of,
    .usage = usage,
};
CONTENDER(locked_trees)
