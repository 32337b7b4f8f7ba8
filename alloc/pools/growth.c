#include "alloc/pools/growth.h"

#include "alloc/memory/crew.h"
#include "alloc/memory/provider.h"
#include "alloc/memory/source.h"
#include "alloc/pools/cap.h"
#include "alloc/pools/policy.h"
#include "alloc/store/checker.h"

#define SECOND_PERMIT_DELAY (10 * MILLISECOND)

bool growth_take_permit(struct pools *pools, const struct backoff *wait, struct op *op)
{
    uint64_t allowed = wait->waited >= SECOND_PERMIT_DELAY ? 2 : 1;
    uint64_t out = atom_load(&pools->permits, RELAXED);
    while (out < allowed) {
        if (atom_cas(&pools->permits, &out, out + 1)) {
            if (out != 0) {
                op_count(op, COUNT_SECOND_PERMIT);
            }
            return true;
        }
    }
    return false;
}

void growth_return_permit(struct pools *pools)
{
    expects(atom_load(&pools->permits, SEQ_CST) != 0);
    atom_sub(&pools->permits, UINT64_C(1));
}

static rmh_status_t fail_metadata(size_t length)
{
    return fail(RMH_ERR_NO_MEMORY,
                "cannot map the metadata for a pool of {size}: free memory, or raise the limit on "
                "address space (ulimit -v)",
                length);
}

static rmh_status_t fail_overlap(const rmh_region_t *region)
{
    return fail(RMH_ERR_INVALID,
                "cannot add the {size} at {hex}, which overlaps a pool that is in use: the "
                "provider, or the caller of rmh_adopt, must give each range once",
                region->length, region->base);
}

/* Reserves the store's metadata for a pool whose range is known, unless it overlaps another. */
static rmh_status_t prepare_store(struct pools *pools, struct pool *pool, enum pool_kind kind)
{
    uintptr_t base = (uintptr_t)pool->region.base;
    size_t length = pool->region.length;
    pool->kind = kind;
    pool->pages = (struct run){base / PAGE_BYTES, (base + length) / PAGE_BYTES};
    if (!store_prepare(pools->store, pool)) {
        return fail_metadata(length);
    }
    if (map_overlaps(&pools->store->map, base, length)) {
        store_forget(pools->store, pool);
        return fail_overlap(&pool->region);
    }
    return RMH_OK;
}

/* As in a provider, the thread cannot be cancelled in the callback. */
void growth_tell(const struct pools *pools, rmh_event_t event, const rmh_region_t *region)
{
    expects(!sync_is_reading() && !sync_is_locked());
    if (pools->settings->on_event) {
        struct failure earlier = error_get();
        int cancel_state = sync_cancel_disable();
        pools->settings->on_event(pools->settings->event_context, event, region);
        sync_cancel_restore(cancel_state);
        error_set(earlier);
    }
}

/* Gives a registered pool its id, enters it in the address map and tells the event callback. */
static void introduce(struct pools *pools, struct pool *pool)
{
    pool->region.id = atom_add(&pools->last_pool_id, 1) + 1;
    map_insert(&pools->store->map, (uintptr_t)pool->region.base, pool->region.length, pool);
    growth_tell(pools, RMH_EVENT_POOL_ADDED, &pool->region);
    checker_add_pool(pool);
}

/* Adds a prepared pool to every registration. A failure also undoes prepare_store(). */
static rmh_status_t attach(struct pools *pools, struct pool *pool)
{
    const struct settings *settings = pools->settings;
    uint64_t start = sync_now();
    rmh_status_t status =
        registrations_attach(settings, RMH_ALL_REGISTRATIONS, &pool->region, pool->keys);
    atom_add(&pools->registration_ns, sync_now() - start);
    if (status == RMH_OK && pool->region.key_count != 0 &&
        (status = placement_confirm_lazy(settings->placement, &pool->region)) != RMH_OK) {
        registrations_detach(settings, RMH_ALL_REGISTRATIONS, &pool->region);
    }
    if (status != RMH_OK) {
        store_forget(pools->store, pool);
    }
    return status;
}

/* Registers a pool, which has no id until introduce(). */
static rmh_status_t make_pool(struct pools *pools, const rmh_provider_t *provider, size_t length,
                              enum pool_kind kind, struct pool **made)
{
    expects(!sync_is_reading() && length % PAGE_BYTES == 0);
    struct pool *pool = pool_create(pools->settings->registration_count);
    if (!pool) {
        return fail_metadata(length);
    }
    uint64_t start = sync_now();
    rmh_status_t status = provider_acquire(provider, length, &pool->region);
    atom_add(&pools->registration_ns, sync_now() - start);
    if (status == RMH_OK) {
        status = prepare_store(pools, pool, kind);
        status = status == RMH_OK ? attach(pools, pool) : status;
        if (status != RMH_OK) {
            provider_release(provider, &pool->region);
        }
    }
    if (status != RMH_OK) {
        pool_destroy(pool);
        return status;
    }
    *made = pool;
    return RMH_OK;
}

