#include "alloc/heap/maintain.h"

#include "alloc/base/error.h"
#include "alloc/heap/cap.h"
#include "alloc/heap/growth.h"
#include "alloc/heap/hoard.h"
#include "alloc/heap/room.h"
#include "alloc/heap/step.h"
#include "alloc/heap/supply.h"
#include "alloc/heap/trim.h"

#define RETRY_DELAY (100 * MILLISECOND)

/* One call of rmh_maintain. */
struct round {
    rmh_heap_t *heap;
    struct call call;
    bool grew;
    bool drained;
    bool made_room;
};

static size_t registered_bytes(const rmh_heap_t *heap)
{
    return atom_load(&heap->growth.registered_bytes, SEQ_CST);
}

/* Never 0. Changes whenever a slow path moves memory. */
static uint64_t activity(const rmh_heap_t *heap)
{
    static const enum event MOVES[] = {EVENT_REFILL, EVENT_UNCACHED_ALLOC, EVENT_UNCACHED_FREE};
    uint64_t sum = cache_set_in_flight(&heap->caches) + 1;
    for (size_t i = 0; i < sizeof MOVES / sizeof *MOVES; i++) {
        sum += cache_set_events(&heap->caches, MOVES[i]);
    }
    return sum;
}

/* Adds a pool, unless the caps have no room or another thread is doing so. */
static rmh_status_t grow(struct round *round, size_t least, size_t wanted, size_t *added)
{
    rmh_heap_t *heap = round->heap;
    *added = 0;
    if (!growth_take_ticket(heap, &(struct backoff){0}, &round->call)) {
        return RMH_OK;
    }
    wanted = max_size(wanted, step_size(heap, least));
    rmh_status_t status = growth_add(heap, least, wanted, added, &round->call);
    growth_return_ticket(heap);
    round->grew |= *added != 0;
    return status;
}

static rmh_status_t serve_refused(struct round *round)
{
    rmh_heap_t *heap = round->heap;
    if (atom_load(&heap->maintenance.refused_bytes, RELAXED) == 0) {
        return RMH_OK;
    }
    size_t bytes = atom_swap(&heap->maintenance.refused_bytes, 0);
    heap->maintenance.watching = false;
    struct request run = request_for(&heap->store, bytes, 0);
    run.size_class = CLASS_NONE;
    if (supply_fits(heap, &run)) {
        return RMH_OK;
    }
    if (heap->settings.flags & RMH_RECYCLE_POOLS && trim_could_fit(heap, bytes)) {
        trim_to_fit(heap, bytes, &round->call);
    }
    size_t added;
    rmh_status_t status = grow(round, bytes, bytes, &added);
    if (status == RMH_OK && added == 0 && cap_outlook(heap, bytes) != OUTLOOK_CAPPED) {
        atom_raise(&heap->maintenance.refused_bytes, bytes);
    }
    return status;
}

static rmh_status_t stock_spare(struct round *round)
{
    rmh_heap_t *heap = round->heap;
    struct maintenance *state = &heap->maintenance;
    size_t spare = heap->settings.spare_bytes;
    if (spare == 0 || cap_outlook(heap, PAGE_BYTES) != OUTLOOK_ROOM) {
        return RMH_OK;
    }
    uint64_t now_at = activity(heap);
    if (now_at == state->stocked_at || sync_now() < state->retry_time) {
        return RMH_OK;
    }
    size_t have = store_free_bytes(&heap->store, spare);
    if (have < spare && caches_are_hoarding(heap)) {
        cache_set_drain(&heap->caches, thread_find_cache(&heap->caches), 0, &round->call);
        round->drained = true;
        have = store_free_bytes(&heap->store, spare);
    }
    for (size_t added; have < spare; have += added) {
        rmh_status_t status = grow(round, PAGE_BYTES, round_up(spare - have, CHUNK_BYTES), &added);
        if (added == 0) {
            state->retry_time = status == RMH_OK ? 0 : sync_now() + RETRY_DELAY;
            return status;
        }
    }
    state->stocked_at = now_at;
    return RMH_OK;
}

/* Never takes what stock_spare() would have to register again. */
static size_t bytes_to_keep(rmh_heap_t *heap, size_t floor)
{
    size_t registered = registered_bytes(heap);
    size_t used = registered - min_size(registered, store_free_bytes(&heap->store, SIZE_MAX));
    return max_size(floor, used + heap->settings.spare_bytes);
}

static void trim_if_idle(struct round *round)
{
    rmh_heap_t *heap = round->heap;
    struct maintenance *state = &heap->maintenance;
    const struct settings *settings = &heap->settings;
    size_t floor =
        settings->headroom_bytes + max_size(settings->initial_bytes, settings->spare_bytes);
    if (settings->idle_ms == 0 || registered_bytes(heap) <= floor) {
        state->watching = false;
        return;
    }
    uint64_t now = sync_now();
    if (state->watching && (now - state->watch_time) / MILLISECOND < settings->idle_ms) {
        return;
    }
    if (state->watching && activity(heap) == state->watch_activity) {
        round->made_room = trim_pools(heap, bytes_to_keep(heap, floor), &round->call).made_room;
    }
    cache_set_drain(&heap->caches, thread_find_cache(&heap->caches), 0, &round->call);
    round->drained = true;
    state->watch_activity = activity(heap);
    state->watch_time = now;
    state->watching = !in_flight_any(cache_set_in_flight(&heap->caches));
}

rmh_status_t rmh_maintain(rmh_heap_t *heap)
{
    if (!heap) {
        return fail_null("rmh_maintain", "heap");
    }
    loans_collect(&heap->loans, heap);
    if (atom_swap(&heap->maintenance.busy, 1)) {
        return RMH_OK;
    }
    struct failure earlier = error_get();
    struct cache *cache = thread_find_cache(&heap->caches);
    struct round round = {.heap = heap, .call = cache_set_call(&heap->caches, cache)};
    rmh_status_t status = serve_refused(&round);
    if (status == RMH_OK) {
        status = stock_spare(&round);
    }
    struct failure outcome = status == RMH_OK ? earlier : error_get();
    trim_if_idle(&round);
    /* Release: pairs with the swap above. */
    atom_store(&heap->maintenance.busy, 0, RELEASE);

    if (round.made_room) {
        room_announce(heap);
    } else if (round.grew || round.drained) {
        room_poll(heap, cache);
    }
    error_set(outcome);
    return status;
}
