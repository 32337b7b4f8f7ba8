/*
 * Other processes get from and put into blocks, while threads recycle blocks and pools around them.
 *
 * The first peer uses whatever UCX picks. On loopback that is shared memory, so unless UCX_TLS has
 * made the choice, a second peer keeps to TCP.
 */
#include "remote_link.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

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

static const scenario_t remote;

static void configure(round_t *round, uint64_t *random)
{
    round->min_size = 1;
    round->max_size = random_below(random, 2) ? 16 * KIB : MIB;
    round->config.max_pool_bytes = random_below(random, 2) ? 4 * MIB : 0;
    round->config.flags |= random_below(random, 4) ? 0 : RMH_NO_CACHE;
}

static void await_answer(const struct link *link)
{
    char answer;
    link_receive(link, &answer, sizeof answer);
}

static void start_peer(struct peer *peer, ucp_context_h context, bool tcp_only)
{
    pthread_mutex_init(&peer->lock, NULL);
    peer->pid = spawn_peer(&remote, &peer->link.channel);
    peer->link.serves = true;
    link_start_worker(&peer->link, context);

    ucp_address_t *address;
    size_t length;
    require_ucx(ucp_worker_get_address(peer->link.worker, &address, &length), "give its address");
    link_send(&peer->link, &(struct greeting){tcp_only, length}, sizeof(struct greeting));
    link_send(&peer->link, address, length);
    ucp_worker_release_address(peer->link.worker, address);
    await_answer(&peer->link);
}

static void setup(worker_t *worker)
{
    const char *devices = getenv("UCX_NET_DEVICES");
    bool on_loopback = !devices || strcmp(devices, "lo") == 0;
    struct peers *peers = must_calloc(1, sizeof *peers);
    peers->count = on_loopback && !getenv("UCX_TLS") ? 2 : 1;
    for (unsigned i = 0; i < peers->count; i++) {
        start_peer(&peers->peer[i], rmh_heap_ucp_context(worker->round->heap), i == 1);
    }
    worker->round->state = peers;
}

/* The span is the whole block or one end of it, since the ends are where a wrong key shows. */
static struct order plan_order(const rmh_block_t *block, uint64_t *random)
{
    uint64_t block_words = block->size / sizeof(uint64_t);
    struct order order = {.words = block_words < SPAN_WORDS ? block_words : SPAN_WORDS,
                          .key_length = block->region->rkey_length};
    uint64_t skipped = random_below(random, 2) * (block_words - order.words);
    order.address = (uintptr_t)block->address + skipped * sizeof(uint64_t);
    order.put_words = random_below(random, 2) ? order.words : 1 + random_below(random, order.words);
    order.put_first = random_below(random, order.words - order.put_words + 1);
    order.owner_seed = random_next(random);
    order.peer_seed = random_next(random);
    return order;
}

static void fill_batch(worker_t *worker, struct batch *batch)
{
    batch->count = 0;
    for (uint64_t tries = 1 + random_below(&worker->random, BATCH_LIMIT); tries > 0; tries--) {
        held_t *held = &batch->held[batch->count];
        if (checked_alloc(worker, random_size(worker), 0, 0, held) == RMH_OK) {
            struct order order = plan_order(&held->block, &worker->random);
            pattern_write((uint64_t *)(uintptr_t)order.address, 0, order.words, order.owner_seed);
            batch->orders[batch->count++] = order;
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
    await_answer(&peer->link);
    pthread_mutex_unlock(&peer->lock);
}

static void check_order(const struct order *order)
{
    const uint64_t *span = (const uint64_t *)(uintptr_t)order->address;
    const char *stray = "data beside a put changed";
    uint64_t put_end = order->put_first + order->put_words;
    pattern_check(span, 0, order->put_first, order->owner_seed, order, stray);
    pattern_check(span, order->put_first, order->put_words, order->peer_seed, order,
                  "a put did not arrive intact");
    pattern_check(span, put_end, order->words - put_end, order->owner_seed, order, stray);
}

static void check_and_free(worker_t *worker, struct batch *batch)
{
    for (uint64_t i = 0; i < batch->count; i++) {
        check_order(&batch->orders[i]);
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

static const scenario_t remote = {
    .name = "remote",
    .summary = "other processes get from and put into blocks as they are recycled",
    .needs_ucx = true,
    .configure = configure,
    .setup = setup,
    .work = work,
    .teardown = teardown,
    .peer = remote_peer_main,
};
REGISTER_SCENARIO(remote)
