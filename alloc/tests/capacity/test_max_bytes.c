/* A cap that moves. Waits are in test_wait.c, and loans in remote/test_loans.c. */
#include "support/blocks.h"
#include "support/fixture.h"
#include "support/random.h"

#include <rmaheap_remote.h>
#include <sched.h>

#define STEP (2 * MIB)
#define VALUE (256 * KIB)

static fake_provider_t fake;
static rmh_heap_t *heap;

/* A heap as the manual advises it for a cache. */
static void open_steps(size_t steps)
{
    heap = heap_open(&fake, CONFIG(.initial_bytes = steps * STEP, .max_bytes = steps * STEP,
                                   .max_pool_bytes = STEP));
}

static blocks_t fill(size_t size)
{
    blocks_t blocks = {0};
    assert_status(blocks_fill(&blocks, heap, size), RMH_ERR_FULL);
    return blocks;
}

static void finish(blocks_t *blocks)
{
    assert_ok(rmh_check(heap));
    blocks_free_all(blocks, heap);
    heap_close(heap, &fake);
}

/* A bit for each draining pool's id. */
static uint64_t draining(void)
{
    uint64_t ids = 0;
    rmh_pool_stats_t pool = {.struct_size = sizeof pool};
    while (rmh_heap_pool_stats(heap, pool.id, &pool) == RMH_OK) {
        ids |= pool.is_draining << pool.id;
    }
    return ids;
}

/* Frees up to `most` blocks of each of these pools. */
static void free_in(blocks_t *blocks, uint64_t ids, size_t most)
{
    size_t freed[64] = {0};
    for (size_t i = blocks->count; i-- > 0;) {
        uint64_t id = blocks->items[i].region->id;
        if (ids >> id & 1 && freed[id]++ < most) {
            blocks_free_at(blocks, heap, i);
        }
    }
}

static void bad_caps_change_nothing(void **state)
{
    (void)state;
    assert_status(rmh_set_max_bytes(NULL, MIB), RMH_ERR_INVALID);
    heap = heap_open(&fake, CONFIG(.max_bytes = STEP, .flags = RMH_FIXED));
    assert_status(rmh_set_max_bytes(heap, 2 * STEP), RMH_ERR_INVALID);
    assert_error_mentions("RMH_FIXED");
    heap_close(heap, &fake);

    heap = heap_open(
        &fake, CONFIG(.initial_bytes = 4 * STEP, .max_bytes = 5 * STEP, .headroom_bytes = STEP));
    void *block = rmh_alloc(heap, 64);
    assert_status(rmh_set_max_bytes(heap, 1), RMH_ERR_INVALID);
    assert_status(rmh_set_max_bytes(heap, STEP / 2), RMH_ERR_INVALID);
    assert_error_mentions("headroom");
    assert_status(rmh_set_max_bytes(heap, 4 * STEP), RMH_ERR_INVALID);
    assert_error_mentions("max_pool_bytes");
    assert_int_equal(stats_of(heap).max_bytes, 5 * STEP);
    assert_int_equal(draining(), 0);

    /* The block is now only cached, and the headroom alone may stay. */
    assert_ok(rmh_free(heap, block));
    assert_ok(rmh_set_max_bytes(heap, STEP));
    assert_status(try_alloc(heap, 64, 0, 0), RMH_ERR_TOO_BIG);
    assert_ok(try_alloc(heap, STEP, 0, RMH_USE_HEADROOM));
    heap_close(heap, &fake);
}

static void adopted_ranges_stay_and_count(void **state)
{
    (void)state;
    open_steps(2);
    assert_ok(rmh_set_max_bytes(heap, 3 * STEP));
    rmh_region_t range = {.base = (void *)(64 * GIB), .length = STEP, .memory_type = 1};
    assert_ok(rmh_adopt(heap, &range, RMH_REGISTERED));
    assert_status(rmh_set_max_bytes(heap, STEP / 2), RMH_ERR_INVALID);
    assert_ok(rmh_set_max_bytes(heap, STEP));
    assert_int_equal(fake.bytes, 0);
    assert_int_equal(stats_of(heap).registered_bytes, STEP);
    assert_ok(rmh_heap_destroy(heap, 0));
}

