/*
 * Waiting for room. Calls queue in the order in which they came, and only the first tries to
 * allocate. It sleeps until the notice of room rings its queue's bell; each of the others sleeps on
 * a bell of its own, until it is first.
 *
 * Waiters take the lock to join and leave. Those who free touch only the queue's bell.
 */
#include "alloc/capacity/wait.h"

#include "alloc/blocks/block.h"
#include "alloc/core/notice.h"
#include "alloc/memory/provider.h"
#include "atomics/sync.h"

/* Nothing tells of a peer's free, or that the provider would register again. */
#define COLLECT_INTERVAL MILLISECOND
#define RETRY_INTERVAL (100 * MILLISECOND)

/* How often a wait that cannot join a queue tries again. */
#define POLL_INTERVAL (10 * MILLISECOND)

struct waiter {
    rmh_heap_t *heap;
    enum waiter_kind queue;
    struct request request;
    unsigned flags;
    uint64_t deadline;
    bell turn;
    struct waiter *earlier, *later;
};

/* How many waits of this thread are in a queue. Any further one was made by a callback. */
static _Thread_local unsigned queued_waits __attribute__((tls_model("initial-exec")));

static struct queue *queue_of(const struct waiter *waiter)
{
    expects(waiter->queue < QUEUES);
    return &waiter->heap->queues[waiter->queue];
}

static uint64_t time_left(const struct waiter *waiter)
{
    uint64_t now = sync_now();
    bool over = now >= waiter->deadline || atom_load(&waiter->heap->waits_stopped, SEQ_CST);
    return over ? 0 : waiter->deadline - now;
}

static void join(struct waiter *waiter, rmh_status_t refusal)
{
    expects(queued_waits == 0 && !waiter->later);
    struct queue *queue = queue_of(waiter);
    queued_waits++;
    sync_lock();
    waiter->earlier = queue->last;
    queue->last = waiter;
    if (waiter->earlier) {
        waiter->earlier->later = waiter;
    } else {
        atom_store(&queue->refusal, refusal, RELAXED);
        atom_store(&queue->first, waiter, SEQ_CST);
    }
    sync_unlock();
}

static void leave(struct waiter *waiter)
{
    struct queue *queue = queue_of(waiter);
    expects(queued_waits != 0);
    queued_waits--;
    sync_lock();
    *(waiter->later ? &waiter->later->earlier : &queue->last) = waiter->earlier;
    if (waiter->earlier) {
        waiter->earlier->later = waiter->later;
    } else {
        expects(atom_load(&queue->first, RELAXED) == waiter);
        notice_withdraw(waiter->heap, waiter->queue);
        atom_store(&queue->first, waiter->later, SEQ_CST);
        if (waiter->later) {
            bell_ring(&waiter->later->turn);
        }
    }
    sync_unlock();
}

static bool collect(rmh_heap_t *heap)
{
    struct slow slow;
    slow_begin(&slow, heap, thread_find_cache(&heap->caches));
    size_t freed = slow_collect(&slow, NULL);
    slow_end(&slow, RMH_OK);
    return freed != 0;
}

/* Returns when there is a reason to try again. */
static void await_room(const struct waiter *waiter, const bell *room, uint32_t rings)
{
    bool lent = notice_ask_for_loans(waiter->heap, waiter->queue);
    uint64_t nap = lent ? COLLECT_INTERVAL : RETRY_INTERVAL;
    for (uint64_t naps = RETRY_INTERVAL / nap; naps != 0; naps--) {
        uint64_t left = time_left(waiter);
        if (left == 0 || bell_rings(room) != rings) {
            return;
        }
        sync_sleep(room, rings, min_size(left, nap));
        if (lent && collect(waiter->heap)) {
            return;
        }
    }
}

static rmh_status_t try_alloc(const struct waiter *waiter, rmh_block_t *block)
{
    struct terms terms = terms_for(waiter->heap, waiter->flags);
    terms.deadline = min_size(terms.deadline, waiter->deadline);
    return block_try_alloc(waiter->heap, waiter->request.size, waiter->request.alignment,
                           waiter->flags, block, &terms);
}

/* A wait in a callback must not queue: the wait that ran the callback could be ahead of it. */
static rmh_status_t wait_outside_queue(struct waiter *waiter, rmh_status_t status,
                                       rmh_block_t *block)
{
    for (uint64_t left; status_is_lack_of_room(status) && (left = time_left(waiter)) != 0;) {
        sync_sleep(&waiter->turn, bell_rings(&waiter->turn), min_size(left, POLL_INTERVAL));
        status = try_alloc(waiter, block);
    }
    return status;
}

static rmh_status_t wait_as_first(const struct waiter *waiter, rmh_status_t status,
                                  rmh_block_t *block)
{
    rmh_heap_t *heap = waiter->heap;
    expects(atom_load(&queue_of(waiter)->first, RELAXED) == waiter);
    const bell *room = &heap->notices.bells[waiter->queue];
    for (;;) {
        uint32_t rings = bell_rings(room);
        if (time_left(waiter) == 0) {
            return try_alloc(waiter, block);
        }
        /* Wake for possible growth only if this call may grow, or the heap was full. */
        bool would_grow = status == RMH_ERR_FULL || terms_for(heap, waiter->flags).may & MAY_GROW;
        notice_withdraw(heap, waiter->queue);
        notice_request_bell(heap, waiter->queue, &waiter->request, would_grow);
        status = try_alloc(waiter, block);
        if (!status_is_lack_of_room(status)) {
            return status;
        }
        atom_store(&queue_of(waiter)->refusal, status, RELAXED);
        if (would_grow || status != RMH_ERR_FULL) {
            await_room(waiter, room, rings);
        }
    }
}

