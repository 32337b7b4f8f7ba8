#include "alloc/core/miss.h"

#include "alloc/core/backlog.h"
#include "alloc/core/notice.h"
#include "alloc/memory/crew.h"
#include "alloc/pools/growth.h"
#include "alloc/pools/policy.h"
#include "alloc/pools/trim.h"

/* How long to wait for a thread that has stopped with memory in flight, or inside its cache. */
#define IN_FLIGHT_TIMEOUT (200 * MILLISECOND)
#define BUSY_TIMEOUT MILLISECOND

/* How often to look again while other threads keep moving memory. */
enum {
    ROUNDS_MAX = 16,
    ROUNDS_WITHOUT_WAITING = 2
};

static void drain(struct slow *slow, const struct need *need)
{
    uint64_t timeout = need->terms.deadline == NO_WAITING ? 0 : BUSY_TIMEOUT;
    cache_set_drain(&slow->heap->caches, slow->cache, timeout, &slow->op);
}

/* The caller's own in-flight section must be closed, or the heap could never be proved full. */
static struct finding ask_once(struct slow *slow, const struct need *need, unsigned known,
                               struct batch *batch)
{
    in_flight_end(&slow->op);
    struct finding finding = verdict_on(slow->heap, need, known, batch, &slow->op);
    in_flight_end(&slow->op);
    return finding;
}

struct finding miss_ask(struct slow *slow, const struct need *need, bool refused,
                        struct batch *batch)
{
    expects(slow->is_long && !slow->op.in_cache);
    unsigned known = refused ? PROVIDER_REFUSED : 0;
    struct finding finding = ask_once(slow, need, known, batch);
    if (finding.verdict == VERDICT_NEEDS_DRAIN && need_may(need, MAY_DRAIN)) {
        cache_set_note_shortage(&slow->heap->caches);
        drain(slow, need);
    } else if (finding.verdict == VERDICT_FITS || !need_may(need, MAY_FLUSH)) {
        return finding;
    } else if (slow->cache) {
        cache_flush(slow->cache);
    }
    return ask_once(slow, need, known | CACHES_DRAINED, batch);
}

/* One call of miss_serve(): its arguments, and what it has done so far. */
struct attempt {
    struct slow *slow;
    const struct need *need;
    struct batch *batch;

    bool has_permit;
    bool recycled_all;
    bool refused;          /* by the provider, and no pool has been recycled since */
    rmh_status_t provider; /* what it last said to this call */
    struct backoff growth_wait;
    struct backoff in_flight_wait;
    unsigned rounds;
};

/* Each step below returns the verdict that ends the attempt, or this one to have it ask again. */
#define ASK_AGAIN VERDICT_COUNT

/* Pauses once for another thread, unless the deadline has come or this wait has lasted `limit`. */
static bool pause_for_others(const struct attempt *attempt, struct backoff *wait, uint64_t limit)
{
    uint64_t deadline = attempt->need->terms.deadline;
    bool has_time =
        deadline == NO_DEADLINE || (deadline != NO_WAITING && sync_now() < deadline &&
                                    !atom_load(&attempt->slow->heap->waits_stopped, SEQ_CST));
    return has_time && backoff_pause(wait, limit);
}

static enum verdict wait_for_growth(struct attempt *attempt)
{
    expects(!attempt->has_permit);
    if (!pause_for_others(attempt, &attempt->growth_wait, GROWTH_TIMEOUT)) {
        return VERDICT_POOL_PENDING;
    }
    op_count(&attempt->slow->op, COUNT_GROWTH_WAIT);
    return ASK_AGAIN;
}

/* While memory moves, the number of rounds is the limit. While it stands still, the clock is. */
static enum verdict wait_for_memory(struct attempt *attempt, bool moved)
{
    bool may_wait = attempt->need->terms.deadline != NO_WAITING;
    bool again = moved ? ++attempt->rounds < (may_wait ? ROUNDS_MAX : ROUNDS_WITHOUT_WAITING)
                       : pause_for_others(attempt, &attempt->in_flight_wait, IN_FLIGHT_TIMEOUT);
    if (!again) {
        return VERDICT_MEMORY_MOVING;
    }
    op_count(&attempt->slow->op, COUNT_IN_FLIGHT_WAIT);
    return ASK_AGAIN;
}

/*
 * While the missing blocks fill a longest pool, add_pools() would ask for just that, so a crew can
 * add those pools at once. A lack of room is no failure here: add_pools() meets it again, and
 * halves.
 */
