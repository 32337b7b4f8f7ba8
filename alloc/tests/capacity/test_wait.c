/*
 * A wait sleeps until there is room, and waits are served in order. That no wake-up is lost is for
 * the scheduler to show, since here a waiter would in the end try again by itself.
 */
#include "support/blocks.h"
#include "support/endpoint.h"
#include "support/fixture.h"

#include <rmaheap_remote.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MILLISECOND UINT64_C(1000000)

static fake_provider_t fake;
static rmh_heap_t *heap;

struct waiter {
    size_t size;
    unsigned flags;
    uint64_t timeout;
    pthread_t thread;
    _Atomic long id;
    atomic_bool done;
    rmh_status_t status;
    rmh_block_t block;
};

static void *wait_for_room(void *argument)
{
    struct waiter *waiter = argument;
    waiter->id = syscall(SYS_gettid);
    waiter->status =
        rmh_alloc_wait(heap, waiter->size, 0, waiter->flags, waiter->timeout, &waiter->block);
    waiter->done = true;
    return NULL;
}

static char state_of(const struct waiter *waiter)
{
    char path[64];
    char text[512] = "";
    snprintf(path, sizeof path, "/proc/self/task/%ld/stat", waiter->id);
    FILE *file = fopen(path, "r");
    if (file) {
        text[fread(text, 1, sizeof text - 1, file)] = '\0';
        fclose(file);
    }
    const char *name_end = strrchr(text, ')');
    return (char)(name_end ? name_end[2] : 0);
}

/* Returns once it has been seen asleep several times running, and so has joined its queue. */
static void start(struct waiter *waiter, size_t size, unsigned flags, uint64_t timeout)
{
    *waiter = (struct waiter){size, flags, timeout, .status = RMH_ERR_INVALID};
    waiter->thread = thread_start(wait_for_room, waiter);
    for (int seen = 0; seen < 5 && !waiter->done; usleep(500)) {
        seen = state_of(waiter) == 'S' ? seen + 1 : 0;
    }
}

static rmh_status_t outcome(struct waiter *waiter)
{
    thread_join(waiter->thread);
    return waiter->status;
}

static void finish(blocks_t blocks)
{
    assert_ok(rmh_check(heap));
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
    free(blocks.items);
}

static blocks_t open_full(rmh_config_t config, size_t size)
{
    blocks_t blocks = {0};
    heap = heap_open(&fake, config);
    assert_status(blocks_fill(&blocks, heap, size), RMH_ERR_FULL);
    assert_true(blocks_sort_and_check_disjoint(&blocks));
    return blocks;
}

static void forty_waits_are_served_in_order(void **state)
{
    (void)state;
    const uint64_t flags[] = {0, RMH_NO_MEMBARRIER};
    for (size_t run = 0; run < COUNT_OF(flags); run++) {
        blocks_t blocks = open_full(CONFIG(.max_bytes = MIB, .flags = flags[run]), KIB);
        static struct waiter waiters[40];
        for (size_t i = 0; i < COUNT_OF(waiters); i++) {
            start(&waiters[i], KIB, 0, RMH_FOREVER);
        }
        for (size_t i = 0; i < COUNT_OF(waiters); i++) {
            assert_false(waiters[i].done);
            assert_ok(rmh_free(heap, blocks.items[i].address));
            assert_ok(outcome(&waiters[i]));
            assert_ptr_equal(waiters[i].block.address, blocks.items[i].address);
        }
        assert_int_equal(stats_of(heap).failures[RMH_ERR_FULL], 1);
        finish(blocks);
    }
}

static void only_headroom_and_calls_that_do_not_wait_overtake(void **state)
{
    (void)state;
    blocks_t blocks =
        open_full(CONFIG(.max_bytes = 5 * MIB, .headroom_bytes = MIB, .flags = RMH_FIXED), MIB);
    struct waiter large, small;
    rmh_block_t block;
    start(&large, 2 * MIB, 0, RMH_FOREVER);
    assert_ok(rmh_free(heap, blocks.items[0].address));
    start(&small, 64, 0, RMH_FOREVER);
    assert_status(rmh_alloc_wait(heap, 64, 0, 0, MILLISECOND, &block), RMH_ERR_FULL);
    assert_error_mentions("behind earlier ones");
    assert_status(rmh_alloc_wait(heap, 5 * MIB, 0, 0, RMH_FOREVER, &block), RMH_ERR_TOO_BIG);
    assert_ok(try_alloc(heap, MIB, 0, 0));
    assert_ok(rmh_alloc_wait(heap, MIB, 0, RMH_USE_HEADROOM, RMH_FOREVER, &block));
    assert_ok(rmh_free(heap, block.address));
    assert_false(large.done || small.done);

    assert_ok(rmh_free(heap, blocks.items[1].address));
    assert_ok(outcome(&large));
    assert_ok(rmh_alloc_wait(heap, MIB, 0, RMH_USE_HEADROOM, RMH_FOREVER, &block));
    struct waiter urgent;
    start(&urgent, MIB, RMH_USE_HEADROOM, RMH_FOREVER);
    assert_ok(rmh_free(heap, block.address));
    assert_ok(outcome(&urgent));
    assert_false(small.done);
    assert_ok(rmh_free(heap, blocks.items[2].address));
    assert_ok(outcome(&small));
    finish(blocks);
}

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000 * MILLISECOND + (uint64_t)time.tv_nsec;
}

