/*
 * Span lists: a model of a design, after CANN's scalable allocator. It does not measure that
 * project.
 *
 * Modelled: a list of free spans for each exact page count. A block is the high end of a span
 * from the next list that has one, and merges with both neighbours when freed. A miss registers
 * only the request, rounded up to 64 KiB or raised to the configured pool size. If that would
 * pass a threshold (the cap, or else 4 GiB), idle pools are given back first. The model adds one
 * mutex, a bitmap of the lists that have spans, and a hash table from pointer to span.
 *
 * Left out: the expandable mode, which moves physical pages; statistics; the leak report.
 *
 * In its favour: the page size suits the workload, spans are pooled, keys are found without the
 * mutex, and other threads may take the mutex while a pool is being registered.
 */
#include "contender.h"
#include "metadata.h"

#include <pthread.h>

enum {
    LEAST_PAGE_BITS = 6,
    MOST_PAGE_BITS = 12,
    POOL_GRANULE = 64 << 10,
    LEVELS = 3,
    LISTS = 1 << (6 * LEVELS), /* the last also holds every longer span */
    FIRST_BUCKET_BITS = 8,
    KEY_BYTES = 4096,
    LEAF_KEYS = 1 << 18,
    LEAVES = 1 << 18 /* 48 bits in all */
};

typedef struct span span_t;
struct span {
    span_t *next; /* in its list if free, in its bucket if live */
    span_t *previous;
    span_t *low; /* its neighbours in the same pool */
    span_t *high;
    uintptr_t start;
    size_t pages;
    bool live;
};

typedef struct pool {
    struct pool *next;
    span_t *lowest; /* no split or merge ever replaces this node */
    rmh_region_t region;
} pool_t;

static const rmh_provider_t *source;
static source_settings_t settings;
static size_t threshold = (size_t)4 << 30;
static unsigned page_bits = LEAST_PAGE_BITS;

static _Alignas(64) pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pool_t *pools;
static nodes_t span_nodes, pool_nodes;
static span_t **lists;
static span_t **buckets;
static unsigned bucket_bits = FIRST_BUCKET_BITS;
static size_t live_count;

/* As the key map, but regions can leave. A live block's entries never change. */
static const rmh_region_t **key_leaves[LEAVES];

/* Level 0 has a bit for each list that has spans; each later one, for each word that has bits. */
static uint64_t list_bits[LISTS / 64], word_bits[LISTS / 64 / 64], top_bits[1];
static uint64_t *const bitmap[LEVELS] = {list_bits, word_bits, top_bits};

static void bitmap_set(size_t bit)
{
    for (unsigned level = 0; level < LEVELS; level++, bit /= 64) {
        bitmap[level][bit / 64] |= UINT64_C(1) << (bit % 64);
    }
}

static void bitmap_clear(size_t bit)
{
    uint64_t emptied = 1;
    for (unsigned level = 0; level < LEVELS; level++, bit /= 64) {
        bitmap[level][bit / 64] &= ~(emptied << (bit % 64));
        emptied = bitmap[level][bit / 64] == 0;
    }
}

/* The first set bit from `bit` on, or LISTS. */
static size_t bitmap_next(size_t bit)
{
    for (unsigned level = 0; level < LEVELS && bit < (size_t)LISTS >> (6 * level); level++) {
        uint64_t word = bitmap[level][bit / 64] >> (bit % 64);
        if (word != 0) {
            bit += (size_t)__builtin_ctzll(word);
            while (level-- > 0) {
                bit = bit * 64 + (size_t)__builtin_ctzll(bitmap[level][bit]);
            }
            return bit;
        }
        bit = bit / 64 + 1;
    }
    return LISTS;
}

static size_t list_for(size_t pages)
{
    return pages < LISTS ? pages : LISTS - 1;
}

static void list_push(span_t *span)
{
    size_t list = list_for(span->pages);
    span->live = false;
    span->previous = NULL;
    span->next = lists[list];
    if (span->next != NULL) {
        span->next->previous = span;
    } else {
        bitmap_set(list);
    }
    lists[list] = span;
}

