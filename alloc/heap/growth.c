#include "alloc/heap/growth.h"

#include "alloc/base/error.h"
#include "alloc/provider/provider.h"

#include <pthread.h>

#define SECOND_TICKET_DELAY (10 * MILLISECOND)

/*
 * The heap doubles while it is small, then adds STEP_MAX at a time, then a share of itself.
 * Pools are pinned, so the share is the smallest that reaches 64 GiB in under 96 registrations.
 */
#define STEP_MAX (32 * MIB)
#define STEP_SHARE 14

/* A heap may take this many steps of down to a quarter the size: at most 24 more pools. */
#define SHORT_STEPS_MAX 32
#define SHORT_STEP_SHARE 4

#define LARGE_BLOCK_BYTES (256 * KIB)

/* Adopted ranges may leave a remainder under the cap that is too small for any pool. */
static size_t bytes_left(const rmh_heap_t *heap, size_t charged)
{
    return round_down(heap->settings.max_bytes - charged, heap->settings.pool_unit);
}

bool growth_allows_bytes(const rmh_heap_t *heap, size_t bytes)
{
    return bytes_left(heap, atom_load(&heap->growth.charged_bytes, SEQ_CST)) >= bytes;
}

static enum outlook outlook_for_pools(const rmh_heap_t *heap)
{
    size_t most = heap->settings.max_pools;
    if (most == 0 || atom_load(&heap->growth.charged_pools, SEQ_CST) < most) {
        return OUTLOOK_ROOM;
    }
    size_t settled = atom_load(&heap->growth.settled_pools, SEQ_CST);
    return settled == most ? OUTLOOK_CAPPED : OUTLOOK_PENDING;
}

