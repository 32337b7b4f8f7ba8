#include "alloc/heap/supply.h"

#include "alloc/base/error.h"
#include "alloc/heap/cap.h"
#include "alloc/heap/growth.h"
#include "alloc/heap/hoard.h"
#include "alloc/heap/step.h"
#include "alloc/heap/trim.h"

/* How long to wait for a thread that has stopped with memory in transit. */
#define TRANSIT_PATIENCE (200 * MILLISECOND)
/* And for one that is inside its cache. */
#define BUSY_PATIENCE MILLISECOND

/* How often to look again while other threads keep moving memory. */
enum {
    ROUNDS_MAX = 16
};

struct attempt {
    rmh_heap_t *heap;
    struct cache *cache;
    const struct request *request;
    size_t pool_bytes; /* the smallest pool that would do */
    bool may_wait;
    bool headroom;
    bool recycled; /* at the provider's limit, which is tried once */
    struct batch *batch;
    struct call *call;
    rmh_status_t status; /* once a step has returned DONE */
    struct backoff growth_wait;
    struct backoff transit_wait;
    unsigned rounds;
};

enum step {
    DONE,
    RETRY
};

static enum step finish(struct attempt *attempt, rmh_status_t status)
{
    attempt->status = status;
    return DONE;
}

rmh_status_t fail_too_big(const rmh_heap_t *heap, size_t size, size_t alignment)
{
    const struct settings *settings = &heap->settings;
    const char *remedy = "raise max_pool_bytes (RMH_MAX_POOL_BYTES)";
    if (size > BLOCK_MAX || alignment > BLOCK_MAX || settings->max_pool_bytes == BLOCK_MAX) {
        remedy = "ask for less";
    } else if (settings->max_pool_bytes == settings->max_bytes - settings->headroom_bytes) {
        remedy = settings->flags & RMH_FIXED ? "create a larger RMH_FIXED heap"
                                             : "raise max_bytes (RMH_MAX_BYTES)";
    }
    return fail(RMH_ERR_TOO_BIG,
                "cannot allocate {size} aligned to {size}: no pool may exceed {size}; {text}", size,
                max_size(alignment, BLOCK_MIN), settings->max_pool_bytes, remedy);
}

static rmh_status_t fail_again(const struct attempt *attempt, const char *cause)
{
    return fail(RMH_ERR_AGAIN, "cannot allocate {size} now: {text}", attempt->request->size, cause);
}

rmh_status_t fail_full(const rmh_heap_t *heap, size_t size)
{
    const struct settings *settings = &heap->settings;
    if (settings->flags & RMH_FIXED) {
        return fail(RMH_ERR_FULL,
                    "cannot allocate {size}: the RMH_FIXED heap of {size} has no room; free "
                    "blocks, or create a larger one",
                    size, settings->max_bytes);
    }
    size_t lingering = atom_load(&heap->growth.lingering_bytes, RELAXED);
    if (lingering != 0) {
        return fail(RMH_ERR_FULL,
                    "cannot allocate {size}: the heap is at its cap, with {size} in retired pools "
                    "that wait for peers; send the news (rmh_peer_news) and take their "
                    "acknowledgements, or drop them",
                    size, lingering);
    }
    if (cap_allows_bytes(heap, size) && settings->max_pools != 0) {
        return fail(RMH_ERR_FULL,
                    "cannot allocate {size}: none of the {count} pools allowed has room; free "
                    "blocks, release empty pools (rmh_trim, RMH_RECYCLE_POOLS) or raise max_pools "
                    "(RMH_MAX_POOLS)",
                    size, settings->max_pools);
    }
    return fail(RMH_ERR_FULL,
                "cannot allocate {size}: no pool has room, and {size} of the {size} cap are "
                "registered; free blocks, release empty pools (rmh_trim, RMH_RECYCLE_POOLS) or "
                "raise max_bytes (RMH_MAX_BYTES)",
                size, atom_load(&heap->growth.registered_bytes, RELAXED), settings->max_bytes);
}

bool supply_fits(rmh_heap_t *heap, const struct request *request)
{
    struct call call = cache_set_call(&heap->caches, NULL);
    return store_take(&heap->store.ordinary, request, NULL, &call) == FOUND ||
           store_take_larger(&heap->store.ordinary, request, NULL, &call);
}