/* How much this thread's cache keeps of 2 MiB that it uses again and again. */
static size_t bytes_cached(void)
{
    for (int round = 0; round < 24; round++) {
        blocks_t blocks = {0};
        blocks_add(&blocks, heap, 16 * KIB, 128);
        blocks_free_all(&blocks, heap);
    }
    return stats_of(heap).cached_bytes;
}

static void defaults_follow_the_cap_and_settings_stay(void **state)
{
    (void)state;
    heap = heap_open(&fake, CONFIG(.max_bytes = 4 * MIB, .spare_bytes = 16 * MIB));
    assert_in_range(bytes_cached(), 1, MIB / 2);
    assert_status(try_alloc(heap, 8 * MIB, 0, 0), RMH_ERR_TOO_BIG);
    assert_ok(rmh_set_max_bytes(heap, 64 * MIB + 1));
    rmh_stats_t stats = stats_of(heap);
    assert_int_equal(stats.max_bytes, 64 * MIB);
    assert_int_equal(stats.max_pool_bytes, 64 * MIB);
    assert_int_equal(stats.cache_bytes, 8 * MIB);
    assert_int_equal(stats.spare_bytes, 16 * MIB);
    assert_in_range(bytes_cached(), MIB, 8 * MIB);
    assert_ok(try_alloc(heap, 8 * MIB, 0, 0));
    assert_ok(rmh_set_max_bytes(heap, 4 * MIB));
    assert_in_range(bytes_cached(), 1, MIB / 2);
    assert_ok(rmh_set_max_bytes(heap, 0));
    assert_int_equal(stats_of(heap).max_bytes + stats_of(heap).max_pool_bytes, 0);
    heap_close(heap, &fake);

    heap =
        heap_open(&fake, CONFIG(.max_bytes = STEP, .max_pool_bytes = 2 * STEP, .cache_bytes = KIB));
    assert_ok(rmh_set_max_bytes(heap, GIB));
    assert_int_equal(stats_of(heap).max_pool_bytes, 2 * STEP);
    assert_int_equal(stats_of(heap).cache_bytes, KIB);
    heap_close(heap, &fake);
}

static void notice_comes_when_the_cap_has_room_or_is_too_low(void **state)
{
    (void)state;
    int notices = 0;
    heap = heap_open(&fake, CONFIG(.max_bytes = STEP, .on_event = count_room_notices,
                                   .event_context = &notices));
    blocks_t blocks = fill(VALUE);
    assert_ok(rmh_notify_room(heap, VALUE));
    assert_ok(rmh_set_max_bytes(heap, STEP));
    assert_int_equal(notices, 0);
    assert_ok(rmh_set_max_bytes(heap, 2 * STEP));
    assert_int_equal(notices, 1);
    blocks_add(&blocks, heap, VALUE, STEP / VALUE);

    assert_ok(rmh_notify_room(heap, 2 * STEP));
    assert_int_equal(notices, 1);
    assert_status(rmh_set_max_bytes(heap, STEP), RMH_ERR_BUSY);
    assert_int_equal(notices, 2);
    finish(&blocks);
}

static void notice_comes_when_the_cap_leaves_only_the_headroom(void **state)
{
    (void)state;
    int notices = 0;
    heap = heap_open(&fake, CONFIG(.max_bytes = 8 * STEP, .headroom_bytes = 2 * STEP,
                                   .on_event = count_room_notices, .event_context = &notices));
    assert_ok(rmh_notify_room(heap, 3 * STEP));
    assert_int_equal(notices, 0);
    assert_ok(rmh_set_max_bytes(heap, 4 * STEP));
    assert_int_equal(notices, 1);

    assert_ok(rmh_set_max_bytes(heap, 3 * STEP));
    rmh_block_t block;
    assert_ok(rmh_alloc_block(heap, 2 * STEP, 0, RMH_USE_HEADROOM, &block));
    assert_ok(rmh_notify_room(heap, 2 * STEP));
    assert_int_equal(notices, 1);
    assert_ok(rmh_free(heap, block.address));
    assert_int_equal(notices, 2);
    heap_close(heap, &fake);
}