static rmh_status_t fail_behind_others(const struct waiter *waiter)
{
    rmh_status_t status = (rmh_status_t)atom_load(&queue_of(waiter)->refusal, RELAXED);
    return fail(status,
                "cannot allocate {size}: the wait has ended behind earlier ones, which still lack "
                "room ({text}); free blocks, or wait longer",
                waiter->request.size, rmh_status_string(status));
}

static rmh_status_t check_possible(const struct waiter *waiter)
{
    rmh_heap_t *heap = waiter->heap;
    const struct request *request = &waiter->request;
    const struct need need = {*request, 1, terms_for(heap, waiter->flags)};
    if (verdict_is_never(heap, &need)) {
        return refuse(heap, "allocate", &need, VERDICT_NEVER);
    }
    size_t longest = heap->settings.flags & RMH_FIXED
                         ? pool_list_longest(&heap->store.pools, waiter->flags & RMH_USE_HEADROOM)
                         : SIZE_MAX;
    return request->size <= longest ? RMH_OK : refuse_for_short_pools(heap, request->size, longest);
}

/* RMH_OK once the waiter is first. The cap may be lowered while it sleeps. */
static rmh_status_t await_turn(struct waiter *waiter)
{
    for (;;) {
        uint32_t rings = bell_rings(&waiter->turn);
        if (atom_load(&queue_of(waiter)->first, SEQ_CST) == waiter) {
            return RMH_OK;
        }
        rmh_status_t possible = check_possible(waiter);
        uint64_t left = time_left(waiter);
        if (possible != RMH_OK || left == 0) {
            return possible != RMH_OK ? possible : fail_behind_others(waiter);
        }
        sync_sleep(&waiter->turn, rings, min_size(left, 3600 * SECOND));
    }
}

static rmh_status_t serve(struct waiter *waiter, uint64_t timeout, rmh_block_t *block)
{
    rmh_status_t status = RMH_ERR_FULL;
    uint64_t now = sync_now();
    waiter->deadline = max_size(now + min_size(timeout, NO_DEADLINE - 1 - now), NO_WAITING + 1);
    bool alone = queued_waits != 0 || !atom_load(&queue_of(waiter)->first, SEQ_CST);
    if (alone && !status_is_lack_of_room(status = try_alloc(waiter, block))) {
        return status;
    }
    rmh_status_t possible = check_possible(waiter);
    if (possible != RMH_OK || (alone && timeout == 0)) {
        return possible != RMH_OK ? possible : status;
    }
    int cancel_state = sync_cancel_disable();
    if (queued_waits != 0) {
        status = wait_outside_queue(waiter, status, block);
    } else {
        join(waiter, status);
        rmh_status_t turn = await_turn(waiter);
        if (turn != RMH_OK) {
            status = turn;
        } else if (alone || status_is_lack_of_room(status = try_alloc(waiter, block))) {
            status = wait_as_first(waiter, status, block);
        }
        leave(waiter);
    }
    sync_cancel_restore(cancel_state);
    return status;
}

rmh_status_t rmh_alloc_wait(rmh_heap_t *heap, size_t size, size_t alignment, unsigned flags,
                            uint64_t timeout_ns, rmh_block_t *block)
{
    rmh_status_t status = block_check_request(heap, size, alignment, flags, block);
    if (status == RMH_OK && flags & RMH_NO_WAIT) {
        status = fail(RMH_ERR_INVALID, "cannot wait with RMH_NO_WAIT: call rmh_alloc_block");
    }
    if (status != RMH_OK) {
        return count_failure(heap, status);
    }
    enum waiter_kind queue = flags & RMH_USE_HEADROOM ? WAITER_HEADROOM_QUEUE : WAITER_QUEUE;
    if (!atom_load(&heap->queues[queue].first, SEQ_CST) &&
        block_alloc_cached(heap, thread_recent_cache, size, alignment, flags, block)) {
        return RMH_OK;
    }
    /* The block is zeroed after the call has left the queue, so that later waits are not held up.
     */
    struct waiter waiter = {.heap = heap,
                            .queue = queue,
                            .request = request_for(&heap->store, size, alignment),
                            .flags = flags & ~(unsigned)RMH_ZERO};
    struct failure earlier = error_get();
    rmh_block_t got = {0};
    status = serve(&waiter, timeout_ns, &got);
    if (status == RMH_OK && flags & RMH_ZERO &&
        (status = provider_zero(&heap->settings.provider, &got, 0, got.size)) != RMH_OK) {
        rmh_free(heap, got.address);
    }
    if (status == RMH_OK) {
        error_set(earlier);
        *block = got;
    }
    return count_failure(heap, status);
}

void wait_wake_all(rmh_heap_t *heap)
{
    expects(sync_is_locked());
    for (unsigned queue = 0; queue < QUEUES; queue++) {
        bell_ring(&heap->notices.bells[queue]);
        for (struct waiter *waiter = heap->queues[queue].last; waiter; waiter = waiter->earlier) {
            bell_ring(&waiter->turn);
        }
    }
}

void rmh_stop_waiting(rmh_heap_t *heap)
{
    if (!heap) {
        (void)fail_null("rmh_stop_waiting", "heap");
        return;
    }
    sync_lock();
    atom_store(&heap->waits_stopped, 1, SEQ_CST);
    wait_wake_all(heap);
    sync_unlock();
}