static void timeout_gives_the_last_refusal_and_lets_the_next_go_on(void **state)
{
    (void)state;
    blocks_t blocks = open_full(CONFIG(.max_bytes = 2 * MIB), MIB);
    rmh_block_t block = {0};
    assert_status(rmh_alloc_wait(heap, 64, 0, 0, 0, &block), RMH_ERR_FULL);
    uint64_t before = now();
    assert_status(rmh_alloc_wait(heap, 64, 0, 0, 20 * MILLISECOND, &block), RMH_ERR_FULL);
    assert_true(now() - before >= 20 * MILLISECOND && !block.address);
    assert_error_mentions("the heap was full");
    assert_int_equal(stats_of(heap).failures[RMH_ERR_FULL], 3);

    struct waiter large, small;
    assert_ok(rmh_free(heap, blocks.items[0].address));
    start(&large, 2 * MIB, 0, 50 * MILLISECOND);
    start(&small, 64, 0, RMH_FOREVER);
    assert_status(outcome(&large), RMH_ERR_FULL);
    assert_ok(outcome(&small));
    finish(blocks);
}

static void stop_ends_every_wait_now_and_later(void **state)
{
    (void)state;
    blocks_t blocks = open_full(CONFIG(.max_bytes = MIB), MIB);
    struct waiter waiters[6];
    for (size_t i = 0; i < COUNT_OF(waiters); i++) {
        start(&waiters[i], 64, i % 2 ? RMH_USE_HEADROOM : 0, RMH_FOREVER);
    }
    rmh_stop_waiting(heap);
    for (size_t i = 0; i < COUNT_OF(waiters); i++) {
        assert_status(outcome(&waiters[i]), RMH_ERR_FULL);
    }
    rmh_block_t block;
    assert_status(rmh_alloc_wait(heap, 64, 0, 0, RMH_FOREVER, &block), RMH_ERR_FULL);
    blocks_free_all(&blocks, heap);
    assert_ok(rmh_alloc_wait(heap, 64, 0, 0, RMH_FOREVER, &block));
    finish(blocks);
}

static void wait_ends_when_the_heap_is_maintained_trimmed_or_can_recycle(void **state)
{
    (void)state;
    const uint64_t flags[] = {0, RMH_RECYCLE_POOLS, RMH_RECYCLE_POOLS | RMH_MAINTAINED};
    for (size_t run = 0; run < COUNT_OF(flags); run++) {
        heap = heap_open(
            &fake, CONFIG(.initial_bytes = 4 * MIB, .max_bytes = 8 * MIB, .flags = flags[run]));
        void *pin = rmh_alloc(heap, 64);
        struct waiter waiter;
        start(&waiter, 6 * MIB, 0, RMH_FOREVER);
        assert_ok(rmh_free(heap, pin));
        if (flags[run] == 0) {
            assert_false(waiter.done);
            rmh_trim(heap, 0);
        }
        while (flags[run] & RMH_MAINTAINED && !waiter.done) {
            assert_ok(rmh_maintain(heap));
            usleep(100);
        }
        assert_ok(outcome(&waiter));
        finish((blocks_t){0});
    }
}

static void provider_is_asked_again_but_not_pestered(void **state)
{
    (void)state;
    const rmh_status_t refusals[] = {RMH_ERR_REGISTER, RMH_ERR_NO_MEMORY, RMH_ERR_FULL};
    for (size_t run = 0; run < COUNT_OF(refusals); run++) {
        heap = heap_open(&fake, CONFIG(.flags = run == 1 ? RMH_RECYCLE_POOLS : 0));
        fake.limit_bytes = 0;
        fake.refusal = refusals[run];
        rmh_block_t block;
        assert_status(rmh_alloc_wait(heap, 2 * MIB, 0, 0, 30 * MILLISECOND, &block), refusals[run]);
        assert_in_range(fake.attempts, 2, 5);

        struct waiter waiter;
        start(&waiter, 2 * MIB, 0, RMH_FOREVER);
        pthread_mutex_lock(&fake.lock);
        fake.limit_bytes = SIZE_MAX;
        pthread_mutex_unlock(&fake.lock);
        assert_ok(outcome(&waiter));
        finish((blocks_t){0});
    }
}

