#include "alloc/heap/growth.h"

#include "alloc/base/error.h"
#include "alloc/heap/cap.h"
#include "alloc/provider/provider.h"
#include "atomics/cancel.h"

#define SECOND_TICKET_DELAY (10 * MILLISECOND)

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
        int cancel_state = sync_cancel_disable();
        heap->settings.on_event(heap->settings.event_context, event, &pool->region);
        sync_cancel_restore(cancel_state);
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
    size_t pools_left = cap_charge_pool(heap);
    if (pools_left == 0) {
        return RMH_OK;
    }
    if (kind == POOL_ORDINARY) {
        /* In multiples of what was wanted, which holds a whole number of blocks. */
        wanted = round_up(max_size(wanted, cap_share(heap, pools_left)), wanted);
    }
    size_t unit = heap->settings.pool_unit;
    least = round_up(least, unit);
    wanted = min_size(round_up(max_size(wanted, least), unit), heap->settings.max_pool_bytes);

    rmh_status_t status = RMH_OK;
    size_t length = cap_charge_bytes(heap, least, wanted, unit);
    while (length != 0 && (status = make_pool(heap, length, kind, pool)) != RMH_OK) {
        size_t smaller = 0;
        if (length > least && (status == RMH_ERR_REGISTER || status == RMH_ERR_NO_MEMORY)) {
            smaller = max_size(round_down(length / 2, unit), least);
            transit_note(transit, EVENT_POOL_HALVED);
        }
        cap_refund_bytes(heap, length - smaller);
        length = smaller;
    }
    if (!*pool) {
        cap_refund(heap, 0);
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
    cap_settle(heap, length);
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
    if (cap_outlook(heap, length) != OUTLOOK_CAPPED) {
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
    if (cap_charge_pool(heap) == 0) {
        return fail_to_charge(heap, length);
    }
    size_t charged = cap_charge_bytes(heap, length, length, PAGE_BYTES);
    rmh_status_t status =
        charged ? adopt_charged(heap, region, kind, transit) : fail_to_charge(heap, length);
    if (status != RMH_OK) {
        cap_refund(heap, charged);
    }
    return status;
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