static void heap_that_starts_at_its_cap_grows_back_in_its_steps(void **state)
{
    (void)state;
    heap =
        heap_open(&fake, CONFIG(.initial_bytes = GIB, .max_bytes = GIB, .max_pool_bytes = GIB / 8));
    assert_ok(rmh_set_max_bytes(heap, GIB / 4));
    assert_ok(rmh_set_max_bytes(heap, GIB));
    blocks_t blocks = fill(MIB);
    assert_int_equal(blocks.count, GIB / MIB);
    assert_int_equal(stats_of(heap).pools, 8);
    finish(&blocks);
}

static void cheapest_pools_drain_and_go_on_draining(void **state)
{
    (void)state;
    open_steps(6);
    blocks_t blocks = fill(VALUE);
    free_in(&blocks, 1 << 1, SIZE_MAX);
    free_in(&blocks, 1 << 2 | 1 << 4, 2);
    assert_status(rmh_set_max_bytes(heap, 3 * STEP), RMH_ERR_BUSY);
    assert_int_equal(fake.bytes, 5 * STEP);
    assert_int_equal(draining(), 1 << 2 | 1 << 4);
    assert_status(try_alloc(heap, 64, 0, 0), RMH_ERR_FULL);
    assert_ok(rmh_check(heap));

    free_in(&blocks, 1 << 3, 7);
    assert_status(rmh_set_max_bytes(heap, 3 * STEP), RMH_ERR_BUSY);
    assert_int_equal(draining(), 1 << 2 | 1 << 4);
    free_in(&blocks, draining(), SIZE_MAX);
    assert_ok(rmh_set_max_bytes(heap, 3 * STEP));
    assert_int_equal(fake.bytes, 3 * STEP);
    assert_int_equal(fake.acquired, 6);
    finish(&blocks);
}

static void higher_cap_takes_back_all_but_pools_drained_by_name(void **state)
{
    (void)state;
    open_steps(4);
    blocks_t blocks = fill(VALUE);
    free_in(&blocks, 1 << 2, 1);
    free_in(&blocks, 1 << 3, 2);
    assert_status(rmh_drain_pool(heap, 1), RMH_ERR_BUSY);
    assert_status(rmh_set_max_bytes(heap, STEP), RMH_ERR_BUSY);
    assert_int_equal(draining(), 1 << 1 | 1 << 2 | 1 << 3);
    assert_status(rmh_set_max_bytes(heap, 2 * STEP), RMH_ERR_BUSY);
    assert_int_equal(draining(), 1 << 1 | 1 << 3);
    blocks_add(&blocks, heap, VALUE, 1);
    assert_status(rmh_drain_pool(heap, 3), RMH_ERR_BUSY);
    assert_ok(rmh_set_max_bytes(heap, 0));
    assert_int_equal(draining(), 1 << 1 | 1 << 3);
    finish(&blocks);
}

static void pool_longer_than_the_cap_goes_and_a_short_one_serves(void **state)
{
    (void)state;
    heap = heap_open(&fake, CONFIG(.initial_bytes = STEP));
    blocks_t blocks = {0};
    blocks_add(&blocks, heap, 8 * STEP, 1);
    assert_status(rmh_set_max_bytes(heap, 4 * STEP), RMH_ERR_BUSY);
    assert_int_equal(draining(), 1 << 2);
    assert_int_equal(count_that_fit(heap, VALUE), STEP / VALUE);
    blocks_free_all(&blocks, heap);
    assert_ok(rmh_maintain(heap));
    assert_int_equal(fake.bytes, STEP);
    assert_int_equal(count_that_fit(heap, VALUE), 4 * STEP / VALUE);
    finish(&blocks);
}