struct refusal growth_refusal(const struct pools *pools)
{
    /*
     * The size is whole pages, so the word's low bits hold the status. Relaxed, like its stores: it
     * only steers sizes and answers, and any recent value will do.
     */
    uint64_t word = atom_load(&pools->refusal, RELAXED);
    return (struct refusal){round_down(word, PAGE_BYTES), (rmh_status_t)(word % PAGE_BYTES)};
}

/*
 * Charges and registers `wanted`, halving it down to `least` while the provider refuses. `tail` is
 * as for cap_charge_bytes(). RMH_OK with no pool means that the cap has no room for `least`.
 */
static rmh_status_t register_halving(struct pools *pools, const rmh_provider_t *provider,
                                     size_t least, size_t wanted, size_t tail, enum pool_kind kind,
                                     struct pool **pool, struct op *op)
{
    size_t unit = pools->settings->pool_unit;
    least = round_up(least, unit);
    wanted =
        min_size(round_up(max_size(wanted, least), unit), settings_max_pool_bytes(pools->settings));

    rmh_status_t status = RMH_OK;
    size_t refused = 0;
    size_t length = cap_charge_bytes(pools, least, wanted, unit, tail);
    while (length != 0 && (status = make_pool(pools, provider, length, kind, pool)) != RMH_OK) {
        size_t smaller = 0;
        if (length > least && (status == RMH_ERR_REGISTER || status == RMH_ERR_NO_MEMORY)) {
            smaller = max_size(round_down(length / 2, unit), least);
            op_count(op, COUNT_POOL_HALVED);
        }
        cap_refund_bytes(pools, length - smaller);
        refused = length;
        length = smaller;
    }
    if (length != 0) {
        introduce(pools, *pool);
        policy_note_granted(pools, length, refused);
    }
    return status;
}

/*
 * Registers a pool that is already charged to max_pools, and refunds that if it gets none. Host
 * memory stands in for a device's only once the device has refused `least`.
 */
static rmh_status_t register_charged(struct pools *pools, size_t least, size_t wanted, size_t tail,
                                     enum pool_kind kind, struct pool **pool, struct op *op)
{
    const rmh_provider_t *provider = &pools->settings->provider;
    struct failure earlier = error_get();
    /* The limit that has been learned is the provider's, and does not bind its fallback. */
    size_t limit = policy_call_limit(pools);
    size_t allowed = wanted > limit ? round_down(limit, least) : wanted;
    rmh_status_t status = register_halving(pools, provider, least, allowed, tail, kind, pool, op);
    if (status == RMH_ERR_NO_MEMORY && !error_get().registration &&
        source_has_device(pools->source)) {
        rmh_provider_t fallback = source_fallback(pools->source);
        error_set(earlier);
        status = register_halving(pools, &fallback, least, wanted, tail, kind, pool, op);
    }
    if (!*pool) {
        cap_refund(pools, 0);
    }
    return status;
}

rmh_status_t growth_register(struct pools *pools, size_t least, size_t wanted, struct pool **pool,
                             struct op *op)
{
    *pool = NULL;
    size_t pools_left = cap_charge_pool(pools);
    if (pools_left == 0) {
        return RMH_OK;
    }
    /*
     * If the provider has lately refused a pool this large, ask it only for `least`, which shows
     * whether it has recovered. Do not probe under max_pools: so small a pool would use one up.
     */
    size_t refused = growth_refusal(pools).bytes;
    bool probing = refused != 0 && wanted >= refused && pools->settings->max_pools == 0;
    /* The pool stays a multiple of `wanted`, so that it holds a whole number of blocks. */
    wanted = probing ? 0 : round_up(max_size(wanted, policy_share(pools, pools_left)), wanted);
    size_t tail = probing || policy_call_limit(pools) != SIZE_MAX ? 0 : policy_last_pool(pools);
    rmh_status_t status = register_charged(pools, least, wanted, tail, POOL_ORDINARY, pool, op);
    if (status != RMH_OK) {
        /* Record the least size that was refused, since larger ones would be refused too. */
        size_t bytes = min_size(round_up(least, PAGE_BYTES), refused != 0 ? refused : SIZE_MAX);
        atom_store(&pools->refusal, bytes + status % PAGE_BYTES, RELAXED);
    } else if (*pool && refused != 0 && (probing || (*pool)->region.length >= refused)) {
        atom_store(&pools->refusal, 0, RELAXED);
    }
    return status;
}

