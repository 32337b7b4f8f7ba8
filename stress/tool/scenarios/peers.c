/*
 * Peers resolve descriptors, transfer and free one-sidedly, while threads grow and trim the heap.
 * One of them is killed and dropped while it holds blocks.
 *
 * A lent block stays in the tool's books until just before its peer may free it, so the heap must
 * not reuse it sooner. The last thread to finish sees the peers off, so the audit finds none.
 */
#include "../clock.h"
#include "peers_protocol.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PEERS = 3,
    VICTIM = PEERS - 1,
    VISITS_PER_TRIM = 4,
    VISITS_PER_KILL = 16
};

struct peer {
    pthread_mutex_t lock; /* guards the rest */
    struct link link;
    pid_t pid;
    rmh_peer_t *handle; /* NULL once it is dropped */
    unsigned loans;
    held_t lent[BATCH_LIMIT];
    rmh_descriptor_t loan[BATCH_LIMIT];
    uint64_t frees;
    rmh_descriptor_t latest; /* the latest descriptor that it was sent, and the id of its pool */
    uint64_t latest_pool;
};

struct crowd {
    _Atomic unsigned working;
    struct peer peer[PEERS];
};

static const scenario_t SCENARIO;

/*
 * A lent block's next user follows its last by way of the peer process, which TSan cannot see.
 * This counter shows it that order: it is raised before peers may free, and read after each alloc.
 */
static _Atomic uint64_t handovers;

static void configure(round_t *round, uint64_t *random)
{
    /* With large blocks in small pools, nearly every trim retires a pool that peers know. */
    round->min_size = random_below(random, 4) ? 256 * KIB : 1;
    round->max_size = MIB;
    round->config.max_pool_bytes = random_below(random, 4) ? 2 * MIB : 0;
    round->config.flags |= random_below(random, 4) ? 0 : RMH_NO_CACHE;
}

static void setup(worker_t *worker)
{
    round_t *round = worker->round;
    struct crowd *crowd = must_calloc(1, sizeof *crowd);
    crowd->working = round->threads;
    uint64_t over_tcp = link_may_choose_tcp() ? random_below(&worker->random, PEERS) : PEERS;
    for (unsigned i = 0; i < PEERS; i++) {
        struct peer *peer = &crowd->peer[i];
        pthread_mutex_init(&peer->lock, NULL);
        peer->pid = link_start_peer(&peer->link, &SCENARIO, round->heap, i == over_tcp);
        expect_status("rmh_peer_add", rmh_peer_add(round->heap, BATCH_LIMIT, &peer->handle),
                      RMH_OK);
    }
    round->state = crowd;
}

static void send_request(const struct peer *peer, enum verb verb, uint64_t count)
{
    link_send(&peer->link, &(struct request){verb, count}, sizeof(struct request));
}

static void ask(const struct peer *peer, enum verb verb)
{
    send_request(peer, verb, 0);
    link_await_answer(&peer->link);
}

static void tell_news(const struct peer *peer)
{
    for (;;) {
        unsigned char news[RMH_NEWS_BYTES];
        size_t length;
        expect_status("rmh_peer_news", rmh_peer_news(peer->handle, news, sizeof news, &length),
                      RMH_OK);
        if (length == 0) {
            return;
        }
        send_request(peer, APPLY_NEWS, length);
        link_send(&peer->link, news, length);
        struct receipt receipt;
        link_receive(&peer->link, &receipt, sizeof receipt);
        if (receipt.length > 0) {
            expect_status("rmh_peer_acknowledge",
                          rmh_peer_acknowledge(peer->handle, receipt.ack, receipt.length), RMH_OK);
        }
    }
}

static struct task plan_task(worker_t *worker, struct peer *peer, const held_t *held, bool lend)
{
    const rmh_block_t *block = &held->block;
    struct task task = {
        .block_size = block->size, .lent = lend, .order = order_prepare(block, &worker->random)};
    task.offset = task.order.address - (uintptr_t)block->address;
    if (lend) {
        expect_status("rmh_lend",
                      rmh_lend(peer->handle, block->address, block->size, &task.descriptor),
                      RMH_OK);
        peer->lent[peer->loans] = *held;
        peer->loan[peer->loans++] = task.descriptor;
    } else {
        expect_status(
            "rmh_describe",
            rmh_describe(worker->round->heap, block->address, block->size, &task.descriptor),
            RMH_OK);
    }
    peer->latest = task.descriptor;
    peer->latest_pool = block->region->id;
    return task;
}

static rmh_status_t alloc_after_handovers(worker_t *worker, held_t *held)
{
    size_t size = random_size(worker);
    rmh_status_t status = rmh_alloc_block(worker->round->heap, size, 0, 0, &held->block);
    (void)atomic_load(&handovers);
    return book_in(worker, status, size, 0, 0, held);
}

/* The peer holds no block before, and keeps the lent ones after. The first is always lent. */
static void transfer_batch(worker_t *worker, struct peer *peer)
{
    held_t held[BATCH_LIMIT];
    struct task tasks[BATCH_LIMIT];
    unsigned count = 0;
    for (uint64_t tries = 1 + random_below(&worker->random, BATCH_LIMIT); tries > 0; tries--) {
        if (alloc_after_handovers(worker, &held[count]) == RMH_OK) {
            bool lend = count == 0 || random_below(&worker->random, 4);
            tasks[count] = plan_task(worker, peer, &held[count], lend);
            count++;
        }
    }
    tell_news(peer);
    send_request(peer, TRANSFER, count);
    link_send(&peer->link, tasks, count * sizeof *tasks);
    link_await_answer(&peer->link);
    for (unsigned i = 0; i < count; i++) {
        order_check(&tasks[i].order);
        restamp(&held[i]);
        if (!tasks[i].lent) {
            checked_free(worker, &held[i]);
        }
    }
}

