#include "alloc/core/miss.h"

#include "alloc/core/notice.h"
#include "alloc/core/refusal.h"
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

struct attempt {
    struct slow *slow;
    struct need *need;
    bool may_wait;
    bool has_permit;
    bool served;
    bool recycled;         /* every empty pool, which is tried once */
    rmh_status_t provider; /* what it last said to this call */
    struct backoff growth_wait;
    struct backoff in_flight_wait;
    unsigned rounds;
};

/* Room for blocks of this size, unaligned, is room for the blocks as they were asked for. */
static size_t backlog_size(const struct request *request)
{
    return request->alignment > PAGE_BYTES ? request_pool_bytes(request)
                                           : round_up(request->size, request->alignment);
}

void miss_leave_answer(rmh_heap_t *heap, const struct need *need, rmh_status_t status)
{
    size_t size = backlog_size(&need->request);
    uint64_t answer =
        status == RMH_OK ? 0 : size * need->count * STATUS_COUNT + status % STATUS_COUNT;
    atom_store(&heap->backlog.entries[last_bit(size)].answer, answer, SEQ_CST);
}

/* A need that would be told to try again hears instead, once, if rmh_maintain has tried in vain. */
static rmh_status_t hear_answer(rmh_heap_t *heap, const struct need *need)
{
    size_t size = backlog_size(&need->request);
    atom_u64 *word = &heap->backlog.entries[last_bit(size)].answer;
    uint64_t answer = atom_load(word, SEQ_CST);
    if (answer / STATUS_COUNT != size * need->count || !atom_cas(word, &answer, 0)) {
        return RMH_ERR_AGAIN;
    }
    rmh_status_t status = (rmh_status_t)(answer % STATUS_COUNT);
    return fail(status,
                "cannot allocate {size}: rmh_maintain could not make room for it ({text}); free "
                "blocks, or raise the caps or the provider's limit",
                size * need->count, rmh_status_string(status));
}

void miss_backlog(rmh_heap_t *heap, const struct need *need)
{
    size_t size = backlog_size(&need->request);
    unsigned doubling = last_bit(size);
    if (need->count == 1 && need->refused) {
        atom_store(&heap->backlog.entries[doubling].doubtful, size, SEQ_CST);
    } else if (need->count == 1) {
        atom_raise(&heap->backlog.entries[doubling].largest, size);
    } else {
        atom_store(&heap->backlog.entries[doubling].batch_size, size, SEQ_CST);
        atom_store(&heap->backlog.entries[doubling].batch_count, need->count, SEQ_CST);
    }
    if (!(atom_load(&heap->backlog.doublings, SEQ_CST) & bit(doubling))) {
        atom_or(&heap->backlog.doublings, bit(doubling));
    }
}

static void drain(const struct attempt *attempt)
{
    struct slow *slow = attempt->slow;
    cache_set_drain(&slow->heap->caches, slow->cache, attempt->may_wait ? BUSY_TIMEOUT : 0,
                    &slow->op);
}

static bool wait_for_growth(struct attempt *attempt)
{
    if (!attempt->may_wait || !backoff_pause(&attempt->growth_wait, GROWTH_TIMEOUT)) {
        return false;
    }
    op_count(&attempt->slow->op, COUNT_GROWTH_WAIT);
    attempt->need->drained = false;
    return true;
}

/* A round is used up only if memory moved. While it stands still, the clock is the limit. */
static bool wait_for_memory(struct attempt *attempt)
{
    bool again =
        attempt->need->moved
            ? ++attempt->rounds < (attempt->may_wait ? ROUNDS_MAX : ROUNDS_WITHOUT_WAITING)
            : attempt->may_wait && backoff_pause(&attempt->in_flight_wait, IN_FLIGHT_TIMEOUT);
    if (again) {
        op_count(&attempt->slow->op, COUNT_IN_FLIGHT_WAIT);
        attempt->need->drained = false;
    }
    return again;
}

/* Adds pools for the missing blocks, until the caps or the provider stop it. */
static void add_pools(struct attempt *attempt)
{
    struct pools *pools = &attempt->slow->heap->pools;
    struct op *op = &attempt->slow->op;
    struct need *need = attempt->need;
    size_t block = request_block_bytes(&need->request);
    size_t least = need_bytes(need, 1);
    for (size_t missing = need->missing; missing != 0;) {
        size_t wanted =
            need->batch && growth_refusal(pools).bytes == 0
                ? policy_increment_on_demand(pools, block)
                : max_size(round_up(missing * block, CHUNK_BYTES), policy_increment(pools, block));
        struct pool *pool;
        attempt->provider = growth_register(pools, min_size(least, pools->settings->max_pool_bytes),
                                            wanted, &pool, op);
        need->refused = attempt->provider != RMH_OK;
        if (!pool) {
            return;
        }
        missing -= min_size(
            missing, max_size(request_blocks_in(&need->request, run_length(pool->pages)), 1));
        /* Our block comes out first, so that others cannot use up the pool that we paid for. */
        growth_publish(pools, pool, need->batch ? &need->request : NULL, need->batch, op);
    }
    attempt->served = true;
}