static enum found take(struct attempt *attempt)
{
    return store_take(&attempt->heap->store.ordinary, attempt->request, attempt->batch,
                      attempt->call);
}

/* What is left to try once take() has failed, and the heap cannot grow. */
static enum found take_last_resort(struct attempt *attempt)
{
    struct store *store = &attempt->heap->store;
    if (store_take_larger(&store->ordinary, attempt->request, attempt->batch, attempt->call)) {
        return FOUND;
    }
    if (!attempt->headroom) {
        return FOUND_NONE;
    }
    enum found found =
        store_take(&store->headroom, attempt->request, attempt->batch, attempt->call);
    return found != FOUND && store_take_larger(&store->headroom, attempt->request, attempt->batch,
                                               attempt->call)
               ? FOUND
               : found;
}

static bool take_any(struct attempt *attempt)
{
    return take(attempt) == FOUND || take_last_resort(attempt) == FOUND;
}

static void drain_caches(struct attempt *attempt)
{
    in_flight_end(attempt->call);
    cache_set_drain(&attempt->heap->caches, attempt->cache, attempt->may_wait ? BUSY_PATIENCE : 0,
                    attempt->call);
}

static void reclaim_caches(struct attempt *attempt)
{
    cache_set_note_shortage(&attempt->heap->caches);
    drain_caches(attempt);
}

static enum step wait_for_growth(struct attempt *attempt)
{
    if (attempt->may_wait && backoff_pause(&attempt->growth_wait, GROWTH_PATIENCE)) {
        call_note(attempt->call, EVENT_GROWTH_WAIT);
        return RETRY;
    }
    return finish(attempt, fail_again(attempt, "another thread is still registering or releasing "
                                               "a pool; try again"));
}

static enum step grow_with_ticket(struct attempt *attempt)
{
    rmh_heap_t *heap = attempt->heap;
    bool refused = atom_load(&heap->growth.provider_refused, RELAXED);
    if (!refused && caches_are_hoarding(heap)) {
        drain_caches(attempt);
    }
    /* The last holder of the ticket may have published a pool since we looked. */
    if (take(attempt) == FOUND) {
        return finish(attempt, RMH_OK);
    }
    in_flight_end(attempt->call);

    struct pool *pool;
    /* At the provider's limit, one question for the least that will do shows if it has recovered.
     */
    size_t wanted = refused ? 0 : step_on_demand(heap, request_block_bytes(attempt->request));
    rmh_status_t status = growth_register(heap, attempt->pool_bytes, wanted, &pool, attempt->call);
    if (!pool) {
        return status == RMH_OK ? RETRY : finish(attempt, status);
    }
    /* Our block comes out first, so that others cannot use up the pool that we paid for. */
    growth_publish(heap, pool, attempt->request, attempt->batch, attempt->call);
    return finish(attempt, RMH_OK);
}

/* Leaves the growth to rmh_maintain, also if the headroom serves this request. */
static enum step do_without_growth(struct attempt *attempt)
{
    atom_raise(&attempt->heap->maintenance.refused_bytes, attempt->pool_bytes);
    reclaim_caches(attempt);
    if (take_any(attempt)) {
        return finish(attempt, RMH_OK);
    }
    return finish(attempt, fail_again(attempt, "the heap must grow, which RMH_NO_WAIT and "
                                               "RMH_MAINTAINED forbid; call rmh_maintain or "
                                               "rmh_reserve"));
}

static enum step grow(struct attempt *attempt)
{
    if (!attempt->may_wait) {
        return do_without_growth(attempt);
    }
    if (!growth_take_ticket(attempt->heap, &attempt->growth_wait, attempt->call)) {
        return wait_for_growth(attempt);
    }
    enum step step = grow_with_ticket(attempt);
    growth_return_ticket(attempt->heap);

    /* If the provider has no more to give, the heap makes do with what it has. */
    if (step == DONE && attempt->status != RMH_OK) {
        reclaim_caches(attempt);
        if (take_any(attempt)) {
            return finish(attempt, RMH_OK);
        }
        if (attempt->heap->settings.flags & RMH_RECYCLE_POOLS && !attempt->recycled) {
            attempt->recycled = true;
            return trim_to_fit(attempt->heap, SIZE_MAX, attempt->call) ? RETRY : DONE;
        }
    }
    return step;
}