static void book_out_loans(worker_t *worker, const struct peer *peer)
{
    for (unsigned i = 0; i < peer->loans; i++) {
        expect_status("rmh_loan_ended before the free",
                      rmh_loan_ended(peer->handle, &peer->loan[i]), RMH_ERR_BUSY);
        book_out(worker, &peer->lent[i]);
    }
    handovers++;
}

/* Half of the time, collecting is left to whichever call comes to need it. */
static void recall_loans(worker_t *worker, struct peer *peer)
{
    book_out_loans(worker, peer);
    ask(peer, FREE_LOANS);
    if (random_below(&worker->random, 2)) {
        for (unsigned i = 0; i < peer->loans; i++) {
            expect_status("rmh_loan_ended", rmh_loan_ended(peer->handle, &peer->loan[i]), RMH_OK);
        }
    }
    peer->frees += peer->loans;
    peer->loans = 0;
}

/* The worker goes first, so that nothing in flight can land in a block that the drop frees. */
static void drop(struct peer *peer)
{
    ucp_worker_destroy(peer->link.worker);
    rmh_peer_drop(peer->handle);
    peer->handle = NULL;
}

static void kill_peer(worker_t *worker, struct peer *peer)
{
    book_out_loans(worker, peer);
    ask(peer, AWAIT_DEATH);
    sleep_seconds(1e-6 * (double)random_below(&worker->random, 100));
    kill(peer->pid, SIGKILL);
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(peer->pid, &status, 0)) != peer->pid || !WIFSIGNALED(status) ||
        WTERMSIG(status) != SIGKILL) {
        fault("a peer ended before it was killed, with wait status %#x", (unsigned)status);
    }
    close(peer->link.channel);
    drop(peer);
}

static void visit(worker_t *worker, struct peer *peer, bool fatal)
{
    pthread_mutex_lock(&peer->lock);
    if (peer->handle) {
        recall_loans(worker, peer);
        transfer_batch(worker, peer);
        if (fatal) {
            kill_peer(worker, peer);
        }
    }
    pthread_mutex_unlock(&peer->lock);
}

static void check_counts(const struct peer *peer)
{
    rmh_peer_stats_t stats = {.struct_size = sizeof stats};
    expect_status("rmh_peer_stats", rmh_peer_stats(peer->handle, &stats), RMH_OK);
    if (stats.frees != peer->frees || stats.loans || stats.retired_pools || stats.refused_frees ||
        stats.refused_acks) {
        fault("a peer freed all %" PRIu64
              " of its loans and answered all news, but the heap counts %" PRIu64
              " frees, %zu loans, %zu retired pools and %" PRIu64 " refusals",
              peer->frees, stats.frees, stats.loans, stats.retired_pools,
              stats.refused_frees + stats.refused_acks);
    }
}

static bool has_pool(const rmh_heap_t *heap, uint64_t id)
{
    rmh_pool_stats_t pool = {.struct_size = sizeof pool};
    return rmh_heap_pool_stats(heap, id - 1, &pool) == RMH_OK && pool.id == id;
}

static void see_off(worker_t *worker, struct peer *peer)
{
    rmh_heap_t *heap = worker->round->heap;
    recall_loans(worker, peer);
    rmh_collect(heap);
    rmh_trim(heap, 0);
    tell_news(peer);
    check_counts(peer);
    if (peer->latest_pool && !has_pool(heap, peer->latest_pool)) {
        send_request(peer, EXPECT_STALE, 0);
        link_send(&peer->link, &peer->latest, sizeof peer->latest);
        link_await_answer(&peer->link);
    }
    ask(peer, LEAVE);
    join_peer(peer->pid, peer->link.channel);
    drop(peer);
}

static void work(worker_t *worker)
{
    struct crowd *crowd = worker->round->state;
    for (unsigned turn = worker->index; keep_going(worker); turn++) {
        bool fatal = turn % PEERS == VICTIM && random_below(&worker->random, VISITS_PER_KILL) == 0;
        visit(worker, &crowd->peer[turn % PEERS], fatal);
        if (random_below(&worker->random, VISITS_PER_TRIM) == 0) {
            rmh_trim(worker->round->heap, 0);
        }
    }
    if (--crowd->working == 0) {
        visit(worker, &crowd->peer[VICTIM], true);
        for (unsigned i = 0; i < VICTIM; i++) {
            visit(worker, &crowd->peer[i], false);
            see_off(worker, &crowd->peer[i]);
        }
    }
}

static void teardown(worker_t *worker)
{
    struct crowd *crowd = worker->round->state;
    for (unsigned i = 0; i < PEERS; i++) {
        pthread_mutex_destroy(&crowd->peer[i].lock);
    }
    free(crowd);
}

static const scenario_t SCENARIO = {
    .name = "peers",
    .summary = "peers follow growth and trim and free one-sidedly; one is killed",
    .needs_ucx = true,
    .configure = configure,
    .setup = setup,
    .work = work,
    .teardown = teardown,
    .peer = peers_peer_main,
};
REGISTER_SCENARIO(SCENARIO)

/*
 * Over TCP, UCX plays the NIC: it copies a peer's free into the ring while other threads poll it.
 * TSan calls this, if it is present.
 */
const char *__tsan_default_suppressions(void); /* NOLINT: the name is TSan's */
const char *__tsan_default_suppressions(void)  /* NOLINT */
{
    return "race:ucp_put_handler\n";
}
