#include "alloc/heap/growth.h"

#include "alloc/base/error.h"
#include "alloc/provider/provider.h"

#define SECOND_TICKET_DELAY (10 * MILLISECOND)

/*
 * The heap doubles while it is small, then adds STEP_MAX at a time, then a share of itself.
 * Pools are pinned, so the share is the smallest that reaches 64 GiB in under 96 registrations.
 */
#define STEP_MAX (32 * MIB)
#define STEP_SHARE 14

#define LARGE_BLOCK_BYTES (256 * KIB)

enum outlook growth_outlook(const rmh_heap_t *heap, size_t bytes)
{
    size_t charged = atom_load(&heap->growth.charged_bytes, SEQ_CST);
    if (heap->settings.max_bytes - charged >= bytes) {
        return OUTLOOK_ROOM;
    }
    size_t registered = atom_load(&heap->growth.registered_bytes, SEQ_CST);
    return charged == registered ? OUTLOOK_CAPPED : OUTLOOK_PENDING;
}

bool growth_take_ticket(rmh_heap_t *heap, const struct backoff *wait, struct transit *transit)
{
    uint64_t allowed = wait->waited >= SECOND_TICKET_DELAY ? 2 : 1;
    uint64_t out = atom_load(&heap->growth.tickets, RELAXED);
    while (out < allowed) {
        if (atom_cas(&heap->growth.tickets, &out, out + 1)) {
            if (out != 0) {
                transit_note(transit, EVENT_SECOND_TICKET);
            }
            return true;
        }
    }
    return false;
}

void growth_return_ticket(rmh_heap_t *heap)
{
    atom_sub(&heap->growth.tickets, UINT64_C(1));
}

size_t growth_step(const rmh_heap_t *heap, size_t block_bytes)
{
    size_t registered = atom_load(&heap->growth.registered_bytes, RELAXED);
    size_t step = max_size(min_size(registered, STEP_MAX), registered / STEP_SHARE);
    step = max_size(step, CHUNK_BYTES);
    if (block_bytes <= LARGE_BLOCK_BYTES) {
        return round_up(step, CHUNK_BYTES);
    }
    /* A whole number of blocks, and under a cap no tail that the cap would have to pay for. */
    step = round_up(step, block_bytes);
    return heap->settings.max_bytes < ADDRESS_LIMIT / 2 ? step : round_up(step, CHUNK_BYTES);
}

/* Charges as much of `wanted` as the cap allows and returns it, or 0 if that is under `least`. */
static size_t charge(rmh_heap_t *heap, size_t least, size_t wanted)
{
    uint64_t charged = atom_load(&heap->growth.charged_bytes, RELAXED);
    for (;;) {
        size_t bytes = min_size(wanted, heap->settings.max_bytes - charged);
        if (bytes < least) {
            return 0;
        }
        if (atom_cas(&heap->growth.charged_bytes, &charged, charged + bytes)) {
            return bytes;
        }
    }
}

static rmh_status_t fail_metadata(size_t length)
{
    return fail(RMH_ERR_NO_MEMORY,
                "cannot map the metadata for a pool of {size}: free memory, or raise the limit on "
                "address space (ulimit -v)",
                length);
}

static bool overlaps_a_pool(const struct store *store, uintptr_t base, size_t length)
{
    bool overlaps = false;
    sync_read_begin();
    FOR_EACH_POOL (pool, &store->pools) {
        /* A pool that is being removed is still walked, but the map has forgotten it. */
        uintptr_t other = pool_address(pool, 0);
        overlaps |= other < base + length && base < other + pool->region.length &&
                    map_pool(&store->map, other) == pool;
    }
    sync_read_end();
    return overlaps;
}

static rmh_status_t prepare_map(struct store *store, struct pool *pool)
{
    uintptr_t base = pool_address(pool, 0);
    size_t length = pool->region.length;
    if (overlaps_a_pool(store, base, length)) {
        return fail(RMH_ERR_INVALID,
                    "the provider returned {size} at {hex}, which overlaps a pool that is in use",
                    length, base);
    }
    if (!map_prepare(&store->map, base, length)) {
        return fail_metadata(length);
    }
    return RMH_OK;
}

static rmh_status_t make_pool(rmh_heap_t *heap, size_t length, struct pool **made)
{
    const rmh_provider_t *provider = &heap->settings.provider;
    struct pool *pool = pool_create(length);
    if (!pool) {
        return fail_metadata(length);
    }
    rmh_status_t status = provider_acquire(provider, length, &pool->region);
    if (status == RMH_OK) {
        status = prepare_map(&heap->store, pool);
        if (status != RMH_OK) {
            provider_release(provider, &pool->region);
        }
    }
    if (status != RMH_OK) {
        pool_destroy(pool);
        return status;
    }
    pool->region.id = atom_add(&heap->growth.registrations, 1) + 1;
    map_insert(&heap->store.map, pool_address(pool, 0), length, pool);
    *made = pool;
    return RMH_OK;
}

rmh_status_t growth_register(rmh_heap_t *heap, size_t least, size_t wanted, struct pool **pool,
                             struct transit *transit)
{
    size_t unit = heap->settings.pool_unit;
    least = round_up(least, unit);
    wanted = min_size(round_up(max_size(wanted, least), unit), heap->settings.max_pool_bytes);

    *pool = NULL;
    rmh_status_t status = RMH_OK;
    size_t length = charge(heap, least, wanted);
    while (length != 0 && (status = make_pool(heap, length, pool)) != RMH_OK) {
        size_t smaller = 0;
        if (length > least && (status == RMH_ERR_REGISTER || status == RMH_ERR_NO_MEMORY)) {
            smaller = max_size(round_down(length / 2, unit), least);
            transit_note(transit, EVENT_POOL_HALVED);
        }
        atom_sub(&heap->growth.charged_bytes, length - smaller);
        length = smaller;
    }
    return status;
}

void growth_publish(rmh_heap_t *heap, struct pool *pool, struct transit *transit)
{
    /* Once it is listed, an empty pool can be trimmed and its metadata freed. */
    size_t length = pool->region.length;
    pool_list_append(&heap->store.pools, pool);
    atom_add(&heap->growth.registered_bytes, length);
    transit_note(transit, EVENT_POOL_ADDED);
}

rmh_status_t growth_add(rmh_heap_t *heap, size_t least, size_t wanted, size_t *added,
                        struct transit *transit)
{
    struct pool *pool;
    rmh_status_t status = growth_register(heap, least, wanted, &pool, transit);
    *added = pool ? pool->region.length : 0;
    if (pool) {
        growth_publish(heap, pool, transit);
    }
    return status;
}
