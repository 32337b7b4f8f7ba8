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
    const struct request *request;
    size_t pool_bytes; /* the smallest pool that would do */
    bool may_wait;
    bool recycled; /* at the provider's limit, which is tried once */
    struct batch *batch;
    struct transit *transit;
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

static bool take(struct attempt *attempt)
{
    return store_take(&attempt->heap->store, attempt->request, attempt->batch, attempt->transit);
}

static bool take_any(struct attempt *attempt)
{
    return store_take_any(&attempt->heap->store, attempt->request, attempt->batch,
                          attempt->transit);
}

static void drain_caches(struct attempt *attempt)
{
    uint64_t patience = attempt->may_wait ? BUSY_PATIENCE : 0;
    cache_set_drain(&attempt->heap->caches, patience, attempt->transit);
}

static enum step wait_for_growth(struct attempt *attempt)
{
    if (attempt->may_wait && backoff_pause(&attempt->growth_wait, GROWTH_PATIENCE)) {
        transit_note(attempt->transit, EVENT_GROWTH_WAIT);
        return RETRY;
    }
    return finish(attempt, fail_again(attempt, "another thread is still registering or releasing "
                                               "a pool; try again"));
}

static enum step grow_with_ticket(struct attempt *attempt)
{
    rmh_heap_t *heap = attempt->heap;
    if (caches_are_hoarding(heap)) {
        drain_caches(attempt);
    }
    /* The last holder of the ticket may have published a pool since we looked. */
    if (take(attempt)) {
        return finish(attempt, RMH_OK);
    }
    transit_close(attempt->transit);

    struct pool *pool;
    size_t wanted = step_on_demand(heap, request_block_bytes(attempt->request));
    rmh_status_t status =
        growth_register(heap, attempt->pool_bytes, wanted, &pool, attempt->transit);
    if (!pool) {
        return status == RMH_OK ? RETRY : finish(attempt, status);
    }
    /* Our block comes out first, so that others cannot use up the pool that we paid for. */
    *attempt->batch = store_take_first(&heap->store, pool, attempt->request, attempt->transit);
    growth_publish(heap, pool, attempt->transit);
    return finish(attempt, RMH_OK);
}

/* Leaves the growth to rmh_maintain, also if the headroom serves this request. */
static enum step do_without_growth(struct attempt *attempt)
{
    atom_raise(&attempt->heap->maintenance.refused_bytes, attempt->pool_bytes);
    drain_caches(attempt);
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
    if (!growth_take_ticket(attempt->heap, &attempt->growth_wait, attempt->transit)) {
        return wait_for_growth(attempt);
    }
    enum step step = grow_with_ticket(attempt);
    growth_return_ticket(attempt->heap);

    /* If the provider has no more to give, the heap makes do with what it has. */
    if (step == DONE && attempt->status != RMH_OK) {
        drain_caches(attempt);
        if (take_any(attempt)) {
            return finish(attempt, RMH_OK);
        }
        if (attempt->heap->settings.flags & RMH_RECYCLE_POOLS && !attempt->recycled) {
            attempt->recycled = true;
            return trim_to_fit(attempt->heap, SIZE_MAX, attempt->transit) ? RETRY : DONE;
        }
    }
    return step;
}

/* A round is used up only if memory moved. While it stands still, the clock is the limit. */
static enum step wait_for_transits(struct attempt *attempt, bool moved)
{
    attempt->rounds += moved;
    bool again =
        attempt->may_wait ? backoff_pause(&attempt->transit_wait, TRANSIT_PATIENCE) : moved;
    if (again && attempt->rounds < (attempt->may_wait ? ROUNDS_MAX : 2)) {
        transit_note(attempt->transit, EVENT_TRANSIT_WAIT);
        return RETRY;
    }
    return finish(attempt, fail_again(attempt, "the heap is at its cap, and other threads have "
                                               "memory in transit; try again"));
}

static enum step scrape(struct attempt *attempt)
{
    rmh_heap_t *heap = attempt->heap;
    drain_caches(attempt);

    uint64_t before = cache_set_transits(&heap->caches);
    bool shut = cache_set_is_shut(&heap->caches);
    enum outlook outlook = cap_outlook(heap, attempt->pool_bytes);
    if (take_any(attempt)) {
        return finish(attempt, RMH_OK);
    }
    transit_close(attempt->transit);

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
        trim_to_fit(heap, attempt->pool_bytes, attempt->transit);
        return RETRY;
    }
    uint64_t after = cache_set_transits(&heap->caches);
    if (shut && transits_stood_still(before, after)) {
        return finish(attempt, fail_full(heap, attempt->request->size));
    }
    return wait_for_transits(attempt, after != before);
}

rmh_status_t supply(rmh_heap_t *heap, const struct request *request, unsigned flags,
                    struct batch *batch, struct transit *transit)
{
    struct attempt attempt = {
        .heap = heap,
        .request = request,
        .pool_bytes = request_pool_bytes(request),
        .may_wait = !(flags & RMH_NO_WAIT),
        .batch = batch,
        .transit = transit,
    };
    if (attempt.pool_bytes > heap->settings.max_pool_bytes) {
        return fail_too_big(heap, request->size, request->alignment);
    }
    struct failure earlier = error_get();
    for (;;) {
        transit_close(transit);
        if (loans_collect(&heap->loans, heap) != 0 && take(&attempt)) {
            attempt.status = RMH_OK;
            break;
        }
        transit_close(transit);
        bool room = cap_outlook(heap, attempt.pool_bytes) == OUTLOOK_ROOM;
        if ((room ? grow(&attempt) : scrape(&attempt)) == DONE) {
            break;
        }
        if (take(&attempt)) {
            attempt.status = RMH_OK;
            break;
        }
    }
    if (attempt.status == RMH_OK) {
        error_set(earlier);
    }
    return attempt.status;
}