void growth_publish(struct pools *pools, struct pool *pool, const struct request *request,
                    struct batch *batch, struct op *op)
{
    expects(pool->region.id != 0 && !atom_load(&pool->published, SEQ_CST));
    size_t length = pool->region.length;
    in_flight_begin(op, ANY_BYTES);
    store_add(pools->store, pool, request, batch, op);
    atom_add(&pools->publications, 1);
    size_t registered = atom_add(&pools->registered_bytes, length) + length;
    atom_raise(&pools->peak_registered_bytes, registered);
    atom_raise(&pools->largest_pool, pool->kind == POOL_HEADROOM ? 0 : length);
    /* Settle before `published` is set: from then on trim may unsettle the pool, and free it. */
    cap_settle(pools, length);
    atom_store(&pool->published, 1, SEQ_CST);
    in_flight_end(op);
    op_count(op, COUNT_POOL_ADDED);
}

/* Pools of one length that a crew registers at once. */
struct alike {
    struct pools *pools;
    size_t length;
    enum pool_kind kind;
    struct pool *made[CREW_MAX];
};

static rmh_status_t make_alike(void *context, size_t index)
{
    struct alike *alike = context;
    return make_pool(alike->pools, &alike->pools->settings->provider, alike->length, alike->kind,
                     &alike->made[index]);
}

/* Charges up to `count` pools of `length` to the caps, and returns how many. */
static size_t charge_alike(struct pools *pools, size_t count, size_t length)
{
    size_t charged = 0;
    for (; charged < count && cap_charge_pool(pools) != 0; charged++) {
        if (cap_charge_bytes(pools, length, length, pools->settings->pool_unit, 0) == 0) {
            cap_refund(pools, 0);
            break;
        }
    }
    return charged;
}

/* The pools of one round were not in the address map, so none was yet checked against the others.
 */
static rmh_status_t publish_alike(struct pools *pools, struct pool *pool, struct op *op)
{
    if (map_overlaps(&pools->store->map, (uintptr_t)pool->region.base, pool->region.length)) {
        rmh_status_t status = fail_overlap(&pool->region);
        store_forget(pools->store, pool);
        registrations_detach(pools->settings, RMH_ALL_REGISTRATIONS, &pool->region);
        provider_release(&pools->settings->provider, &pool->region);
        pool_destroy(pool);
        return status;
    }
    introduce(pools, pool);
    policy_note_granted(pools, pool->region.length, 0);
    growth_publish(pools, pool, NULL, NULL, op);
    return RMH_OK;
}

rmh_status_t growth_add_alike(struct pools *pools, size_t count, size_t length, enum pool_kind kind,
                              size_t *added, struct op *op)
{
    size_t threads = crew_size(pools->settings);
    struct alike alike = {.pools = pools, .length = length, .kind = kind};
    rmh_status_t status = RMH_OK;
    size_t round;
    *added = 0;
    while (threads > 1 && status == RMH_OK &&
           (round = charge_alike(pools, min_size(count - *added, threads), length)) != 0) {
        uint64_t done;
        status = crew_run(round, make_alike, &alike, &done);
        for (size_t i = 0; i < round; i++) {
            rmh_status_t one = done & bit(i) ? publish_alike(pools, alike.made[i], op) : status;
            if (one == RMH_OK) {
                ++*added;
            } else {
                cap_refund(pools, length);
                status = one;
            }
        }
    }
    return status;
}

/* Adds pools of up to `longest` until they have `bytes`, or one is refused. */
static rmh_status_t start_pools(struct pools *pools, size_t bytes, size_t longest,
                                enum pool_kind kind)
{
    struct op op = cache_set_op(pools->caches, NULL);
    struct failure earlier = error_get();
    size_t added;
    rmh_status_t together =
        growth_add_alike(pools, bytes ? bytes / longest : 0, longest, kind, &added, &op);
    /* The loop below knows when the host's memory may stand in for a device's. */
    if (together != RMH_OK &&
        !(together == RMH_ERR_NO_MEMORY && source_has_device(pools->source))) {
        return together;
    }
    error_set(earlier);
    bytes -= added * longest;
    while (bytes != 0) {
        size_t length = min_size(bytes, longest);
        struct pool *pool = NULL;
        cap_charge_pool(pools);
        rmh_status_t status = register_charged(pools, length, length, 0, kind, &pool, &op);
        if (!pool) {
            return status;
        }
        bytes -= min_size(bytes, pool->region.length);
        growth_publish(pools, pool, NULL, NULL, &op);
    }
    return RMH_OK;
}

