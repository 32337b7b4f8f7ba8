/* rmh_alloc_evicting clears no more than it needs, keeps what it clears, and loses no memory. */
#include "support/blocks.h"
#include "support/fixture.h"
#include "support/random.h"

#include <stdlib.h>

#define PAGE (4 * KIB)
#define EVICTION(...) ((rmh_eviction_t){.struct_size = sizeof(rmh_eviction_t), __VA_ARGS__})

static fake_provider_t fake;
static rmh_heap_t *heap;
static rmh_block_t got;
static size_t offers, evicted_bytes, questions;
static void *first_offered;

static void leave(void *context, const rmh_victim_t *victim)
{
    (void)context;
    first_offered = offers++ == 0 ? victim->address : first_offered;
}

static void drop(void *context, const rmh_victim_t *victim)
{
    leave(context, victim);
    evicted_bytes += victim->size;
    require(rmh_free(heap, victim->address) == RMH_OK);
}

static uint64_t cost_is_one(void *context, const rmh_victim_t *candidate)
{
    (void)context;
    (void)candidate;
    questions++;
    return 1;
}

/* The block is tagged with 1. */
static rmh_status_t put(rmh_eviction_t request, rmh_evict_fn *evict)
{
    offers = evicted_bytes = questions = 0;
    rmh_status_t status = rmh_alloc_evicting(heap, &request, evict, 0, &got);
    if (status == RMH_OK) {
        assert_true(got.size >= request.size);
        assert_true(request.alignment == 0 || (uintptr_t)got.address % request.alignment == 0);
        assert_ok(rmh_set_tag(heap, got.address, 1));
    }
    return status;
}

/* Opens a heap and fills it. The blocks are in the order of their addresses. */
static blocks_t open_full(rmh_config_t config, size_t size, uint64_t tag)
{
    heap = heap_open(&fake, config);
    blocks_t blocks = {0};
    assert_status(blocks_fill(&blocks, heap, size), RMH_ERR_FULL);
    assert_true(blocks_sort_and_check_disjoint(&blocks));
    for (size_t i = 0; i < blocks.count; i++) {
        assert_ok(rmh_set_tag(heap, blocks.items[i].address, tag));
    }
    return blocks;
}

static rmh_config_t fixed(size_t bytes)
{
    return CONFIG(.max_bytes = bytes, .flags = RMH_FIXED);
}

static void finish(blocks_t blocks)
{
    assert_ok(rmh_check(heap));
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
    free(blocks.items);
}

static void any_request_is_served_within_its_bound(void **state)
{
    (void)state;
    random_t random = random_from_environment();
    const unsigned flags[] = {RMH_FIXED, RMH_TRACK, RMH_CHECKED, RMH_NO_CACHE};
    for (size_t round = 0; round < COUNT_OF(flags); round++) {
        heap = heap_open(
            &fake, CONFIG(.max_bytes = 4 * MIB, .max_pool_bytes = 2 * MIB, .flags = flags[round]));
        void *earlier[64] = {0};
        for (int i = 0; i < 4000; i++) {
            size_t size = random_size(&random, 18);
            void **near = &earlier[random_below(&random, COUNT_OF(earlier))];
            size_t alignment = i % 8 ? 0 : (size_t)64 << random_below(&random, 10);
            assert_ok(
                put(EVICTION(.size = size, .alignment = alignment, .near = i % 3 ? *near : NULL),
                    drop));
            assert_in_range(evicted_bytes, 0, size + 3 * 256 * KIB);
            *near = got.address;
            if (i % 7 == 0) {
                assert_ok(rmh_free(heap, got.address));
            }
        }
        assert_in_range(stats_of(heap).live_bytes, 3 * MIB, 4 * MIB);
        finish((blocks_t){0});
    }
}

static void drop_and_steal(void *context, const rmh_victim_t *victim)
{
    drop(context, victim);
    require(try_alloc(heap, 1, 0, 0) == RMH_ERR_FULL);
}

static void *drop_in_thread(void *victim)
{
    drop_and_steal(NULL, victim);
    return NULL;
}

static void drop_elsewhere(void *context, const rmh_victim_t *victim)
{
    (void)context;
    thread_join(thread_start(drop_in_thread, (void *)victim));
}