static void peers_free_ends_a_wait_with_nobody_else_collecting(void **state)
{
    (void)state;
    heap = heap_open_with(CONFIG(.max_bytes = MIB));
    ucp_worker_h worker = worker_open(rmh_heap_ucp_context(heap));
    ucp_ep_h endpoint = endpoint_between(worker, worker, UCP_ERR_HANDLING_MODE_NONE);
    rmh_peer_t *peer;
    rmh_remote_t *remote;
    assert_ok(rmh_peer_add(heap, 1, &peer));
    assert_ok(rmh_remote_create(worker, endpoint, &remote));
    unsigned char *all = rmh_alloc(heap, MIB);
    memset(all, 1, MIB);
    struct waiter waiter;
    start(&waiter, MIB, RMH_ZERO, RMH_FOREVER);

    rmh_descriptor_t descriptor;
    unsigned char news[RMH_NEWS_BYTES], ack[RMH_ACK_BYTES];
    size_t length;
    assert_ok(rmh_lend(peer, all, MIB, &descriptor));
    assert_ok(rmh_peer_news(peer, news, sizeof news, &length));
    assert_ok(rmh_remote_apply(remote, news, length, ack, &length));
    while (rmh_remote_free(remote, &descriptor) == RMH_ERR_AGAIN) {
        ucp_worker_progress(worker);
    }
    assert_int_equal(ucp_worker_flush(worker), UCS_OK);
    assert_ok(outcome(&waiter));
    assert_true(waiter.block.address == all && !memchr(all, 1, MIB));
    rmh_remote_destroy(remote);
    ucp_worker_destroy(worker);
    finish((blocks_t){0});
}

static void what_can_never_be_served_fails_at_once(void **state)
{
    (void)state;
    fake_provider_init(&fake);
    heap = heap_open_on(
        &fake, CONFIG(.max_bytes = 4 * MIB, .max_pool_bytes = 2 * MIB, .flags = RMH_FIXED));
    rmh_block_t block;
    assert_status(rmh_alloc_wait(heap, 3 * MIB, 0, 0, RMH_FOREVER, &block), RMH_ERR_TOO_BIG);
    assert_status(rmh_alloc_wait(heap, 2 * MIB, GIB, 0, RMH_FOREVER, &block), RMH_ERR_TOO_BIG);
    assert_status(rmh_alloc_wait(heap, 1, 0, RMH_NO_WAIT, 0, &block), RMH_ERR_INVALID);
    assert_error_mentions("RMH_NO_WAIT");
    assert_status(rmh_alloc_wait(heap, 1, 3, 0, RMH_FOREVER, &block), RMH_ERR_INVALID);
    assert_status(rmh_alloc_wait(heap, 1, 0, RMH_ZERO, RMH_FOREVER, &block), RMH_ERR_UNSUPPORTED);
    assert_status(rmh_alloc_wait(heap, 1, 0, 0, RMH_FOREVER, NULL), RMH_ERR_INVALID);
    assert_status(rmh_alloc_wait(NULL, 1, 0, 0, RMH_FOREVER, &block), RMH_ERR_INVALID);
    rmh_stop_waiting(NULL);
    assert_error_mentions("rmh_stop_waiting");
    heap_close(heap, &fake);

    heap = heap_open(&fake, CONFIG());
    fake.limit_bytes = 0;
    fake.refusal = RMH_ERR_UNSUPPORTED;
    assert_status(rmh_alloc_wait(heap, 1, 0, 0, RMH_FOREVER, &block), RMH_ERR_UNSUPPORTED);
    heap_close(heap, &fake);
}

static void lower_cap_fails_the_waits_above_it_and_a_higher_one_serves_the_rest(void **state)
{
    (void)state;
    blocks_t blocks = open_full(CONFIG(.initial_bytes = 2 * MIB, .max_bytes = 8 * MIB), MIB);
    struct waiter first;
    struct waiter small;
    struct waiter last;
    start(&first, 4 * MIB, 0, RMH_FOREVER);
    start(&small, MIB, 0, RMH_FOREVER);
    start(&last, 4 * MIB, 0, RMH_FOREVER);
    assert_status(rmh_set_max_bytes(heap, 2 * MIB), RMH_ERR_BUSY);
    assert_status(outcome(&first), RMH_ERR_TOO_BIG);
    assert_status(outcome(&last), RMH_ERR_TOO_BIG);
    assert_false(small.done);
    assert_ok(rmh_set_max_bytes(heap, 16 * MIB));
    assert_ok(outcome(&small));
    finish(blocks);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(forty_waits_are_served_in_order),
        cmocka_unit_test(only_headroom_and_calls_that_do_not_wait_overtake),
        cmocka_unit_test(timeout_gives_the_last_refusal_and_lets_the_next_go_on),
        cmocka_unit_test(stop_ends_every_wait_now_and_later),
        cmocka_unit_test(wait_ends_when_the_heap_is_maintained_trimmed_or_can_recycle),
        cmocka_unit_test(provider_is_asked_again_but_not_pestered),
        cmocka_unit_test(peers_free_ends_a_wait_with_nobody_else_collecting),
        cmocka_unit_test(what_can_never_be_served_fails_at_once),
        cmocka_unit_test(lower_cap_fails_the_waits_above_it_and_a_higher_one_serves_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
