/* Senders of mixed sizes park on growing, recycling and maintained heaps; none is forgotten. */
#include "../clock.h"
#include "../subject.h"

#include <stdlib.h>

enum {
    MAX_SENDS = 64,
    MAINTAIN_TURNS = 4
};

typedef struct lot {
    atomic_uint idle;         /* workers that hold no block, and have parked or finished */
    _Atomic uint64_t wakings; /* rises after `idle` falls, and before that worker's next call */
    atomic_bool judging;
} lot_t;

static void configure(round_t *round, uint64_t *random)
{
    static const uint64_t KINDS[] = {0, RMH_RECYCLE_POOLS, RMH_MAINTAINED,
                                     RMH_MAINTAINED | RMH_RECYCLE_POOLS};
    round->takes_events = true;
    round->max_size = 64 * KIB << random_below(random, 5);
    round->config.max_bytes = 8 * MIB << random_below(random, 2);
    round->config.flags = KINDS[random_below(random, sizeof KINDS / sizeof *KINDS)];
    round->config.flags |= random_below(random, 4) ? 0 : RMH_NO_MEMBARRIER;
}

static void setup(worker_t *worker)
{
    worker->round->state = must_calloc(1, sizeof(lot_t));
}

static void maintain(worker_t *worker)
{
    if (worker->subject->config.flags & RMH_MAINTAINED) {
        expect_status("rmh_maintain", rmh_maintain(worker->round->heap), RMH_OK);
    }
}

static bool is_parked(const worker_t *worker, uint64_t notices)
{
    return worker->subject->ledger.room_notices == notices;
}

static bool needs_trim(const subject_t *subject, size_t size)
{
    /* Not rmh_fits, which could give a notice that an earlier call forgot. */
    rmh_stats_t stats = subject_stats(subject);
    return !(stats.flags & RMH_RECYCLE_POOLS) && size > stats.largest_fit_bytes &&
           size > stats.max_bytes - stats.registered_bytes;
}

/*
 * With every worker idle the heap is empty, and only the judge is left to do what the program owes
 * it: maintenance, and a trim if the size needs one. Then the notice must have come.
 */
static void judge(worker_t *worker, size_t size, uint64_t notices)
{
    lot_t *lot = worker->round->state;
    rmh_heap_t *heap = worker->round->heap;
    uint64_t wakings = lot->wakings;
    if (lot->idle != worker->round->threads) {
        return;
    }
    for (int turn = 0; turn < MAINTAIN_TURNS && is_parked(worker, notices); turn++) {
        if (needs_trim(worker->subject, size)) {
            rmh_trim(heap, 0);
        }
        maintain(worker);
    }
    if (is_parked(worker, notices) && lot->wakings == wakings) {
        fault("the heap is empty, but a sender of %zu bytes got no notice of room (flags %#x)",
              size, (unsigned)worker->subject->config.flags);
    }
}

static void park(worker_t *worker, size_t size, uint64_t notices)
{
    lot_t *lot = worker->round->state;
    lot->idle++;
    while (is_parked(worker, notices)) {
        if (lot->idle == worker->round->threads && !atomic_exchange(&lot->judging, true)) {
            judge(worker, size, notices);
            lot->judging = false;
        } else {
            sleep_seconds(0.0001);
        }
    }
    lot->idle--;
    lot->wakings++;
}

/* Now and then so large that the pools of smaller sends cannot hold it. */
static size_t send_size(worker_t *worker)
{
    size_t cap = worker->subject->config.max_bytes;
    return cap && random_below(&worker->random, 16) == 0
               ? 1 + random_below(&worker->random, cap - cap / 8)
               : random_size(worker);
}

static void free_all(worker_t *worker, held_t *sends, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        checked_free(worker, &sends[i]);
    }
}

static void send_burst(worker_t *worker)
{
    rmh_heap_t *heap = worker->round->heap;
    held_t sends[MAX_SENDS];
    size_t count = 0;
    size_t size = 0;
    rmh_status_t status = RMH_OK;
    while (count < MAX_SENDS && status == RMH_OK) {
        size = send_size(worker);
        status = checked_alloc(worker, size, 0, 0, &sends[count++]);
    }
    /* Some room is made between the refusal and the asking, and some after. */
    size_t early = random_below(&worker->random, count + 1);
    free_all(worker, sends, early);
    if (random_below(&worker->random, 16) == 0) {
        rmh_trim(heap, 0);
    }
    bool parks = status == RMH_ERR_FULL || status == RMH_ERR_AGAIN;
    uint64_t notices = worker->subject->ledger.room_notices;
    if (parks) {
        expect_status("rmh_notify_room", rmh_notify_room(heap, size), RMH_OK);
    }
    if (worker->index % 4 == 1) {
        maintain(worker);
    }
    free_all(worker, sends + early, count - early);
    if (parks) {
        park(worker, size, notices);
    }
}

static void work(worker_t *worker)
{
    while (keep_going(worker)) {
        send_burst(worker);
    }
    lot_t *lot = worker->round->state;
    lot->idle++;
}

static void teardown(worker_t *worker)
{
    free(worker->round->state);
}

static const scenario_t SCENARIO = {
    .name = "parking",
    .summary = "Senders park on growing, recycling and maintained heaps; none is forgotten",
    .configure = configure,
    .work = work,
    .setup = setup,
    .teardown = teardown,
};
REGISTER_SCENARIO(SCENARIO)
