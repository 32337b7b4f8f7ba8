/*
 * Maintenance: growing for the backlog and ahead of demand, and trimming after idleness.
 *
 * The cached paths leave no trace, so a watch for idleness begins by draining the caches. After
 * that any alloc is a slow call, and an unchanged store proves that there was none.
 */
#include "alloc/core/backlog.h"
#include "alloc/core/miss.h"
#include "alloc/core/notice.h"
#include "alloc/pools/growth.h"
#include "alloc/pools/trim.h"
#include "alloc/store/survey.h"

#define RETRY_DELAY (100 * MILLISECOND)

/* Never 0. Changes whenever a cache opens, a slab hands out a block, or a hole changes. */
static uint64_t activity(rmh_heap_t *heap)
{
    return 1 + in_flight_read(&heap->caches.in_flight, 1) +
           holes_total(&heap->store.ordinary.holes).changes +
           holes_total(&heap->store.headroom.holes).changes +
           holes_total(&heap->store.parked).changes;
}

/* One call of rmh_maintain. */
struct round {
    struct slow slow;
    rmh_status_t status; /* the provider's last refusal; reaching a cap is no error */
    bool served;         /* a need was served: its pools stay empty until its caller returns */
    bool pending;        /* a need must wait: pools added for others could take its room */
};

static bool is_from_provider(struct outcome outcome)
{
    return outcome.refused && outcome.status != RMH_OK && outcome.status != RMH_ERR_AGAIN &&
           outcome.status != RMH_ERR_FULL;
}

/* Only a provider's refusal becomes the round's status and the last error. */
static struct outcome serve(struct round *round, const struct need *need)
{
    expects(need_may(need, MAY_GROW) && need->terms.deadline == NO_WAITING);
    struct failure failure = error_get();
    struct outcome outcome = miss_serve(&round->slow, "make room for", need, NULL);
    if (is_from_provider(outcome)) {
        round->status = outcome.status;
    } else {
        error_set(failure);
    }
    return outcome;
}

/* Grows the heap for another call's need. It never recycles pools that this round has made. */
static struct outcome make_room(struct round *round, struct need need)
{
    struct maintenance *state = &round->slow.heap->maintenance;
    expects(atom_load(&state->busy, RELAXED));
    if (need.request.size <= settings_spare_bytes(&round->slow.heap->settings)) {
        state->spare_unit = max_size(state->spare_unit, need.request.size);
    }
    state->watching = false;
    need.terms.may |= MAY_DRAIN | MAY_GROW;
    need.terms = terms_without(need.terms, round->served ? MAY_RECYCLE : 0);
    struct outcome outcome = serve(round, &need);
    round->served |= outcome.status == RMH_OK;
    round->pending |= outcome.status == RMH_ERR_AGAIN;
    return outcome;
}

static void serve_from_backlog(void *context, struct need need)
{
    struct round *round = context;
    rmh_heap_t *heap = round->slow.heap;
    need = need_unrounded_if_never(heap, need);
    if (verdict_is_never(heap, &need)) {
        return;
    }
    struct outcome outcome = make_room(round, need);
    if (!need_may(&need, MAY_RECYCLE)) {
        return; /* A vector's next call works out anew what it lacks. */
    }
    bool is_final = is_from_provider(outcome) || (need.count > 1 && outcome.status == RMH_ERR_FULL);
    backlog_set_status(heap, &need, is_final ? outcome.status : RMH_OK);
    /* Do not requeue while retired pools await peers: each round would recycle more. */
    if (outcome.status == RMH_ERR_AGAIN && cap_lingering(&heap->pools).pools == 0) {
        backlog_leave(heap, &need, outcome.refused);
    }
}

/* A caller that waits for a notice does not ask again, so its request is served as if backlogged.
 */
static void serve_waiting(struct round *round, enum waiter_kind waiter)
{
    rmh_heap_t *heap = round->slow.heap;
    struct need need = {.count = 1};
    if (round->pending || !notice_is_asked(heap, waiter, &need.request) ||
        (cap_outlook(&heap->pools, request_pool_bytes(&need.request)) != OUTLOOK_ROOM &&
         !(heap->settings.flags & RMH_RECYCLE_POOLS))) {
        return;
    }
    /* Recycle only under RMH_MAINTAINED and not after a provider's refusal: recycling in vain in
     * every round would release the pools that were made for other needs. */
    if (heap->settings.flags & RMH_MAINTAINED && growth_refusal(&heap->pools).bytes == 0) {
        need.terms.may = MAY_RECYCLE;
    }
    if (make_room(round, need).status == RMH_ERR_AGAIN &&
        heap->settings.flags & RMH_RECYCLE_POOLS) {
        notice_count_growth(heap);
    }
}