static void cleared_room_is_its_own_whoever_frees(void **state)
{
    (void)state;
    const size_t sizes[] = {512, 2 * PAGE, 128 * KIB};
    for (size_t i = 0; i < 4 * COUNT_OF(sizes); i++) {
        blocks_t blocks = open_full(fixed(MIB), sizes[i / 4], i % 2);
        /* The place has free memory too, which a cache has at first. */
        size_t near = blocks.count / 2;
        assert_ok(rmh_free(heap, blocks.items[near + 1].address));
        size_t size = 4 * (sizes[i / 4] < PAGE ? PAGE : sizes[i / 4]);
        assert_ok(
            put(EVICTION(.size = size, .near = blocks.items[near].address, .cost = cost_is_one),
                i % 4 < 2 ? drop_and_steal : drop_elsewhere));
        assert_ptr_equal(first_offered, blocks.items[near].address);
        finish(blocks);
    }
}

static void drop_and_evict(void *context, const rmh_victim_t *victim)
{
    drop(context, victim);
    rmh_block_t inner;
    rmh_eviction_t request = EVICTION(.size = PAGE, .near = victim->address);
    assert_ok(rmh_alloc_evicting(heap, &request, drop, 0, &inner));
}

static void callback_may_evict_too(void **state)
{
    (void)state;
    blocks_t blocks = open_full(fixed(16 * PAGE), PAGE, 1);
    assert_ok(put(EVICTION(.size = 4 * PAGE, .near = blocks.items[8].address), drop_and_evict));
    assert_int_equal(offers, 8);
    finish(blocks);
}

static void near_is_offered_first_even_if_retained(void **state)
{
    (void)state;
    blocks_t blocks = open_full(fixed(16 * PAGE), PAGE, 1);
    char *near = blocks.items[8].address;
    assert_ok(rmh_retain(heap, near, NULL));
    assert_ok(put(EVICTION(.size = 2 * PAGE, .near = near + 1), drop));
    assert_true(first_offered == near && offers == 3);
    assert_false(range_contains(got.address, got.size, near));
    assert_ok(rmh_free(heap, near));
    finish(blocks);
}

static void drop_unless_context(void *kept, const rmh_victim_t *victim)
{
    (victim->address == kept ? leave : drop)(NULL, victim);
}

static void victim_that_stays_sends_it_elsewhere(void **state)
{
    (void)state;
    blocks_t blocks = open_full(fixed(16 * PAGE), PAGE, 1);
    void *kept = blocks.items[2].address;
    assert_ok(put(EVICTION(.size = 4 * PAGE, .near = blocks.items[0].address, .context = kept),
                  drop_unless_context));
    assert_false(range_contains(got.address, got.size, kept));
    assert_int_equal(evicted_bytes, 6 * PAGE);
    finish(blocks);
}

static void failure_offers_each_block_once_and_keeps_nothing(void **state)
{
    (void)state;
    for (int has_near = 0; has_near < 2; has_near++) {
        blocks_t blocks = open_full(fixed(8192 * PAGE), PAGE, 1);
        assert_ok(rmh_free(heap, blocks.items[9].address));
        void *near = has_near ? blocks.items[4000].address : NULL;
        assert_status(put(EVICTION(.size = 2 * PAGE, .near = near, .cost = cost_is_one), leave),
                      RMH_ERR_BUSY);
        assert_in_range(offers, blocks.count / 2 - 1, blocks.count);
        assert_in_range(questions, 1, 40 * blocks.count);
        assert_ok(try_alloc(heap, PAGE, 0, 0));
        finish(blocks);
    }
}

static void hand_goes_round_all_pools_at_a_constant_cost(void **state)
{
    (void)state;
    rmh_config_t config = fixed(16 * MIB);
    config.max_pool_bytes = 4 * MIB;
    blocks_t blocks = open_full(config, PAGE, 2);
    for (size_t i = 0; i < blocks.count; i++) {
        assert_ok(put(EVICTION(.size = PAGE, .cost = cost_is_one), drop));
        assert_true(offers == 1 && questions <= 4);
    }
    for (size_t i = 0; i < blocks.count; i++) {
        uint64_t tag;
        assert_ok(rmh_get_tag(heap, blocks.items[i].address, &tag));
        assert_int_equal(tag, 1);
    }
    finish(blocks);
}