/* Takes a permit and asks for a new verdict: the last holder may have added what is needed. */
static bool grow(struct attempt *attempt)
{
    struct pools *pools = &attempt->slow->heap->pools;
    if (attempt->has_permit) {
        add_pools(attempt);
        attempt->has_permit = false;
        growth_return_permit(pools);
        return true;
    }
    attempt->has_permit = growth_take_permit(pools, &attempt->growth_wait, &attempt->slow->op);
    if (attempt->has_permit && growth_refusal(pools).bytes == 0 && policy_drain_first(pools)) {
        drain(attempt);
    }
    return attempt->has_permit || wait_for_growth(attempt);
}

/*
 * The provider does not say how much it needs back, and a batch's pools may come out shorter than
 * planned. So those give up every empty pool, and only once: after that the empty ones are their
 * own.
 */
static bool recycle(struct attempt *attempt, enum verdict *verdict)
{
    struct need *need = attempt->need;
    bool all = need->refused || need->count > 1;
    if (all && attempt->recycled) {
        *verdict = need->refused ? VERDICT_PROVIDER_LIMIT : VERDICT_FULL;
        return false;
    }
    trim_to_fit(&attempt->slow->heap->pools, all ? SIZE_MAX : need_bytes(need, 1),
                &attempt->slow->op);
    if (need->count > 1 && cap_lingering(&attempt->slow->heap->pools).pools != 0) {
        /* Pools added now would be advertised, and linger in their turn if it must recycle again.
         */
        *verdict = VERDICT_PEER_PENDING;
        return false;
    }
    attempt->recycled |= all;
    need->refused = false;
    return true;
}

/* Returns whether to ask again. Otherwise `*verdict` is the reason to give. */
static bool act(struct attempt *attempt, enum verdict *verdict)
{
    rmh_heap_t *heap = attempt->slow->heap;
    struct need *need = attempt->need;
    if (need->optional && *verdict != VERDICT_CAN_GROW) {
        *verdict = need->refused ? VERDICT_PROVIDER_LIMIT : *verdict;
        return false;
    }
    switch (*verdict) {
    case VERDICT_NEEDS_DRAIN:
        cache_set_note_shortage(&heap->caches);
        drain(attempt);
        need->drained = true;
        return true;
    case VERDICT_CAN_GROW:
        if (need->may_grow) {
            *verdict = VERDICT_POOL_PENDING;
            return grow(attempt);
        }
        return false;
    case VERDICT_CAN_RECYCLE:
        return need->may_grow && !need->keeps_pools && recycle(attempt, verdict);
    case VERDICT_POOL_PENDING:
        return wait_for_growth(attempt);
    case VERDICT_MEMORY_MOVING:
        return wait_for_memory(attempt);
    default:
        return false;
    }
}

/* For a need that may not grow the heap. A batch's blocks leave it to the batch. */
static bool belongs_in_backlog(const struct attempt *attempt, enum verdict verdict)
{
    const struct need *need = attempt->need;
    if (attempt->served) {
        const struct map *map = &attempt->slow->heap->store.map;
        return need->headroom && need->batch &&
               map_pool_of_held(map, need->batch->base)->kind == POOL_HEADROOM;
    }
    return attempt->slow->nesting->batches == 0 && verdict != VERDICT_FULL &&
           verdict != VERDICT_NEVER;
}

rmh_status_t miss_serve(struct slow *slow, const char *verb, struct need *need, bool may_wait)
{
    rmh_heap_t *heap = slow->heap;
    struct attempt attempt = {.slow = slow, .need = need, .may_wait = may_wait};
    if (!need->may_grow && heap->settings.flags & RMH_MAINTAINED) {
        need->refused = verdict_provider_has_refused(heap, need);
    }
    enum verdict verdict;
    do {
        slow_collect(slow, NULL);
        in_flight_end(&slow->op);
        verdict = verdict_on(heap, need, &slow->op);
        in_flight_end(&slow->op);
        if (attempt.has_permit && verdict != VERDICT_CAN_GROW) {
            attempt.has_permit = false;
            growth_return_permit(&heap->pools);
        }
        attempt.served = verdict == VERDICT_FITS;
    } while (act(&attempt, &verdict) && !attempt.served);

    if (!need->may_grow && belongs_in_backlog(&attempt, verdict)) {
        miss_backlog(heap, need);
    }
    if (attempt.served) {
        return RMH_OK;
    }
    if (verdict != VERDICT_NEVER && (may_wait || !need->may_grow)) {
        cache_set_note_shortage(&heap->caches);
        notice_note_refusal(heap, verdict_is_growth(verdict));
    }
    if (verdict == VERDICT_PROVIDER_LIMIT && attempt.provider != RMH_OK) {
        return attempt.provider; /* Its own sentence is the better one. */
    }
    rmh_status_t status = refuse(heap, verb, need, verdict);
    bool may_hear = heap->settings.flags & RMH_MAINTAINED || need->count > 1;
    return status == RMH_ERR_AGAIN && !need->may_grow && may_hear ? hear_answer(heap, need)
                                                                  : status;
}
