/*
 * Moving the cap: which pools stay under a new one, and which drain.
 *
 * Only this file starts and ends POOL_OVER_CAP, and it does so under sync_lock(), with the cap. So
 * of calls that overlap, the last to have the lock decides both.
 */
#include "alloc/capacity/wait.h"
#include "alloc/core/notice.h"
#include "alloc/core/slow.h"
#include "alloc/pools/service.h"
#include "alloc/pools/trim.h"

/* A pool that the cap may take. */
struct choice {
    struct pool *pool;
    size_t length;
    double cost; /* of emptying it, for each byte that this takes off the excess */
    bool was_going;
    bool goes;
};

/* The pools, but for those of rmh_drain_pool, which go anyway. It lasts for one read section. */
struct plan {
    const struct store *store;
    struct choice *choices;
    size_t count;
    size_t adopted;
    size_t staying; /* the bytes of the choices that do not go */
};

static bool list_choices(rmh_heap_t *heap, struct plan *plan)
{
    size_t capacity = 0;
    FOR_EACH_POOL (pool, &heap->store.pools) {
        enum service service = pool_service(pool);
        size_t length = pool->region.length;
        if (service == POOL_DRAINING || pool->kind == POOL_HEADROOM ||
            !atom_load(&pool->published, SEQ_CST)) {
            continue;
        }
        if (pool->kind != POOL_ORDINARY) {
            plan->adopted += length;
            continue;
        }
        if (plan->count == capacity) {
            capacity = 2 * capacity + 16;
            struct choice *more = realloc(plan->choices, capacity * sizeof *more);
            if (!more) {
                return false;
            }
            plan->choices = more;
        }
        bool goes = service == POOL_OVER_CAP;
        plan->choices[plan->count++] = (struct choice){pool, length, 0, goes, goes};
        plan->staying += goes ? 0 : length;
    }
    return true;
}

/* Whether the heap has pools, and would be left with none that can serve or be replaced at once. */
static bool would_stall(const struct plan *plan, size_t room)
{
    for (size_t i = 0; i < plan->count; i++) {
        if (plan->choices[i].length <= room || store_pool_is_empty(plan->choices[i].pool)) {
            return false;
        }
    }
    return plan->count != 0 && plan->adopted == 0;
}

/* The cheapest first, and of those the youngest. */
static int by_cost(const void *left, const void *right)
{
    const struct choice *a = left;
    const struct choice *b = right;
    if (a->cost != b->cost) {
        return a->cost < b->cost ? -1 : 1;
    }
    return a->pool->region.id > b->pool->region.id ? -1 : 1;
}

static void set_goes(struct plan *plan, struct choice *choice, bool goes)
{
    expects(choice->goes != goes);
    choice->goes = goes;
    plan->staying = goes ? plan->staying - choice->length : plan->staying + choice->length;
}

/*
 * Lets the cheapest pools go until the rest is within `room`, and then takes back the dearest that
 * still fit. Those that were already going come back only if `may_return`.
 */
static void choose(struct plan *plan, size_t room, bool may_return)
{
    for (struct choice *choice = plan->choices; choice < plan->choices + plan->count; choice++) {
        if (!choice->goes && choice->length > room) {
            set_goes(plan, choice, true);
        }
    }
    size_t excess = plan->staying > room ? plan->staying - room : SIZE_MAX;
    for (struct choice *choice = plan->choices; choice < plan->choices + plan->count; choice++) {
        /* Counting walks the pool, which a repeated call need not do. */
        if (choice->goes ? may_return : excess != SIZE_MAX) {
            choice->cost = (double)pool_used_pages(plan->store, choice->pool) /
                           (double)min_size(choice->length, excess);
        }
    }
    qsort(plan->choices, plan->count, sizeof *plan->choices, by_cost);
    for (size_t i = 0; i < plan->count && plan->staying > room; i++) {
        if (!plan->choices[i].goes) {
            set_goes(plan, &plan->choices[i], true);
        }
    }
    for (size_t i = plan->count; i-- > 0;) {
        struct choice *choice = &plan->choices[i];
        if (choice->goes && (may_return || !choice->was_going) &&
            plan->staying + choice->length <= room) {
            set_goes(plan, choice, false);
        }
    }
    expects(plan->staying <= room);
}

/* A pool may meanwhile rest, wake, or be taken by rmh_drain_pool, which is final. */
static void carry_out(struct slow *slow, const struct choice *choice)
{
    struct pools *pools = &slow->heap->pools;
    if (choice->goes && choice->was_going) {
        pool_settle(pools, choice->pool, &slow->op);
    }
    enum service to = choice->goes ? POOL_OVER_CAP : POOL_SERVING;
    for (bool done = choice->goes == choice->was_going; !done;) {
        enum service from = pool_service(choice->pool);
        done = from == POOL_DRAINING || pool_set_service(pools, choice->pool, from, to, &slow->op);
    }
}

