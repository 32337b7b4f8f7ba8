/*
 * UCX's own pool of equal elements, ucs_mpool, on UCX-registered chunks.
 *
 * A pool has no lock, and a block goes back to the pool that it came from. So each thread has its
 * own, unless blocks change threads: then all share one, under a mutex. Each element has a header
 * of 8 B in registered memory. Chunks are never given back.
 */
#include "contender.h"
#include "harness/fail.h"
#include "harness/keymap.h"
#include "ucs_version.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <ucs/datastruct/mpool.h>

enum {
    ALIGNMENT = 16,
    CHUNK_BYTES = 2 << 20,
    CHUNK_HEADER_BYTES = 128 /* at most, with its padding */
};

static struct {
    _Alignas(128) ucs_mpool_t pool;
} slots[MAX_THREADS];

static struct {
    _Alignas(128) pthread_mutex_t mutex;
} lock = {PTHREAD_MUTEX_INITIALIZER};

static const rmh_provider_t *source;
static bool is_shared;
static size_t element_bytes;
static unsigned chunk_elements;

/* A fixed heap is one registration, from which chunks are cut. */
static rmh_region_t fixed;
static _Atomic size_t fixed_used;

static void *register_bytes(size_t length, rmh_region_t *region)
{
    if (source->acquire(source->context, length, region) != RMH_OK) {
        return NULL;
    }
    keymap_add(region);
    return region->base;
}

/* The last chunk is as long as what is left. */
static void *cut_from_fixed(size_t *length)
{
    size_t offset = atomic_fetch_add(&fixed_used, *length);
    if (offset + CHUNK_HEADER_BYTES + element_bytes > fixed.length) {
        return NULL;
    }
    *length = *length < fixed.length - offset ? *length : fixed.length - offset;
    return (char *)fixed.base + offset;
}

static ucs_status_t alloc_chunk(ucs_mpool_t *pool, size_t *length, void **chunk)
{
    (void)pool;
    *length += -*length % source->granularity;
    *chunk =
        fixed.length != 0 ? cut_from_fixed(length) : register_bytes(*length, &(rmh_region_t){0});
    return *chunk != NULL ? UCS_OK : UCS_ERR_NO_MEMORY;
}

static void keep_chunk(ucs_mpool_t *pool, void *chunk)
{
    (void)pool, (void)chunk;
}

static void create_pool(ucs_mpool_t *pool)
{
    static ucs_mpool_ops_t ops = {.chunk_alloc = alloc_chunk, .chunk_release = keep_chunk};
#ifdef BENCH_UCS_MPOOL_PARAMS
    ucs_mpool_params_t params;
    ucs_mpool_params_reset(&params);
    params.elem_size = element_bytes;
    params.alignment = ALIGNMENT;
    params.elems_per_chunk = chunk_elements;
    params.max_chunk_size = SIZE_MAX;
    params.ops = &ops;
    params.name = "rmh-bench";
    ucs_status_t status = ucs_mpool_init(&params, pool);
#else
    ucs_status_t status = ucs_mpool_init(pool, 0, element_bytes, 0, ALIGNMENT, chunk_elements,
                                         UINT_MAX, &ops, "rmh-bench");
#endif
    if (status != UCS_OK) {
        fail("cannot create a pool of %zu-byte elements: %s", element_bytes,
             ucs_status_string(status));
    }
}

static void open_pools(const source_settings_t *memory)
{
    skip_unless_same_ucx();
    if (memory->least_size != memory->most_size) {
        skip_sample("it serves blocks of one size only");
    }
    source = source_open(memory);
    is_shared = memory->crosses_threads;
    element_bytes = memory->most_size;
    size_t stride =
        (element_bytes + sizeof(ucs_mpool_elem_t) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    size_t room = (memory->pool_bytes != 0 ? memory->pool_bytes : CHUNK_BYTES) - CHUNK_HEADER_BYTES;
    chunk_elements = room > stride ? (unsigned)(room / stride) : 1;
    if (memory->fixed_bytes != 0 && register_bytes(memory->fixed_bytes, &fixed) == NULL) {
        fail("cannot register a fixed heap of %zu bytes", memory->fixed_bytes);
    }
    create_pool(&slots[0].pool);
}

/* A thread takes over the pool of the last one with its index. */
static void *attach(unsigned index)
{
    ucs_mpool_t *pool = &slots[is_shared ? 0 : index].pool;
    if (pool->data == NULL) {
        create_pool(pool);
    }
    return pool;
}

/* Out of line, like the next, so that a private pool is a tail call away. */
__attribute__((noinline)) static void *get_locked(ucs_mpool_t *pool)
{
    pthread_mutex_lock(&lock.mutex);
    void *block = ucs_mpool_get(pool);
    pthread_mutex_unlock(&lock.mutex);
    return block;
}

__attribute__((noinline)) static void put_locked(void *block)
{
    pthread_mutex_lock(&lock.mutex);
    ucs_mpool_put(block);
    pthread_mutex_unlock(&lock.mutex);
}

static void *alloc_block(void *local, size_t size)
{
    (void)size;
    return is_shared ? get_locked(local) : ucs_mpool_get(local);
}

static void free_block(void *local, void *block, size_t size)
{
    (void)local, (void)size;
    if (is_shared) {
        put_locked(block);
    } else {
        ucs_mpool_put(block);
    }
}

static const contender_t ucx_mpool = {
    .name = "ucx-mpool",
    .summary = "UCX's ucs_mpool on registered chunks of 2 MiB, for blocks of one size; a pool per "
               "thread, or one under a mutex where blocks change threads",
    .kind = CONTENDER_REGISTERED,
    .one_size = true,
    .open = open_pools,
    .attach = attach,
    .alloc = alloc_block,
    .free = free_block,
    .region_of = keymap_region_of,
    .usage = usage_of_source,
};
CONTENDER(ucx_mpool)