static void list_remove(const span_t *span)
{
    size_t list = list_for(span->pages);
    *(span->previous != NULL ? &span->previous->next : &lists[list]) = span->next;
    if (span->next != NULL) {
        span->next->previous = span->previous;
    } else if (span->previous == NULL) {
        bitmap_clear(list);
    }
}

static span_t **bucket_of(uintptr_t start)
{
    return &buckets[(start >> page_bits) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bucket_bits)];
}

static void bucket_push(span_t *span)
{
    span_t **bucket = bucket_of(span->start);
    span->next = *bucket;
    *bucket = span;
}

static void double_buckets(void)
{
    span_t **old = buckets;
    size_t old_count = (size_t)1 << bucket_bits++;
    buckets = zeroed(sizeof(span_t *) << bucket_bits);
    for (size_t i = 0; i < old_count; i++) {
        while (old[i] != NULL) {
            span_t *span = old[i];
            old[i] = span->next;
            bucket_push(span);
        }
    }
    free(old);
}

static void add_live(span_t *span)
{
    if (++live_count > ((size_t)1 << bucket_bits) / 4) {
        double_buckets();
    }
    span->live = true;
    bucket_push(span);
}

static span_t *remove_live(const void *block)
{
    for (span_t **link = bucket_of((uintptr_t)block); *link != NULL; link = &(*link)->next) {
        span_t *span = *link;
        if (span->start == (uintptr_t)block) {
            *link = span->next;
            live_count--;
            return span;
        }
    }
    fail("span-lists has no live block at %p", block);
}

static span_t *split_high_end(span_t *span, size_t pages)
{
    span_t *end = nodes_take(&span_nodes, sizeof *end);
    span->pages -= pages;
    end->start = span->start + (span->pages << page_bits);
    end->pages = pages;
    end->low = span;
    end->high = span->high;
    if (end->high != NULL) {
        end->high->low = end;
    }
    span->high = end;
    list_push(span);
    return end;
}

static void absorb_high(span_t *span)
{
    span_t *high = span->high;
    span->pages += high->pages;
    span->high = high->high;
    if (span->high != NULL) {
        span->high->low = span;
    }
    nodes_give(&span_nodes, high);
}

static void *take_pages(size_t pages)
{
    size_t list = bitmap_next(list_for(pages));
    span_t *span = list < LISTS ? lists[list] : NULL;
    while (span != NULL && span->pages < pages) {
        span = span->next;
    }
    if (span == NULL) {
        return NULL;
    }
    list_remove(span);
    if (span->pages > pages) {
        span = split_high_end(span, pages);
    }
    add_live(span);
    return (void *)span->start;
}

static void set_keys(const rmh_region_t *range, const rmh_region_t *region)
{
    uintptr_t first = (uintptr_t)range->base / KEY_BYTES;
    uintptr_t end = first + range->length / KEY_BYTES;
    if (end > (uint64_t)LEAVES * LEAF_KEYS) {
        fail("span-lists covers only 48-bit addresses");
    }
    for (uintptr_t key = first; key < end; key++) {
        if (key_leaves[key / LEAF_KEYS] == NULL) {
            key_leaves[key / LEAF_KEYS] = table_map(LEAF_KEYS * sizeof(rmh_region_t *));
        }
        key_leaves[key / LEAF_KEYS][key % LEAF_KEYS] = region;
    }
}

static bool is_idle(const pool_t *pool)
{
    return !pool->lowest->live && pool->lowest->high == NULL;
}

static void release_idle_pools(void)
{
    for (pool_t **link = &pools; *link != NULL;) {
        pool_t *pool = *link;
        if (!is_idle(pool)) {
            link = &pool->next;
            continue;
        }
        *link = pool->next;
        list_remove(pool->lowest);
        set_keys(&pool->region, NULL);
        source->release(source->context, &pool->region);
        nodes_give(&span_nodes, pool->lowest);
        nodes_give(&pool_nodes, pool);
    }
}