/*
 * A provider that refuses even the first pool may limit the length of one registration, so shorter
 * pools are tried. Once it has granted one, a refusal means that it lacks the whole amount.
 */
rmh_status_t growth_start(struct pools *pools, size_t bytes, enum pool_kind kind)
{
    const struct settings *settings = pools->settings;
    size_t before = atom_load(&pools->registered_bytes, RELAXED);
    size_t pools_left = settings->max_pools - atom_load(&pools->charged_pools, RELAXED);
    if (kind == POOL_HEADROOM) {
        pools_left -=
            max_size(divide_up(settings->initial_bytes, settings_max_pool_bytes(settings)), 1);
    }
    size_t longest = min_size(bytes, settings_max_pool_bytes(settings));
    struct failure earlier = error_get();
    rmh_status_t first = start_pools(pools, bytes, longest, kind);
    struct failure cause = error_get();
    rmh_status_t status = first;
    while (status == RMH_ERR_REGISTER && atom_load(&pools->registered_bytes, RELAXED) == before) {
        size_t refused = longest;
        longest = round_up(refused / 2, max_size(settings->pool_unit, CHUNK_BYTES));
        if (longest >= refused ||
            (settings->max_pools != 0 && divide_up(bytes, longest) > pools_left)) {
            break;
        }
        status = start_pools(pools, bytes, longest, kind);
    }
    /* The first refusal names the size that the caller asked for. */
    error_set(status == RMH_OK ? earlier : cause);
    return status == RMH_OK ? RMH_OK : first;
}

static rmh_status_t adopt_charged(struct pools *pools, const rmh_region_t *region,
                                  enum pool_kind kind, struct op *op)
{
    struct pool *pool = pool_create(pools->settings->registration_count);
    if (!pool) {
        return fail_metadata(region->length);
    }
    pool->region = *region;
    rmh_status_t status = prepare_store(pools, pool, kind);
    if (status == RMH_OK && kind == POOL_ADOPTED) {
        uint64_t start = sync_now();
        status = provider_adopt(&pools->settings->provider, &pool->region);
        atom_add(&pools->registration_ns, sync_now() - start);
        if (status != RMH_OK) {
            store_forget(pools->store, pool);
        }
    }
    if (status == RMH_OK && (status = attach(pools, pool)) != RMH_OK && kind == POOL_ADOPTED) {
        provider_release(&pools->settings->provider, &pool->region);
    }
    if (status != RMH_OK) {
        pool_destroy(pool);
        return status;
    }
    introduce(pools, pool);
    growth_publish(pools, pool, NULL, NULL, op);
    return RMH_OK;
}

static rmh_status_t fail_to_charge(const struct pools *pools, size_t length)
{
    if (cap_outlook(pools, length) != OUTLOOK_CAPPED) {
        return fail(RMH_ERR_AGAIN, "cannot adopt a range now: another thread is still registering "
                                   "or releasing a pool; try again");
    }
    return fail(RMH_ERR_FULL,
                "cannot adopt {size}: the heap would exceed max_bytes or max_pools; raise them, or "
                "call rmh_trim",
                length);
}

rmh_status_t growth_adopt(struct pools *pools, const rmh_region_t *region, enum pool_kind kind,
                          struct op *op)
{
    size_t length = region->length;
    if (cap_charge_pool(pools) == 0) {
        return fail_to_charge(pools, length);
    }
    size_t charged = cap_charge_bytes(pools, length, length, PAGE_BYTES, 0);
    rmh_status_t status =
        charged ? adopt_charged(pools, region, kind, op) : fail_to_charge(pools, length);
    if (status != RMH_OK) {
        cap_refund(pools, charged);
    }
    return status;
}

void growth_deregister(struct pools *pools, struct pool *pool)
{
    expects(!sync_is_reading());
    checker_remove_pool(pool);
    growth_tell(pools, RMH_EVENT_POOL_RETIRING, &pool->region);
    /* Before the release, after which a new pool may take the same addresses. */
    map_erase(&pools->store->map, (uintptr_t)pool->region.base, pool->region.length);
    store_forget(pools->store, pool);
    registrations_detach(pools->settings, RMH_ALL_REGISTRATIONS, &pool->region);
    if (pool->kind != POOL_ADOPTED_AS_IS) {
        provider_release(&pools->settings->provider, &pool->region);
    }
    atom_store(&pools->refusal, 0, RELAXED);
}
