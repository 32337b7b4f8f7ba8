/*
 * Maintenance: growing for the backlog and ahead of demand, and trimming after idleness.
 *
 * The cached paths leave no trace, so a watch for idleness begins by draining the caches. After
 * that any alloc or free is a slow call, and unchanged counters prove that there was none.
 */
#include "alloc/core/miss.h"
#include "alloc/core/notice.h"
#include "alloc/pools/trim.h"

#define RETRY_DELAY (100 * MILLISECOND)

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

/* Reaching a cap is no error: whoever asks again is told. Only the provider's refusal is one. */
static rmh_status_t make_room(struct slow *slow, size_t size, size_t count, rmh_status_t so_far)
{
    if (size == 0 || count == 0) {
        return so_far;
    }
    rmh_heap_t *heap = slow->heap;
    struct need need = need_for(heap, size, 0, count);
    need.may_grow = true;
    if (size <= heap->settings.spare_bytes) {
        heap->maintenance.spare_unit = max_size(heap->maintenance.spare_unit, size);
    }
    heap->maintenance.watching = false;
    struct failure failure = error_get();
    rmh_status_t status = miss_serve(slow, "make room for", &need, false);
    if (status == RMH_ERR_AGAIN) {
        miss_backlog(heap, &need);
    }
    if (status == RMH_ERR_AGAIN || !need.refused) {
        error_set(failure);
        return so_far;
    }
    return status != RMH_OK ? status : so_far;
}

static uint64_t take(atom_u64 *word)
{
    return atom_load(word, SEQ_CST) != 0 ? atom_swap(word, 0) : 0;
}

/* The largest first, since room for those is often room for the rest. Each gets its turn. */
static rmh_status_t serve_backlog(struct slow *slow)
{
    struct backlog *backlog = &slow->heap->backlog;
    rmh_status_t status = RMH_OK;
    for (uint64_t left = take(&backlog->doublings); left; left &= ~bit(last_bit(left))) {
        size_t count = take(&backlog->entries[last_bit(left)].batch_count);
        size_t size = atom_load(&backlog->entries[last_bit(left)].batch_size, SEQ_CST);
        status = make_room(slow, size, count, status);
        status = make_room(slow, take(&backlog->entries[last_bit(left)].largest), 1, status);
    }
    return status;
}

/* Only what the requests being made can use counts as spare. */
static struct need spare_need(const rmh_heap_t *heap)
{
    size_t unit = round_up(max_size(heap->maintenance.spare_unit, 1), PAGE_BYTES);
    struct need need = need_for(heap, unit, 0, divide_up(heap->settings.spare_bytes, unit));
    need.may_grow = true;
    return need;
}

static rmh_status_t keep_spare(struct slow *slow)
{
    rmh_heap_t *heap = slow->heap;
    struct maintenance *state = &heap->maintenance;
    struct need need = spare_need(heap);
    size_t block = request_block_bytes(&need.request);
    if (need.count == 0 || cap_outlook(&heap->pools, block) != OUTLOOK_ROOM) {
        return RMH_OK;
    }
    uint64_t now_at = activity(heap);
    if (now_at == state->spare_at || sync_now() < state->retry_time) {
        return RMH_OK;
    }
    /* Near the cap it takes what is left. */
    size_t have = store_count_blocks(&heap->store.ordinary, &need.request, need.count, true);
    need.count = min_size(need.count, have + cap_bytes_left(&heap->pools, 0) / block);
    need.optional = true;
    rmh_status_t status = miss_serve(slow, "keep spare", &need, false);
    state->spare_at = status == RMH_OK ? now_at : 0;
    state->retry_time = need.refused ? sync_now() + RETRY_DELAY : 0;
    return need.refused ? status : RMH_OK;
}

/* Never takes what keep_spare() would have to register again. */
static size_t bytes_to_keep(rmh_heap_t *heap, size_t floor)
{
    size_t registered = atom_load(&heap->pools.registered_bytes, SEQ_CST);
    size_t unused = store_free_space(&heap->store.ordinary).hole_bytes;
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
        trim_pools(&heap->pools, bytes_to_keep(heap, floor), &slow->call).made_room) {
        notice_note_release(heap);
    }
    cache_set_drain(&heap->caches, slow->cache, 0, &slow->call);
    state->watch_activity = activity(heap);
    state->watch_time = now;
    state->watching = !in_flight_any(cache_set_in_flight(&heap->caches));
}

rmh_status_t rmh_maintain(rmh_heap_t *heap)
{
    if (!heap) {
        return fail_null("rmh_maintain", "heap");
    }
    struct slow slow;
    slow_begin_long(&slow, heap);
    if (atom_swap(&heap->maintenance.busy, 1)) {
        return slow_end(&slow, RMH_OK);
    }
    rmh_status_t status = serve_backlog(&slow);
    /* A sender that is parked cannot ask again, so the size that it waits for counts as refused. */
    size_t awaited = atom_load(&heap->notice, SEQ_CST) / 2;
    if (awaited != 0 && (cap_outlook(&heap->pools, awaited) == OUTLOOK_ROOM ||
                         heap->settings.flags & RMH_RECYCLE_POOLS)) {
        status = make_room(&slow, awaited, 1, status);
    }
    struct failure failure = error_get();
    rmh_status_t spare = keep_spare(&slow);
    if (spare == RMH_OK) {
        error_set(failure);
    }
    trim_if_idle(&slow);
    /* Release: pairs with the swap above. */
    atom_store(&heap->maintenance.busy, 0, RELEASE);
    return slow_end(&slow, spare != RMH_OK ? spare : status);
}