static void nothing_goes_while_there_is_room_or_no_hope(void **state)
{
    (void)state;
    rmh_config_t config = CONFIG(.max_bytes = 4 * MIB, .max_pool_bytes = 2 * MIB);
    blocks_t blocks = open_full(config, 128 * KIB, 1);
    void *near = blocks.items[0].address;
    assert_status(put(EVICTION(.size = 3 * MIB, .near = near), leave), RMH_ERR_TOO_BIG);
    assert_int_equal(offers, 0);
    assert_ok(put(EVICTION(.size = 128 * KIB, .near = near), drop));
    assert_ok(rmh_set_max_bytes(heap, 8 * MIB));
    for (int i = 0; i < 32; i++) {
        assert_ok(put(EVICTION(.size = 128 * KIB, .near = near), drop));
        assert_int_equal(offers, 0);
    }
    finish(blocks);
}

static void no_room_is_cleared_in_a_draining_pool(void **state)
{
    (void)state;
    rmh_config_t config = CONFIG(.max_bytes = 4 * MIB, .max_pool_bytes = 2 * MIB);
    blocks_t blocks = open_full(config, 128 * KIB, 1);
    assert_status(rmh_set_max_bytes(heap, 2 * MIB), RMH_ERR_BUSY);
    const rmh_region_t *serving = NULL;
    for (size_t i = 0; i < blocks.count; i += 2) {
        assert_ok(put(EVICTION(.size = 128 * KIB, .near = blocks.items[i].address), drop));
        serving = serving ? serving : got.region;
        assert_ptr_equal(got.region, serving);
    }
    finish(blocks);
}

static void short_pools_go_only_if_they_can_be_recycled(void **state)
{
    (void)state;
    for (unsigned recycle = 0; recycle < 2; recycle++) {
        rmh_config_t config = CONFIG(.max_bytes = 12 * MIB, .flags = recycle * RMH_RECYCLE_POOLS);
        blocks_t blocks = open_full(config, PAGE, 1);
        assert_status(put(EVICTION(.size = 11 * MIB, .near = blocks.items[0].address), drop),
                      recycle ? RMH_OK : RMH_ERR_TOO_BIG);
        assert_int_equal(offers != 0, recycle);
        finish(blocks);
    }
}

static void bad_arguments_evict_nothing(void **state)
{
    (void)state;
    blocks_t blocks = open_full(fixed(16 * PAGE), PAGE, 1);
    rmh_eviction_t request = EVICTION(.size = PAGE);
    offers = 0;
    assert_status(rmh_alloc_evicting(NULL, &request, drop, 0, &got), RMH_ERR_INVALID);
    assert_status(rmh_alloc_evicting(heap, NULL, drop, 0, &got), RMH_ERR_INVALID);
    assert_status(rmh_alloc_evicting(heap, &request, NULL, 0, &got), RMH_ERR_INVALID);
    assert_status(rmh_alloc_evicting(heap, &request, drop, 1U << 30, &got), RMH_ERR_INVALID);
    assert_status(rmh_alloc_evicting(heap, &request, drop, 0, NULL), RMH_ERR_INVALID);
    assert_int_equal(offers, 0);
    assert_status(put((rmh_eviction_t){.size = 1}, drop), RMH_ERR_INVALID);
    assert_status(put(EVICTION(.size = 1, .alignment = 3), drop), RMH_ERR_INVALID);
    assert_status(put(EVICTION(.size = SIZE_MAX), drop), RMH_ERR_TOO_BIG);
    assert_ok(put(EVICTION(.near = (void *)UINTPTR_MAX), drop));
    assert_error_mentions("ask for less");
    finish(blocks);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_request_is_served_within_its_bound),
        cmocka_unit_test(cleared_room_is_its_own_whoever_frees),
        cmocka_unit_test(callback_may_evict_too),
        cmocka_unit_test(near_is_offered_first_even_if_retained),
        cmocka_unit_test(victim_that_stays_sends_it_elsewhere),
        cmocka_unit_test(failure_offers_each_block_once_and_keeps_nothing),
        cmocka_unit_test(hand_goes_round_all_pools_at_a_constant_cost),
        cmocka_unit_test(nothing_goes_while_there_is_room_or_no_hope),
        cmocka_unit_test(no_room_is_cleared_in_a_draining_pool),
        cmocka_unit_test(short_pools_go_only_if_they_can_be_recycled),
        cmocka_unit_test(bad_arguments_evict_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
