/*
 * Maintenance: growing for the backlog and ahead of demand, and trimming after idleness.
 *
 * The cached paths leave no trace, so a watch for idleness begins by draining the caches. After
 * that any alloc is a slow call, and an unchanged store proves that there was none.
 */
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
           holes_total(&heap->store.headroom.holes).changes;
}

/* One call of rmh_maintain. */
struct round {
    struct slow slow;
    rmh_status_t status; /* the provider's last refusal; reaching a cap is no error */
    bool served;         /* some need, whose pools are empty until its caller comes back */
    bool pending;        /* some need, and whatever is added meanwhile could stand in its way */
};

static bool is_from_provider(const struct need *need, rmh_status_t status)
{
    return need->refused && status != RMH_OK && status != RMH_ERR_AGAIN && status != RMH_ERR_FULL;
}

static rmh_status_t serve(struct round *round, struct need *need)
{
    struct failure failure = error_get();
    rmh_status_t status = miss_serve(&round->slow, "make room for", need, false);
    if (is_from_provider(need, status)) {
        round->status = status;
    } else {
        error_set(failure);
    }
    return status;
}

static rmh_status_t make_room(struct round *round, struct need *need)
{
    struct maintenance *state = &round->slow.heap->maintenance;
    if (need->request.size <= round->slow.heap->settings.spare_bytes) {
        state->spare_unit = max_size(state->spare_unit, need->request.size);
    }
    state->watching = false;
    need->may_grow = true;
    need->keeps_pools |= round->served;
    rmh_status_t status = serve(round, need);
    round->served |= status == RMH_OK;
    round->pending |= status == RMH_ERR_AGAIN;
    return status;
}

static void serve_refused(struct round *round, size_t size, size_t count)
{
    if (size == 0 || count == 0) {
        return;
    }
    rmh_heap_t *heap = round->slow.heap;
    struct need need = need_for(heap, size, 0, count);
    if (verdict_is_never_unrounded(heap, &need)) {
        return;
    }
    rmh_status_t status = make_room(round, &need);
    bool is_final = is_from_provider(&need, status) || (count > 1 && status == RMH_ERR_FULL);
    miss_leave_answer(heap, &need, is_final ? status : RMH_OK);
    /* One that waits for peers must ask again itself, or it could go on recycling for ever. */
    if (status == RMH_ERR_AGAIN && cap_lingering(&heap->pools).pools == 0) {
        miss_backlog(heap, &need);
    }
}

static uint64_t take(atom_u64 *word)
{
    return atom_load(word, SEQ_CST) != 0 ? atom_swap(word, 0) : 0;
}

/* The largest first, since room for those is often room for the rest. Each gets its turn. */
static void serve_backlog(struct round *round)
{
    struct backlog *backlog = &round->slow.heap->backlog;
    for (uint64_t left = take(&backlog->doublings); left; left &= ~bit(last_bit(left))) {
        size_t count = take(&backlog->entries[last_bit(left)].batch_count);
        serve_refused(round, atom_load(&backlog->entries[last_bit(left)].batch_size, SEQ_CST),
                      count);
        serve_refused(round, take(&backlog->entries[last_bit(left)].largest), 1);
        serve_refused(round, take(&backlog->entries[last_bit(left)].doubtful), 1);
    }
}

/* Whoever waits for a notice cannot ask again, so that request counts as refused. */
static void serve_parked(struct round *round, enum asker asker)
{
    rmh_heap_t *heap = round->slow.heap;
    struct need need = {.count = 1};
    if (round->pending || !notice_is_asked(heap, asker, &need.request) ||
        (cap_outlook(&heap->pools, request_pool_bytes(&need.request)) != OUTLOOK_ROOM &&
         !(heap->settings.flags & RMH_RECYCLE_POOLS))) {
        return;
    }
    /* Recycling for it in vain, round after round, would take the pools that were made for others.
     */
    need.keeps_pools =
        !(heap->settings.flags & RMH_MAINTAINED) || growth_refusal(&heap->pools).bytes != 0;
    if (make_room(round, &need) == RMH_ERR_AGAIN && heap->settings.flags & RMH_RECYCLE_POOLS) {
        notice_count_growth(heap);
    }
}

/* Only what the requests being made can use counts as spare. */
static struct need spare_need(const rmh_heap_t *heap)
{
    size_t unit = round_up(max_size(heap->maintenance.spare_unit, 1), PAGE_BYTES);
    struct need need = need_for(heap, unit, 0, divide_up(heap->settings.spare_bytes, unit));
    need.may_grow = true;
    return need;
}

static void keep_spare(struct round *round)
{
    rmh_heap_t *heap = round->slow.heap;
    struct maintenance *state = &heap->maintenance;
    /* Room that peers make under the cap is first for whoever recycled those pools. */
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
    /* Near the cap it takes what is left. */
    size_t have =
        survey_spare_blocks(&heap->store.ordinary, &need.request, need.count, &state->spare_survey);
    if (have == need.count) {
        state->spare_at = now_at;
        return;
    }
    need.count = min_size(need.count, have + cap_bytes_left(&heap->pools, 0) / block);
    need.optional = true;
    rmh_status_t status = serve(round, &need);
    state->spare_at = status == RMH_OK ? now_at : 0;
    state->retry_time = need.refused ? sync_now() + RETRY_DELAY : 0;
}

/* Never takes what keep_spare() would have to register again. */
static size_t bytes_to_keep(rmh_heap_t *heap, size_t floor)
{
    size_t registered = atom_load(&heap->pools.registered_bytes, SEQ_CST);
    size_t unused = survey_hole_bytes(&heap->store.ordinary);
    heap->maintenance.spare_unit = 0;
    return max_size(floor, registered - min_size(registered, unused) + heap->settings.spare_bytes);
}

static void trim_if_idle(struct slow *slow)
{
    rmh_heap_t *heap = slow->heap;
    struct maintenance *state = &heap->maintenance;
    const struct settings *settings = &heap->settings;
    size_t floor =
        settings->headroom_bytes + max_size(settings->initial_bytes, settings->spare_bytes);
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
        serve_backlog(&round);
        /* A call that waits grows the heap itself, unless it may not. */
        enum asker first = heap->settings.flags & RMH_MAINTAINED ? 0 : ASKER_EVENT;
        for (enum asker asker = first; asker < ASKERS; asker++) {
            serve_parked(&round, asker);
        }
        keep_spare(&round);
        trim_if_idle(&round.slow);
        /* Release: pairs with the swap above. */
        atom_store(&heap->maintenance.busy, 0, RELEASE);
    }
    return slow_end(&round.slow, round.status);
}
