/*
 * Other processes get from and put into blocks, while threads recycle blocks and pools around them.
 *
 * The first peer uses whatever UCX picks. On loopback that is shared memory, so unless UCX_TLS has
 * made the choice, a second peer keeps to TCP.
 */
#include "remote_order.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    PEER_LIMIT = 2,
    BATCHES_PER_TRIM = 16
};

struct peer {
    pthread_mutex_t lock; /* guards the link */
    struct link link;
    pid_t pid;
};

struct peers {
    unsigned count;
    struct peer peer[PEER_LIMIT];
};

struct batch {
    uint64_t count;
    held_t held[BATCH_LIMIT];
    struct order orders[BATCH_LIMIT];
};

static const scenario_t SCENARIO;

static void configure(round_t *round, uint64_t *random)
{
    round->min_size = 1;
    round->max_size = random_below(random, 2) ? 16 * KIB : MIB;
    round->config.max_pool_bytes = random_below(random, 2) ? 4 * MIB : 0;
    round->config.flags |= random_below(random, 4) ? 0 : RMH_NO_CACHE;
}

static void setup(worker_t *worker)
{
    struct peers *peers = must_calloc(1, sizeof *peers);
    peers->count = link_may_choose_tcp() ? 2 : 1;
    for (unsigned i = 0; i < peers->count; i++) {
        struct peer *peer = &peers->peer[i];
        pthread_mutex_init(&peer->lock, NULL);
        peer->pid = link_start_peer(&peer->link, &SCENARIO, worker->round->heap, i == 1);
    }
    worker->round->state = peers;
}

static void fill_batch(worker_t *worker, struct batch *batch)
{
    batch->count = 0;
    for (uint64_t tries = 1 + random_below(&worker->random, BATCH_LIMIT); tries > 0; tries--) {
        held_t *held = &batch->held[batch->count];
        if (checked_alloc(worker, random_size(worker), 0, 0, held) == RMH_OK) {
            batch->orders[batch->count++] = order_prepare(&held->block, &worker->random);
        }
    }
}

static void exchange(struct peer *peer, const struct batch *batch)
{
    pthread_mutex_lock(&peer->lock);
    link_send(&peer->link, &batch->count, sizeof batch->count);
    for (uint64_t i = 0; i < batch->count; i++) {
        const rmh_region_t *region = batch->held[i].block.region;
        link_send(&peer->link, &batch->orders[i], sizeof batch->orders[i]);
        link_send(&peer->link, region->rkey, region->rkey_length);
    }
    link_await_answer(&peer->link);
    pthread_mutex_unlock(&peer->lock);
}

static void check_and_free(worker_t *worker, struct batch *batch)
{
    for (uint64_t i = 0; i < batch->count; i++) {
        order_check(&batch->orders[i]);
        restamp(&batch->held[i]);
        checked_free(worker, &batch->held[i]);
    }
}

static void work(worker_t *worker)
{
    struct peers *peers = worker->round->state;
    unsigned turn = worker->index;
    do {
        struct batch batch = {0};
        fill_batch(worker, &batch);
        if (batch.count > 0) {
            exchange(&peers->peer[turn++ % peers->count], &batch);
        }
        check_and_free(worker, &batch);
        if (random_below(&worker->random, BATCHES_PER_TRIM) == 0) {
            rmh_trim(worker->round->heap, 0);
        }
    } while (keep_going(worker));
}

static void teardown(worker_t *worker)
{
    struct peers *peers = worker->round->state;
    for (unsigned i = 0; i < peers->count; i++) {
        struct peer *peer = &peers->peer[i];
        exchange(peer, &(struct batch){.count = 0});
        join_peer(peer->pid, peer->link.channel);
        ucp_worker_destroy(peer->link.worker);
        pthread_mutex_destroy(&peer->lock);
    }
    free(peers);
}

static const scenario_t SCENARIO = {
    .name = "remote",
    .summary = "other processes get from and put into blocks as they are recycled",
    .needs_ucx = true,
    .configure = configure,
    .setup = setup,
    .work = work,
    .teardown = teardown,
    .peer = remote_peer_main,
};
REGISTER_SCENARIO(SCENARIO)