static rmh_status_t add_longest_pools(struct attempt *attempt, size_t *missing)
{
    struct pools *pools = &attempt->slow->heap->pools;
    const struct request *request = &attempt->need->request;
    if (attempt->batch || crew_size(pools->settings) == 1 || request->alignment > PAGE_BYTES ||
        growth_refusal(pools).bytes != 0 || policy_call_limit(pools) != SIZE_MAX) {
        return RMH_OK;
    }
    size_t length = settings_max_pool_bytes(pools->settings);
    size_t to_fill = divide_up(length, request_block_bytes(request));
    size_t each = max_size(request_blocks_in(request, length / PAGE_BYTES), 1);
    size_t count = *missing < to_fill ? 0 : 1 + (*missing - to_fill) / each;
    struct failure earlier = error_get();
    size_t added;
    rmh_status_t status =
        growth_add_alike(pools, count, length, POOL_ORDINARY, &added, &attempt->slow->op);
    *missing -= min_size(*missing, added * each);
    if (status == RMH_ERR_REGISTER || status == RMH_ERR_NO_MEMORY) {
        error_set(earlier);
        return RMH_OK;
    }
    return status;
}

/* Adds pools for the missing blocks, until the caps or the provider stop it. */
static enum verdict add_pools(struct attempt *attempt, size_t missing)
{
    expects(attempt->has_permit && missing != 0);
    struct pools *pools = &attempt->slow->heap->pools;
    struct op *op = &attempt->slow->op;
    const struct request *request = &attempt->need->request;
    size_t block = request_block_bytes(request);
    size_t least = min_size(need_bytes(attempt->need, 1), settings_max_pool_bytes(pools->settings));
    if (least < request_pool_bytes(request)) {
        return ASK_AGAIN; /* The cap has been lowered since the verdict. */
    }
    size_t slack = attempt->batch ? 0 : max_size(request->alignment, PAGE_BYTES) - PAGE_BYTES;
    attempt->provider = add_longest_pools(attempt, &missing);
    if (attempt->provider != RMH_OK) {
        attempt->refused = true;
        return ASK_AGAIN;
    }
    while (missing != 0) {
        size_t wanted = attempt->batch && growth_refusal(pools).bytes == 0
                            ? policy_increment_on_demand(pools, block)
                            : max_size(round_up(missing * block + slack, CHUNK_BYTES),
                                       policy_increment(pools, block));
        struct pool *pool;
        attempt->provider = growth_register(pools, least, wanted, &pool, op);
        attempt->refused = attempt->provider != RMH_OK;
        if (!pool) {
            return ASK_AGAIN;
        }
        missing -= min_size(missing, max_size(need_blocks_in_pool(attempt->need, pool), 1));
        /* The caller's block is taken first, so that other threads cannot use the pool up. */
        growth_publish(pools, pool, attempt->batch ? request : NULL, attempt->batch, op);
    }
    return VERDICT_FITS;
}

static void return_permit(struct attempt *attempt)
{
    if (attempt->has_permit) {
        attempt->has_permit = false;
        growth_return_permit(&attempt->slow->heap->pools);
    }
}

/* Growth takes two verdicts, one on each side of the permit: its last holder may have made room. */
static enum verdict grow(struct attempt *attempt, size_t missing)
{
    expects(need_may(attempt->need, MAY_GROW));
    struct pools *pools = &attempt->slow->heap->pools;
    if (attempt->has_permit) {
        enum verdict verdict = add_pools(attempt, missing);
        return_permit(attempt);
        return verdict;
    }
    attempt->has_permit = growth_take_permit(pools, &attempt->growth_wait, &attempt->slow->op);
    if (!attempt->has_permit) {
        return wait_for_growth(attempt);
    }
    if (growth_refusal(pools).bytes == 0 && policy_drain_first(pools)) {
        drain(attempt->slow, attempt->need);
    }
    return ASK_AGAIN;
}

/*
 * For one block under the caps, releases as few empty pools as will do. Otherwise it releases all:
 * the provider does not say how much it needs back, and a batch's pools may come out shorter than
 * planned. It does that only once, because afterwards the empty pools are this need's own.
 */
static enum verdict recycle(struct attempt *attempt)
{
    struct pools *pools = &attempt->slow->heap->pools;
    const struct need *need = attempt->need;
    expects(pools->settings->flags & RMH_RECYCLE_POOLS && !attempt->has_permit);
    bool all = attempt->refused || need->count > 1;
    if (all && attempt->recycled_all) {
        return attempt->refused ? VERDICT_PROVIDER_LIMIT : VERDICT_FULL;
    }
    trim_to_fit(pools, all ? SIZE_MAX : need_bytes(need, 1), &attempt->slow->op);
    if (need->count > 1 && cap_lingering(pools).pools != 0) {
        /* Pools added now would be advertised to peers, and linger too at the next recycling. */
        return VERDICT_PEER_PENDING;
    }
    attempt->recycled_all |= all;
    attempt->refused = false;
    return ASK_AGAIN;
}