static void pools_that_a_peer_knows_count_until_it_has_gone(void **state)
{
    (void)state;
    open_steps(4);
    rmh_peer_t *peer;
    char news[RMH_NEWS_BYTES];
    size_t length;
    assert_ok(rmh_peer_add(heap, 0, &peer));
    assert_ok(rmh_peer_news(peer, news, sizeof news, &length));
    for (int repeat = 0; repeat < 2; repeat++) {
        assert_status(rmh_set_max_bytes(heap, 2 * STEP), RMH_ERR_AGAIN);
        assert_int_equal(stats_of(heap).registered_bytes, 2 * STEP);
        assert_int_equal(fake.bytes, 4 * STEP);
    }
    assert_ok(rmh_check(heap));
    rmh_peer_drop(peer);
    assert_ok(rmh_set_max_bytes(heap, 2 * STEP));
    assert_int_equal(fake.bytes, 2 * STEP);
    heap_close(heap, &fake);
}

static void thousands_of_pools_go_in_one_call(void **state)
{
    (void)state;
    size_t pool = page_size();
    heap = heap_open(&fake, CONFIG(.initial_bytes = 2000 * pool, .max_pool_bytes = pool));
    assert_ok(rmh_set_max_bytes(heap, 3 * pool));
    assert_int_equal(fake.bytes, 3 * pool);
    heap_close(heap, &fake);
}

static atomic_bool stop;
static atomic_size_t turns;

/* Keeps far less than the pools that stay have free, so the heap is never full. */
static void *churn(void *argument)
{
    random_t *random = argument;
    blocks_t blocks = {0};
    for (; !stop; turns++) {
        rmh_status_t status = blocks_alloc(&blocks, heap, random_size(random, 14), 0, 0);
        require(status == RMH_OK || status == RMH_ERR_AGAIN);
        if (blocks.count > 8) {
            blocks_free_at(&blocks, heap, random_below(random, blocks.count));
        }
    }
    blocks_free_all(&blocks, heap);
    return NULL;
}

static void cache_goes_down_and_up_while_threads_allocate(void **state)
{
    (void)state;
    open_steps(16);
    random_t random = random_from_environment();
    random_t seeds[3];
    pthread_t threads[COUNT_OF(seeds)];
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        seeds[i] = (random_t){random_next(&random)};
        threads[i] = thread_start(churn, &seeds[i]);
    }
    for (int round = 0; round < 4; round++) {
        for (size_t until = turns + 100; turns < until;) {
            sched_yield();
        }
        blocks_t values = {0};
        blocks_add(&values, heap, STEP / 2 + VALUE, 8); /* one to a pool, which leaves room */
        rmh_status_t status = rmh_set_max_bytes(heap, 4 * STEP);
        assert_status(status, RMH_ERR_BUSY);
        blocks_free_all(&values, heap);
        while (status == RMH_ERR_BUSY || status == RMH_ERR_AGAIN) {
            status = rmh_set_max_bytes(heap, 4 * STEP);
        }
        assert_ok(status);
        assert_in_range(stats_of(heap).registered_bytes, STEP, 4 * STEP);
        assert_ok(rmh_set_max_bytes(heap, 16 * STEP));
    }
    stop = true;
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        thread_join(threads[i]);
    }
    assert_int_equal(count_that_fit(heap, STEP), 16);
    heap_close(heap, &fake);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_caps_change_nothing),
        cmocka_unit_test(adopted_ranges_stay_and_count),
        cmocka_unit_test(defaults_follow_the_cap_and_settings_stay),
        cmocka_unit_test(notice_comes_when_the_cap_has_room_or_is_too_low),
        cmocka_unit_test(notice_comes_when_the_cap_leaves_only_the_headroom),
        cmocka_unit_test(heap_that_starts_at_its_cap_grows_back_in_its_steps),
        cmocka_unit_test(cheapest_pools_drain_and_go_on_draining),
        cmocka_unit_test(higher_cap_takes_back_all_but_pools_drained_by_name),
        cmocka_unit_test(pool_longer_than_the_cap_goes_and_a_short_one_serves),
        cmocka_unit_test(pools_that_a_peer_knows_count_until_it_has_gone),
        cmocka_unit_test(thousands_of_pools_go_in_one_call),
        cmocka_unit_test(cache_goes_down_and_up_while_threads_allocate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
