#include "alloc/heap/growth.h"

#include "alloc/base/error.h"
#include "alloc/heap/cap.h"
#include "alloc/provider/provider.h"
#include "atomics/cancel.h"

#define SECOND_TICKET_DELAY (10 * MILLISECOND)

bool growth_take_ticket(rmh_heap_t *heap, const struct backoff *wait, struct call *call)
{
    uint64_t allowed = wait->waited >= SECOND_TICKET_DELAY ? 2 : 1;
    uint64_t out = atom_load(&heap->growth.tickets, RELAXED);
    while (out < allowed) {
        if (atom_cas(&heap->growth.tickets, &out, out + 1)) {
            if (out != 0) {
                call_note(call, EVENT_SECOND_TICKET);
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

/* For a pool whose range is known. */
static rmh_status_t prepare_store(rmh_heap_t *heap, struct pool *pool, enum pool_kind kind)
{
    uintptr_t base = (uintptr_t)pool->region.base;
    size_t length = pool->region.length;
    pool->kind = kind;
    pool->pages = (struct run){base / PAGE_BYTES, (base + length) / PAGE_BYTES};
    if (!store_prepare(&heap->store, pool)) {
        return fail_metadata(length);
    }
    if (map_overlaps(&heap->store.map, base, length)) {
        store_forget(&heap->store, pool);
        return fail(RMH_ERR_INVALID,
                    "cannot add the {size} at {hex}, which overlaps a pool that is in use: the "
                    "provider, or the caller of rmh_adopt, must give each range once",
                    length, base);
    }
    return RMH_OK;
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

static void introduce(rmh_heap_t *heap, struct pool *pool)
{
    pool->region.id = atom_add(&heap->growth.registrations, 1) + 1;
    map_insert(&heap->store.map, (uintptr_t)pool->region.base, pool->region.length, pool);
    tell(heap, RMH_EVENT_POOL_ADDED, pool);
}

static rmh_status_t make_pool(rmh_heap_t *heap, size_t length, enum pool_kind kind,
                              struct pool **made)
{
    const rmh_provider_t *provider = &heap->settings.provider;
    struct pool *pool = pool_create();
    if (!pool) {
        return fail_metadata(length);
    }
    uint64_t start = sync_now();
    rmh_status_t status = provider_acquire(provider, length, &pool->region);
    atom_add(&heap->growth.registration_ns, sync_now() - start);
    if (status == RMH_OK) {
        status = prepare_store(heap, pool, kind);
        if (status != RMH_OK) {
            provider_release(provider, &pool->region);
        }
    }
    if (status != RMH_OK) {
        pool_destroy(pool);
        return status;
    }
    introduce(heap, pool);
    *made = pool;
    return RMH_OK;
}

static rmh_status_t register_pool(rmh_heap_t *heap, size_t least, size_t wanted,
                                  enum pool_kind kind, struct pool **pool, struct call *call)
{
    *pool = NULL;
    size_t pools_left = cap_charge_pool(heap);
    if (pools_left == 0) {
        return RMH_OK;
    }
    if (kind == POOL_ORDINARY && wanted != 0) {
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
            call_note(call, EVENT_POOL_HALVED);
        }
        cap_refund_bytes(heap, length - smaller);
        length = smaller;
    }
    if (!*pool) {
        cap_refund(heap, 0);
    }
    /* Relaxed: it only chooses a size. Under max_pools, a small pool would use one of them up. */
    bool refused = status != RMH_OK && heap->settings.max_pools == 0;
    atom_store(&heap->growth.provider_refused, refused, RELAXED);
    return status;
}

rmh_status_t growth_register(rmh_heap_t *heap, size_t least, size_t wanted, struct pool **pool,
                             struct call *call)
{
    return register_pool(heap, least, wanted, POOL_ORDINARY, pool, call);
}

void growth_publish(rmh_heap_t *heap, struct pool *pool, const struct request *request,
                    struct batch *batch, struct call *call)
{
    size_t length = pool->region.length;
    in_flight_begin(call);
    store_add(&heap->store, pool, request, batch, call);
    atom_add(&heap->growth.publications, 1);
    size_t registered = atom_add(&heap->growth.registered_bytes, length) + length;
    atom_raise(&heap->growth.peak_registered_bytes, registered);
    /* Trim may free the pool from here on. It counts as settled first, or trim would unsettle it.
     */
    cap_settle(heap, length);
    atom_store(&pool->published, 1, SEQ_CST);
    in_flight_end(call);
    call_note(call, EVENT_POOL_ADDED);
}

rmh_status_t growth_add(rmh_heap_t *heap, size_t least, size_t wanted, size_t *added,
                        struct call *call)
{
    struct pool *pool;
    rmh_status_t status = growth_register(heap, least, wanted, &pool, call);
    *added = pool ? pool->region.length : 0;
    if (pool) {
        growth_publish(heap, pool, NULL, NULL, call);
    }
    return status;
}

rmh_status_t growth_start(rmh_heap_t *heap, size_t bytes, enum pool_kind kind)
{
    struct call call = cache_set_call(&heap->caches, NULL);
    while (bytes != 0) {
        size_t length = min_size(bytes, heap->settings.max_pool_bytes);
        struct pool *pool;
        rmh_status_t status = register_pool(heap, length, length, kind, &pool, &call);
        if (!pool) {
            return status;
        }
        bytes -= min_size(bytes, pool->region.length);
        growth_publish(heap, pool, NULL, NULL, &call);
    }
    return RMH_OK;
}

static rmh_status_t adopt_charged(rmh_heap_t *heap, const rmh_region_t *region, enum pool_kind kind,
                                  struct call *call)
{
    struct pool *pool = pool_create();
    if (!pool) {
        return fail_metadata(region->length);
    }
    pool->region = *region;
    rmh_status_t status = prepare_store(heap, pool, kind);
    if (status == RMH_OK && kind == POOL_ADOPTED) {
        uint64_t start = sync_now();
        status = provider_adopt(&heap->settings.provider, &pool->region);
        atom_add(&heap->growth.registration_ns, sync_now() - start);
        if (status != RMH_OK) {
            store_forget(&heap->store, pool);
        }
    }
    if (status != RMH_OK) {
        pool_destroy(pool);
        return status;
    }
    introduce(heap, pool);
    growth_publish(heap, pool, NULL, NULL, call);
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
                          struct call *call)
{
    size_t length = region->length;
    if (cap_charge_pool(heap) == 0) {
        return fail_to_charge(heap, length);
    }
    size_t charged = cap_charge_bytes(heap, length, length, PAGE_BYTES);
    rmh_status_t status =
        charged ? adopt_charged(heap, region, kind, call) : fail_to_charge(heap, length);
    if (status != RMH_OK) {
        cap_refund(heap, charged);
    }
    return status;
}

void growth_deregister(rmh_heap_t *heap, struct pool *pool)
{
    tell(heap, RMH_EVENT_POOL_RETIRING, pool);
    /* Before the release, after which a new pool may take the same addresses. */
    map_erase(&heap->store.map, (uintptr_t)pool->region.base, pool->region.length);
    store_forget(&heap->store, pool);
    if (pool->kind != POOL_ADOPTED_AS_IS) {
        provider_release(&heap->settings.provider, &pool->region);
    }
}
