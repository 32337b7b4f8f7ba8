/* Senders fill a capped or fixed heap and park; headroom serves receives. */
#include "../clock.h"
#include "../subject.h"

#include <stdlib.h>

enum {
    MAX_SENDS = 512,
    RECEIVE_SIZE = 4096
};

/* How many workers hold no block and are outside the library. */
typedef atomic_uint idle_count_t;

static void configure(round_t *round, uint64_t *random)
{
    round->takes_events = true;
    round->max_size = 8 * KIB << random_below(random, 8);
    round->config.max_bytes = 4 * MIB;
    round->config.headroom_bytes = MIB;
    round->config.flags = random_below(random, 4) ? 0 : RMH_NO_MEMBARRIER;
    uint64_t dice = random_below(random, 3);
    if (dice == 0) {
        round->config.flags |= RMH_FIXED;
    } else if (dice == 1) {
        round->config.max_bytes = 16 * MIB;
        round->config.max_pool_bytes = 2 * MIB;
        round->config.max_pools = 3;
    }
}

static void setup(worker_t *worker)
{
    worker->round->state = must_calloc(1, sizeof(idle_count_t));
}

/* Only one worker receives, and one block at a time, so the headroom always has space. */
static void receive(worker_t *worker)
{
    if (worker->index != 0 || !worker->subject->config.headroom_bytes) {
        return;
    }
    held_t held;
    if (checked_alloc(worker, RECEIVE_SIZE, 0, RMH_USE_HEADROOM, &held) == RMH_ERR_FULL) {
        fault("the headroom did not serve a receive: %s", rmh_last_error());
    }
    checked_free(worker, &held);
}

/* Once every worker is idle the heap is empty, and no call is left that could send the notice. */
static void park(worker_t *worker, uint64_t notices)
{
    idle_count_t *idle = worker->round->state;
    const ledger_t *ledger = &worker->subject->ledger;
    ++*idle;
    while (ledger->room_notices == notices) {
        if (*idle == worker->round->threads && ledger->room_notices == notices) {
            fault("the heap is empty, but a parked thread got no notice of room");
        }
        sleep_seconds(0.0001);
    }
    --*idle;
}

static void send_burst(worker_t *worker)
{
    size_t size = worker->round->max_size;
    held_t sends[MAX_SENDS];
    size_t count = 0;
    rmh_status_t status = RMH_OK;
    while (count < MAX_SENDS && status == RMH_OK) {
        status = checked_alloc(worker, size, 0, 0, &sends[count++]);
    }
    uint64_t notices = worker->subject->ledger.room_notices;
    if (status == RMH_ERR_FULL) {
        expect_status("rmh_notify_room", rmh_notify_room(worker->round->heap, size), RMH_OK);
    }
    receive(worker);
    for (size_t i = 0; i < count; i++) {
        checked_free(worker, &sends[i]);
    }
    if (status == RMH_ERR_FULL) {
        park(worker, notices);
    }
}

static void work(worker_t *worker)
{
    ledger_forbid_pool_changes(worker->subject->config.flags & RMH_FIXED);
    while (keep_going(worker)) {
        send_burst(worker);
    }
    idle_count_t *idle = worker->round->state;
    ++*idle;
}

static void teardown(worker_t *worker)
{
    free(worker->round->state);
}

static const scenario_t SCENARIO = {
    .name = "back-pressure",
    .summary = "Senders fill a capped or fixed heap and park; headroom serves receives",
    .configure = configure,
    .work = work,
    .setup = setup,
    .teardown = teardown,
};
REGISTER_SCENARIO(SCENARIO)