/* spare_bytes, counted in blocks as large as recent needs, since shorter holes would not serve
 * them. */
static struct need spare_need(const rmh_heap_t *heap)
{
    size_t unit = round_up(max_size(heap->maintenance.spare_unit, 1), PAGE_BYTES);
    return need_for(heap, unit, 0, divide_up(settings_spare_bytes(&heap->settings), unit),
                    (struct terms){MAY_GROW, NO_WAITING});
}

static void keep_spare(struct round *round)
{
    rmh_heap_t *heap = round->slow.heap;
    struct maintenance *state = &heap->maintenance;
    /* After a recycling, leave the room under the cap to the call that recycled, for a while. */
    uint64_t retirements = atom_load(&heap->pools.retirements, SEQ_CST);
    if (heap->settings.flags & RMH_RECYCLE_POOLS && retirements != state->retirements) {
        state->retirements = retirements;
        state->retry_time = sync_now() + RETRY_DELAY;
    }
    struct need need = spare_need(heap);
    size_t block = request_block_bytes(&need.request);
    if (need.count == 0 || round->pending || cap_outlook(&heap->pools, block) != OUTLOOK_ROOM) {
        return;
    }
    uint64_t now_at = activity(heap);
    if (now_at == state->spare_at || sync_now() < state->retry_time) {
        return;
    }
    /* Near the cap, ask only for as many blocks as the cap still allows. */
    size_t have =
        survey_spare_blocks(&heap->store.ordinary, &need.request, need.count, &state->spare_survey);
    if (have == need.count) {
        state->spare_at = now_at;
        return;
    }
    need.count = min_size(need.count, have + cap_bytes_left(&heap->pools, 0) / block);
    struct outcome outcome = serve(round, &need);
    state->spare_at = outcome.status == RMH_OK ? now_at : 0;
    state->retry_time = outcome.refused ? sync_now() + RETRY_DELAY : 0;
}

/* What an idle trim must leave, so that keep_spare() does not register pools again. */
static size_t bytes_to_keep(rmh_heap_t *heap, size_t floor)
{
    size_t registered = atom_load(&heap->pools.registered_bytes, SEQ_CST);
    size_t unused = survey_hole_bytes(&heap->store.ordinary) +
                    holes_total(&heap->store.parked).pages * PAGE_BYTES;
    heap->maintenance.spare_unit = 0;
    return max_size(floor, registered - min_size(registered, unused) +
                               settings_spare_bytes(&heap->settings));
}

static void trim_if_idle(struct slow *slow)
{
    rmh_heap_t *heap = slow->heap;
    struct maintenance *state = &heap->maintenance;
    const struct settings *settings = &heap->settings;
    size_t floor = settings->headroom_bytes +
                   max_size(settings->initial_bytes, settings_spare_bytes(settings));
    if (settings->idle_ms == 0 || atom_load(&heap->pools.registered_bytes, SEQ_CST) <= floor) {
        state->watching = false;
        return;
    }
    uint64_t now = sync_now();
    if (state->watching && (now - state->watch_time) / MILLISECOND < settings->idle_ms) {
        return;
    }
    if (state->watching && activity(heap) == state->watch_activity &&
        trim_pools(&heap->pools, bytes_to_keep(heap, floor), &slow->op).made_room) {
        notice_count_growth(heap);
    }
    cache_set_drain(&heap->caches, slow->cache, 0, &slow->op);
    state->watch_activity = activity(heap);
    state->watch_time = now;
    state->watching = !cache_set_may_hold_blocks(&heap->caches);
}

rmh_status_t rmh_maintain(rmh_heap_t *heap)
{
    if (!heap) {
        return fail_null("rmh_maintain", "heap");
    }
    struct round round = {.status = RMH_OK};
    slow_begin_long(&round.slow, heap);
    if (!atom_swap(&heap->maintenance.busy, 1)) {
        if (atom_load(&heap->pools.may_drain, SEQ_CST) &&
            trim_draining(&heap->pools, &round.slow.op).made_room) {
            notice_count_growth(heap);
        }
        backlog_take_each(heap, serve_from_backlog, &round);
        /* A call that waits grows the heap itself, unless it may not. */
        enum waiter_kind first = heap->settings.flags & RMH_MAINTAINED ? 0 : WAITER_EVENT;
        for (enum waiter_kind waiter = first; waiter < WAITER_KINDS; waiter++) {
            serve_waiting(&round, waiter);
        }
        keep_spare(&round);
        trim_if_idle(&round.slow);
        /* Release: pairs with the swap above. */
        atom_store(&heap->maintenance.busy, 0, RELEASE);
    }
    return slow_end(&round.slow, round.status);
}