/* Sets the cap and the pools' services, or changes nothing. */
static rmh_status_t move_cap(struct slow *slow, size_t cap, struct plan *plan)
{
    expects(sync_is_locked() && sync_is_reading());
    rmh_heap_t *heap = slow->heap;
    struct settings *settings = &heap->settings;
    size_t old = settings_max_bytes(settings);
    if (!list_choices(heap, plan)) {
        return fail(RMH_ERR_NO_MEMORY, "cannot list the pools to set the cap: free memory");
    }
    size_t kept = settings->headroom_bytes + plan->adopted;
    if (kept > cap) {
        return fail(
            RMH_ERR_INVALID,
            "cannot set the cap to {size}: the headroom and the adopted ranges take {size}; "
            "raise it, or drain a range with rmh_drain_pool",
            cap, kept);
    }
    size_t room = cap - kept;
    if (cap < old && would_stall(plan, room)) {
        return fail(
            RMH_ERR_INVALID,
            "cannot set the cap to {size}: every pool is longer than that allows and in "
            "use, so none could serve meanwhile; create the heap with a lower max_pool_bytes",
            cap);
    }
    settings_set_cap(settings, cap);
    atom_store(&heap->caches.budget, settings_cache_bytes(settings), SEQ_CST);
    /* After the cap: a charge that this misses sees the cap, and is taken back (pools/cap.c). */
    size_t charged = heap->pools.lowered_at_bytes = atom_load(&heap->pools.charged_bytes, SEQ_CST);
    if (plan->count != 0) {
        choose(plan, room, cap > old || charged <= cap);
    }
    for (size_t i = 0; i < plan->count; i++) {
        carry_out(slow, &plan->choices[i]);
    }
    if (cap < old) {
        wait_wake_all(heap);
    }
    return RMH_OK;
}

static rmh_status_t report(rmh_heap_t *heap, size_t cap)
{
    size_t charged = atom_load(&heap->pools.charged_bytes, SEQ_CST);
    if (charged <= cap) {
        return RMH_OK;
    }
    bool busy = false;
    sync_read_begin();
    FOR_EACH_POOL (pool, &heap->store.pools) {
        busy = busy || (pool_is_draining(pool) && pool_has_live_block(&heap->store, pool));
    }
    sync_read_end();
    if (busy) {
        return fail(RMH_ERR_BUSY,
                    "the heap is {size} over its cap: draining pools have live blocks; free or "
                    "move them, and call again",
                    charged - cap);
    }
    return fail(
        RMH_ERR_AGAIN,
        "the heap is {size} over its cap: a peer has yet to answer, or a thread is moving a "
        "pool's memory; call again",
        charged - cap);
}

rmh_status_t rmh_set_max_bytes(rmh_heap_t *heap, size_t max_bytes)
{
    if (!heap) {
        return fail_null("rmh_set_max_bytes", "heap");
    }
    if (heap->settings.flags & RMH_FIXED) {
        return fail(RMH_ERR_INVALID, "cannot set the cap of an RMH_FIXED heap: create it with "
                                     "initial_bytes equal to max_bytes instead");
    }
    size_t unit = heap->settings.pool_unit;
    size_t cap = round_down(max_bytes ? min_size(max_bytes, ADDRESS_LIMIT) : ADDRESS_LIMIT, unit);
    if (cap == 0) {
        return fail(RMH_ERR_INVALID,
                    "cannot set the cap to {size}: the smallest pool is {size}; raise it",
                    max_bytes, unit);
    }
    struct slow slow;
    slow_begin_long(&slow, heap);
    /* Cached blocks would make pools look used. */
    if (cap < settings_max_bytes(&heap->settings) &&
        cap < atom_load(&heap->pools.charged_bytes, SEQ_CST)) {
        cache_set_drain(&heap->caches, slow.cache, DRAIN_TIMEOUT, &slow.op);
    }
    struct plan plan = {.store = &heap->store};
    sync_lock();
    size_t budget = atom_load(&heap->caches.budget, SEQ_CST);
    sync_read_begin();
    rmh_status_t status = move_cap(&slow, cap, &plan);
    sync_read_end();
    sync_unlock();
    free(plan.choices);
    if (status != RMH_OK) {
        return slow_end(&slow, status);
    }
    /* A cache takes up a new budget when it opens again. */
    if (budget != atom_load(&heap->caches.budget, SEQ_CST)) {
        cache_set_drain(&heap->caches, slow.cache, DRAIN_TIMEOUT, &slow.op);
    }
    trim_draining(&heap->pools, &slow.op);
    notice_count_growth(heap);
    return slow_end(&slow, report(heap, cap));
}