enum outlook growth_outlook(const rmh_heap_t *heap, size_t bytes)
{
    size_t charged = atom_load(&heap->growth.charged_bytes, SEQ_CST);
    if (bytes_left(heap, charged) >= bytes) {
        return outlook_for_pools(heap);
    }
    size_t settled = atom_load(&heap->growth.settled_bytes, SEQ_CST);
    return charged == settled ? OUTLOOK_CAPPED : OUTLOOK_PENDING;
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

static size_t full_step(const rmh_heap_t *heap)
{
    size_t registered = atom_load(&heap->growth.registered_bytes, RELAXED);
    return max_size(min_size(registered, STEP_MAX), registered / STEP_SHARE);
}

static size_t step_for_blocks(const rmh_heap_t *heap, size_t step, size_t block_bytes)
{
    step = max_size(step, CHUNK_BYTES);
    if (block_bytes <= LARGE_BLOCK_BYTES) {
        return round_up(step, CHUNK_BYTES);
    }
    /* A whole number of blocks, and under a cap no tail that the cap would have to pay for. */
    step = round_up(step, block_bytes);
    return heap->settings.max_bytes < ADDRESS_LIMIT / 2 ? step : round_up(step, CHUNK_BYTES);
}

size_t growth_step(const rmh_heap_t *heap, size_t block_bytes)
{
    return step_for_blocks(heap, full_step(heap), block_bytes);
}

size_t growth_step_on_demand(rmh_heap_t *heap, size_t block_bytes)
{
    uint64_t returns = cache_set_events(&heap->caches, EVENT_SPILL) +
                       cache_set_events(&heap->caches, EVENT_UNCACHED_FREE);
    bool creeping = atom_swap(&heap->growth.returns_seen, returns) != returns;
    size_t step = full_step(heap);
    if (creeping && step > STEP_MAX && heap->settings.max_pools == 0 &&
        atom_add(&heap->growth.short_steps, 1) < SHORT_STEPS_MAX) {
        step = max_size(step / SHORT_STEP_SHARE, STEP_MAX);
    }
    return step_for_blocks(heap, step, block_bytes);
}

/* Charges one pool to max_pools. Returns how many were left, this one included, or 0. */
static size_t charge_pool(rmh_heap_t *heap)
{
    size_t most = heap->settings.max_pools;
    if (most == 0) {
        return SIZE_MAX;
    }
    uint64_t charged = atom_load(&heap->growth.charged_pools, RELAXED);
    while (charged < most && !atom_cas(&heap->growth.charged_pools, &charged, charged + 1)) {
    }
    return most - charged;
}

static void count_pools(const rmh_heap_t *heap, atom_u64 *counter, int change)
{
    if (heap->settings.max_pools != 0) {
        atom_add(counter, (uint64_t)change);
    }
}

void growth_settle(rmh_heap_t *heap, size_t length)
{
    count_pools(heap, &heap->growth.settled_pools, 1);
    atom_add(&heap->growth.settled_bytes, length);
}

void growth_unsettle(rmh_heap_t *heap, size_t length)
{
    atom_sub(&heap->growth.settled_bytes, length);
    count_pools(heap, &heap->growth.settled_pools, -1);
}

/* The smallest next pool with which `pools` more can reach max_bytes, the last taking the rest. */
static size_t share_of_cap(const rmh_heap_t *heap, size_t pools)
{
    const struct settings *settings = &heap->settings;
    if (settings->max_pools == 0 || settings->max_bytes >= ADDRESS_LIMIT / 2) {
        return 0;
    }
    size_t left = bytes_left(heap, atom_load(&heap->growth.charged_bytes, RELAXED));
    size_t later = min_size(pools - 1, divide_up(left, settings->max_pool_bytes));
    size_t needed = left - min_size(left, later * settings->max_pool_bytes);
    return max_size(needed, left >> min_size(pools - 1, 63));
}

/* Charges as much of `wanted` as the cap allows and returns it, or 0 if that is under `least`. */
static size_t charge(rmh_heap_t *heap, size_t least, size_t wanted, size_t unit)
{
    uint64_t charged = atom_load(&heap->growth.charged_bytes, RELAXED);
    for (;;) {
        size_t bytes = min_size(wanted, round_down(heap->settings.max_bytes - charged, unit));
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

static bool overlaps_a_pool(const rmh_heap_t *heap, uintptr_t base, size_t length)
{
    const struct store *store = &heap->store;
    bool overlaps = false;
    /* Only the map knows the pools that linger for peers. */
    if (atom_load(&heap->growth.lingering_bytes, SEQ_CST) != 0) {
        for (size_t offset = 0; offset < length && !overlaps; offset += PAGE_BYTES) {
            overlaps = map_pool(&store->map, base + offset);
        }
    }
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

static rmh_status_t prepare_map(rmh_heap_t *heap, const rmh_region_t *region)
{
    uintptr_t base = (uintptr_t)region->base;
    if (overlaps_a_pool(heap, base, region->length)) {
        return fail(RMH_ERR_INVALID,
                    "cannot add the {size} at {hex}, which overlaps a pool that is in use: the "
                    "provider, or the caller of rmh_adopt, must give each range once",
                    region->length, base);
    }
    return map_prepare(&heap->store.map, base, region->length) ? RMH_OK
                                                               : fail_metadata(region->length);
}

/* As in a provider, the thread cannot be cancelled in the callback. */
static void tell(const rmh_heap_t *heap, rmh_event_t event, const struct pool *pool)
{
    if (heap->settings.on_event) {
        struct failure earlier = error_get();
        int cancel_state;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
        heap->settings.on_event(heap->settings.event_context, event, &pool->region);
        pthread_setcancelstate(cancel_state, NULL);
        error_set(earlier);
    }
}

static void introduce(rmh_heap_t *heap, struct pool *pool, enum pool_kind kind)
{
    pool->kind = kind;
    pool->region.id = atom_add(&heap->growth.registrations, 1) + 1;
    map_insert(&heap->store.map, pool_address(pool, 0), pool->region.length, pool);
    tell(heap, RMH_EVENT_POOL_ADDED, pool);
}

static rmh_status_t make_pool(rmh_heap_t *heap, size_t length, enum pool_kind kind,
                              struct pool **made)
{
    const rmh_provider_t *provider = &heap->settings.provider;
    struct pool *pool = pool_create(length);
    if (!pool) {
        return fail_metadata(length);
    }
    uint64_t start = sync_now();
    rmh_status_t status = provider_acquire(provider, length, &pool->region);
    atom_add(&heap->growth.registration_ns, sync_now() - start);
    if (status == RMH_OK) {
        status = prepare_map(heap, &pool->region);
        if (status != RMH_OK) {
            provider_release(provider, &pool->region);
        }
    }
    if (status != RMH_OK) {
        pool_destroy(pool);
        return status;
    }
    introduce(heap, pool, kind);
    *made = pool;
    return RMH_OK;
}

static rmh_status_t register_pool(rmh_heap_t *heap, size_t least, size_t wanted,
                                  enum pool_kind kind, struct pool **pool, struct transit *transit)
{
    *pool = NULL;
    size_t pools_left = charge_pool(heap);
    if (pools_left == 0) {
        return RMH_OK;
    }
    if (kind == POOL_ORDINARY) {
        /* In multiples of what was wanted, which holds a whole number of blocks. */
        wanted = round_up(max_size(wanted, share_of_cap(heap, pools_left)), wanted);
    }
    size_t unit = heap->settings.pool_unit;
    least = round_up(least, unit);
    wanted = min_size(round_up(max_size(wanted, least), unit), heap->settings.max_pool_bytes);

    rmh_status_t status = RMH_OK;
    size_t length = charge(heap, least, wanted, unit);
    while (length != 0 && (status = make_pool(heap, length, kind, pool)) != RMH_OK) {
        size_t smaller = 0;
        if (length > least && (status == RMH_ERR_REGISTER || status == RMH_ERR_NO_MEMORY)) {
            smaller = max_size(round_down(length / 2, unit), least);
            transit_note(transit, EVENT_POOL_HALVED);
        }
        atom_sub(&heap->growth.charged_bytes, length - smaller);
        length = smaller;
    }
    if (!*pool) {
        count_pools(heap, &heap->growth.charged_pools, -1);
    }
    return status;
}

rmh_status_t growth_register(rmh_heap_t *heap, size_t least, size_t wanted, struct pool **pool,
                             struct transit *transit)
{
    return register_pool(heap, least, wanted, POOL_ORDINARY, pool, transit);
}

void growth_publish(rmh_heap_t *heap, struct pool *pool, struct transit *transit)
{
    /* Once it is listed, an empty pool can be trimmed and its metadata freed. */
    size_t length = pool->region.length;
    pool_list_append(&heap->store.pools, pool);
    atom_add(&heap->growth.publications, 1);
    /* Before it counts as registered, so that trim cannot unsettle it first. */
    growth_settle(heap, length);
    size_t registered = atom_add(&heap->growth.registered_bytes, length) + length;
    atom_raise(&heap->growth.peak_registered_bytes, registered);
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

rmh_status_t growth_start(rmh_heap_t *heap, size_t bytes, enum pool_kind kind)
{
    struct transit transit = thread_transit(&heap->caches, NULL);
    while (bytes != 0) {
        size_t length = min_size(bytes, heap->settings.max_pool_bytes);
        struct pool *pool;
        rmh_status_t status = register_pool(heap, length, length, kind, &pool, &transit);
        if (!pool) {
            return status;
        }
        bytes -= min_size(bytes, pool->region.length);
        growth_publish(heap, pool, &transit);
    }
    return RMH_OK;
}

static rmh_status_t adopt_charged(rmh_heap_t *heap, const rmh_region_t *region, enum pool_kind kind,
                                  struct transit *transit)
{
    rmh_status_t status = prepare_map(heap, region);
    if (status != RMH_OK) {
        return status;
    }
    struct pool *pool = pool_create(region->length);
    if (!pool) {
        return fail_metadata(region->length);
    }
    pool->region = *region;
    if (kind == POOL_ADOPTED) {
        uint64_t start = sync_now();
        status = provider_adopt(&heap->settings.provider, &pool->region);
        atom_add(&heap->growth.registration_ns, sync_now() - start);
    }
    if (status != RMH_OK) {
        pool_destroy(pool);
        return status;
    }
    introduce(heap, pool, kind);
    growth_publish(heap, pool, transit);
    return RMH_OK;
}

static rmh_status_t fail_to_charge(const rmh_heap_t *heap, size_t length)
{
    if (growth_outlook(heap, length) != OUTLOOK_CAPPED) {
        return fail(RMH_ERR_AGAIN, "cannot adopt a range now: another thread is still registering "
                                   "or releasing a pool; try again");
    }
    return fail(RMH_ERR_FULL,
                "cannot adopt {size}: the heap would exceed max_bytes or max_pools; raise them, or "
                "call rmh_trim",
                length);
}

rmh_status_t growth_adopt(rmh_heap_t *heap, const rmh_region_t *region, enum pool_kind kind,
                          struct transit *transit)
{
    size_t length = region->length;
    if (charge_pool(heap) == 0) {
        return fail_to_charge(heap, length);
    }
    size_t charged = charge(heap, length, length, PAGE_BYTES);
    rmh_status_t status =
        charged ? adopt_charged(heap, region, kind, transit) : fail_to_charge(heap, length);
    if (status != RMH_OK) {
        growth_refund(heap, charged);
    }
    return status;
}

bool growth_discount(rmh_heap_t *heap, size_t length, size_t keep)
{
    uint64_t registered = atom_load(&heap->growth.registered_bytes, SEQ_CST);
    while (registered >= length && registered - length >= keep) {
        if (atom_cas(&heap->growth.registered_bytes, &registered, registered - length)) {
            growth_unsettle(heap, length);
            atom_store(&heap->growth.peak_used_bytes, 0, RELAXED);
            return true;
        }
    }
    return false;
}

void growth_deregister(rmh_heap_t *heap, struct pool *pool)
{
    tell(heap, RMH_EVENT_POOL_RETIRING, pool);
    /* Before the release, after which a new pool may take the same addresses. */
    map_erase(&heap->store.map, pool_address(pool, 0), pool->region.length);
    if (pool->kind != POOL_ADOPTED_AS_IS) {
        provider_release(&heap->settings.provider, &pool->region);
    }
}

void growth_refund(rmh_heap_t *heap, size_t length)
{
    atom_sub(&heap->growth.charged_bytes, length);
    count_pools(heap, &heap->growth.charged_pools, -1);
}