/* Called under the lock, which it drops while it registers. */
static bool add_pool(size_t bytes)
{
    rmh_region_t region = {0};
    pthread_mutex_unlock(&lock);
    bool registered = source->acquire(source->context, bytes, &region) == RMH_OK;
    pthread_mutex_lock(&lock);
    if (registered) {
        span_t *whole = nodes_take(&span_nodes, sizeof *whole);
        *whole = (span_t){.start = (uintptr_t)region.base, .pages = bytes >> page_bits};
        list_push(whole);
        pool_t *pool = nodes_take(&pool_nodes, sizeof *pool);
        *pool = (pool_t){.next = pools, .lowest = whole, .region = region};
        pools = pool;
        set_keys(&region, &pool->region);
    }
    return registered;
}

static bool grow(size_t size)
{
    size_t bytes = size > settings.pool_bytes ? size : settings.pool_bytes;
    bytes += -bytes & (POOL_GRANULE - 1);
    if (source_registered_bytes() + bytes > threshold) {
        release_idle_pools();
    }
    return add_pool(bytes);
}

static void *alloc_block(void *local, size_t size)
{
    (void)local;
    size_t pages = ((size - 1) >> page_bits) + 1;
    pthread_mutex_lock(&lock);
    void *block = take_pages(pages);
    if (block == NULL && settings.fixed_bytes == 0 && grow(size)) {
        block = take_pages(pages);
    }
    pthread_mutex_unlock(&lock);
    return block;
}

static void free_block(void *local, void *block, size_t size)
{
    (void)local, (void)size;
    pthread_mutex_lock(&lock);
    span_t *span = remove_live(block);
    if (span->high != NULL && !span->high->live) {
        list_remove(span->high);
        absorb_high(span);
    }
    if (span->low != NULL && !span->low->live) {
        span = span->low;
        list_remove(span);
        absorb_high(span);
    }
    list_push(span);
    pthread_mutex_unlock(&lock);
}

static const rmh_region_t *region_of(void *local, const void *address)
{
    (void)local;
    uintptr_t key = (uintptr_t)address / KEY_BYTES;
    const rmh_region_t **leaf = key / LEAF_KEYS < LEAVES ? key_leaves[key / LEAF_KEYS] : NULL;
    return leaf != NULL ? leaf[key % LEAF_KEYS] : NULL;
}

/* Larger pages mean more exact fits, so a page is up to a quarter of the least request. */
static void open_lists(const source_settings_t *memory)
{
    source = source_open(memory);
    settings = *memory;
    if (settings.max_bytes != 0) {
        threshold = settings.max_bytes;
    }
    while (page_bits < MOST_PAGE_BITS && (size_t)8 << page_bits <= settings.least_size) {
        page_bits++;
    }
    lists = table_map(LISTS * sizeof(span_t *));
    buckets = zeroed(sizeof(span_t *) << bucket_bits);
    if (settings.fixed_bytes != 0) {
        pthread_mutex_lock(&lock);
        add_pool(settings.fixed_bytes - settings.fixed_bytes % source->granularity);
        pthread_mutex_unlock(&lock);
    }
}

/* With every block freed, each pool must have merged back into one span. */
static void close_lists(void)
{
    release_idle_pools();
    if (pools != NULL) {
        fail("span-lists did not get all of its pools back");
    }
}

static contender_usage_t usage(void)
{
    size_t bytes = table_resident_bytes(lists, LISTS * sizeof(span_t *)) + sizeof list_bits +
                   sizeof word_bits + sizeof top_bits;
    bytes += source_registered_bytes() / KEY_BYTES * sizeof(rmh_region_t *);
    pthread_mutex_lock(&lock);
    bytes += span_nodes.bytes + pool_nodes.bytes + (sizeof(span_t *) << bucket_bits);
    pthread_mutex_unlock(&lock);
    return (contender_usage_t){
        .registered_bytes = source_registered_bytes(),
        .registrations = source_registrations(),
        .metadata_bytes = bytes,
    };
}

static const contender_t span_lists = {
    .name = "span-lists",
    .summary = "a model of the design in CANN, not a measurement of it: a list of free spans for "
               "each page count, under one mutex",
    .kind = CONTENDER_REGISTERED,
    .open = open_lists,
    .close = close_lists,
    .alloc = alloc_block,
    .free = free_block,
    .region_of = region_of,
    .usage = usage,
};
CONTENDER(span_lists)