/* A round is used up only if memory moved. While it stands still, the clock is the limit. */
static enum step wait_for_transits(struct attempt *attempt, bool moved)
{
    attempt->rounds += moved;
    if (moved ? attempt->rounds < (attempt->may_wait ? ROUNDS_MAX : 2)
              : attempt->may_wait && backoff_pause(&attempt->transit_wait, TRANSIT_PATIENCE)) {
        call_note(attempt->call, EVENT_TRANSIT_WAIT);
        return RETRY;
    }
    return finish(attempt, fail_again(attempt, "the heap is at its cap, and other threads have "
                                               "memory in transit; try again"));
}

/* What a search came to, and the in-flight word from before it. */
struct miss {
    uint64_t before;
    enum found found;
};

static enum step scrape(struct attempt *attempt, struct miss miss)
{
    rmh_heap_t *heap = attempt->heap;
    cache_set_note_shortage(&heap->caches);
    if (in_flight_any(miss.before)) {
        drain_caches(attempt);
        miss.before = cache_set_in_flight(&heap->caches);
        miss.found = take(attempt);
    }
    enum found resort = miss.found == FOUND ? FOUND : take_last_resort(attempt);
    if (resort == FOUND) {
        return finish(attempt, RMH_OK);
    }
    in_flight_end(attempt->call);

    /* A pool that has come since the search began has ended a section, in growth_publish(). */
    enum outlook outlook = cap_outlook(heap, attempt->pool_bytes);
    if (outlook == OUTLOOK_ROOM) {
        return RETRY;
    }
    if (outlook == OUTLOOK_PENDING) {
        return wait_for_growth(attempt);
    }
    if (heap->settings.flags & RMH_RECYCLE_POOLS && trim_could_fit(heap, attempt->pool_bytes)) {
        if (!attempt->may_wait) {
            return grow(attempt);
        }
        trim_to_fit(heap, attempt->pool_bytes, attempt->call);
        return RETRY;
    }
    uint64_t after = cache_set_in_flight(&heap->caches);
    if (miss.found == FOUND_NONE && resort == FOUND_NONE &&
        in_flight_stood_still(miss.before, after)) {
        return finish(attempt, fail_full(heap, attempt->request->size));
    }
    return wait_for_transits(attempt, after != miss.before);
}

__attribute__((noinline)) static rmh_status_t supply_after_miss(struct attempt attempt,
                                                                struct miss miss)
{
    rmh_heap_t *heap = attempt.heap;
    if (attempt.pool_bytes > heap->settings.max_pool_bytes) {
        return fail_too_big(heap, attempt.request->size, attempt.request->alignment);
    }
    struct failure earlier = error_get();
    do {
        in_flight_end(attempt.call);
        if (loans_collect(&heap->loans, heap) != 0 && take(&attempt) == FOUND) {
            break;
        }
        in_flight_end(attempt.call);
        bool room = cap_outlook(heap, attempt.pool_bytes) == OUTLOOK_ROOM;
        if ((room ? grow(&attempt) : scrape(&attempt, miss)) == DONE) {
            break;
        }
        miss.before = cache_set_in_flight(&heap->caches);
    } while ((miss.found = take(&attempt)) != FOUND);
    if (attempt.status == RMH_OK) {
        error_set(earlier);
    }
    return attempt.status;
}

rmh_status_t supply(rmh_heap_t *heap, struct cache *cache, const struct request *request,
                    unsigned flags, struct batch *batch, struct call *call)
{
    struct miss miss = {.before = cache_set_in_flight(&heap->caches)};
    miss.found = store_take(&heap->store.ordinary, request, batch, call);
    if (likely(miss.found == FOUND)) {
        return RMH_OK;
    }
    struct attempt attempt = {
        .heap = heap,
        .cache = cache,
        .request = request,
        .pool_bytes = request_pool_bytes(request),
        .may_wait = !(flags & RMH_NO_WAIT) && !(heap->settings.flags & RMH_MAINTAINED),
        .headroom = flags & RMH_USE_HEADROOM,
        .batch = batch,
        .call = call,
    };
    return supply_after_miss(attempt, miss);
}