static enum verdict act(struct attempt *attempt, struct finding finding)
{
    const struct need *need = attempt->need;
    if (finding.verdict == VERDICT_CAN_GROW && need_may(need, MAY_GROW)) {
        return grow(attempt, finding.missing);
    }
    return_permit(attempt);
    if (finding.verdict != VERDICT_FITS && !need_may(need, MAY_DRAIN)) {
        /* A need that is not worth a drain is not worth any other effort either. */
        return attempt->refused ? VERDICT_PROVIDER_LIMIT : finding.verdict;
    }
    switch (finding.verdict) {
    case VERDICT_CAN_RECYCLE:
        return need_may(need, MAY_GROW) && need_may(need, MAY_RECYCLE) ? recycle(attempt)
                                                                       : finding.verdict;
    case VERDICT_POOL_PENDING:
        return wait_for_growth(attempt);
    case VERDICT_MEMORY_MOVING:
        return wait_for_memory(attempt, finding.moved);
    default:
        return finding.verdict;
    }
}

/* A block from the headroom shows that the ordinary pools are short, so rmh_maintain is told. */
static rmh_status_t end_served(const struct attempt *attempt)
{
    rmh_heap_t *heap = attempt->slow->heap;
    const struct need *need = attempt->need;
    if (attempt->batch && need_may(need, MAY_USE_HEADROOM) && !need_may(need, MAY_GROW) &&
        map_pool_of_held(&heap->store.map, attempt->batch->base)->kind == POOL_HEADROOM) {
        backlog_leave(heap, need, attempt->refused);
    }
    return RMH_OK;
}

static rmh_status_t end_refused(const struct attempt *attempt, const char *verb,
                                enum verdict verdict)
{
    rmh_heap_t *heap = attempt->slow->heap;
    const struct need *need = attempt->need;
    bool is_left =
        need_may(need, MAY_BACKLOG) && verdict != VERDICT_FULL && verdict != VERDICT_NEVER;
    if (is_left) {
        backlog_leave(heap, need, attempt->refused);
    }
    /* Only rmh_maintain grows without waiting, and no caller is short of room when it fails. */
    bool is_maintenance = need_may(need, MAY_GROW) && need->terms.deadline == NO_WAITING;
    if (verdict != VERDICT_NEVER && !is_maintenance) {
        cache_set_note_shortage(&heap->caches);
        notice_note_refusal(heap, verdict_is_growth(verdict));
    }
    if (verdict == VERDICT_PROVIDER_LIMIT && attempt->provider != RMH_OK) {
        return attempt->provider; /* The provider's own sentence is already recorded. */
    }
    rmh_status_t status = refuse(heap, verb, need, verdict);
    /* If rmh_maintain has failed for this need, return its status once instead of "try again". */
    rmh_status_t last =
        status == RMH_ERR_AGAIN && is_left ? backlog_take_status(heap, need) : RMH_OK;
    if (last == RMH_OK) {
        return status;
    }
    return fail(last,
                "cannot allocate {size}: rmh_maintain could not make room for it ({text}); free "
                "blocks, or raise the caps or the provider's limit",
                need->request.size * need->count, rmh_status_string(last));
}

struct outcome miss_serve(struct slow *slow, const char *verb, const struct need *need,
                          struct batch *batch)
{
    expects(!need_may(need, MAY_GROW) || !need_may(need, MAY_BACKLOG));
    rmh_heap_t *heap = slow->heap;
    struct attempt attempt = {.slow = slow, .need = need, .batch = batch};
    attempt.refused = !need_may(need, MAY_GROW) && heap->settings.flags & RMH_MAINTAINED &&
                      verdict_provider_has_refused(heap, need);
    enum verdict verdict;
    do {
        slow_collect(slow, NULL);
        verdict = act(&attempt, miss_ask(slow, need, attempt.refused, batch));
    } while (verdict == ASK_AGAIN);
    expects(!attempt.has_permit);

    rmh_status_t status =
        verdict == VERDICT_FITS ? end_served(&attempt) : end_refused(&attempt, verb, verdict);
    return (struct outcome){status, attempt.refused};
}
