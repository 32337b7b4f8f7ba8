/* Freeing the victims makes room, at the least cost, and never takes a block that must stay. */
#include "support/blocks.h"
#include "support/fixture.h"
#include "support/peers.h"
#include "support/random.h"

#include <stdlib.h>

#define PAGE (4 * KIB)
#define EVICTION(...) ((rmh_eviction_t){.struct_size = sizeof(rmh_eviction_t), __VA_ARGS__})

enum {
    VICTIMS = 4096
};

static fake_provider_t fake;
static rmh_heap_t *heap;
static rmh_victim_t victims[VICTIMS];
static size_t count;
static size_t questions;

static rmh_status_t find(rmh_eviction_t request)
{
    count = SIZE_MAX;
    rmh_status_t status = rmh_find_victims(heap, &request, victims, VICTIMS, &count);
    assert_in_range(count, 0, status == RMH_OK ? VICTIMS : 0);
    return status;
}

/* Returns their bytes. */
static size_t evict(void)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        rmh_block_t block;
        uint64_t tag;
        assert_ok(rmh_block_of(heap, victims[i].address, &block));
        assert_ok(rmh_get_tag(heap, victims[i].address, &tag));
        assert_true(block.size == victims[i].size && tag == victims[i].tag);
        assert_ok(rmh_free(heap, victims[i].address));
        assert_status(rmh_block_of(heap, victims[i].address, &block), RMH_ERR_NOT_LIVE);
        bytes += victims[i].size;
    }
    return bytes;
}

static uint64_t cost_is_tag(void *context, const rmh_victim_t *candidate)
{
    (void)context;
    questions++;
    return candidate->tag;
}

/* In the order of their addresses, each tagged with 1. */
static blocks_t fill(size_t size)
{
    blocks_t blocks = {0};
    assert_int_not_equal(blocks_fill(&blocks, heap, size), RMH_OK);
    assert_true(blocks_sort_and_check_disjoint(&blocks));
    for (size_t i = 0; i < blocks.count; i++) {
        assert_ok(rmh_set_tag(heap, blocks.items[i].address, 1));
    }
    return blocks;
}

static void finish(blocks_t blocks)
{
    assert_ok(rmh_check(heap));
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
    free(blocks.items);
}

/* By trying every page. Each block's cost is its tag. */
static uint64_t least_cost(const blocks_t *blocks, const uint64_t *tags, rmh_eviction_t request)
{
    uint64_t least = RMH_KEEP;
    size_t length = (request.size + PAGE - 1) / PAGE * PAGE;
    for (const fake_mapping_t *pool = fake.mappings; pool; pool = pool->next) {
        for (char *at = pool->base; at + length <= pool->base + pool->length; at += PAGE) {
            uint64_t sum = 0;
            if ((uintptr_t)at % request.alignment != 0 ||
                (request.near && !range_contains(at, length, request.near))) {
                continue;
            }
            for (size_t i = 0; i < blocks->count && sum != RMH_KEEP; i++) {
                const char *start = blocks->items[i].address;
                if (start < at + length && start + blocks->items[i].size > at) {
                    sum = tags[i] == RMH_KEEP ? RMH_KEEP : sum + tags[i];
                }
            }
            least = sum < least ? sum : least;
        }
    }
    return least;
}

static void place_is_the_cheapest_of_all_or_of_those_with_near(void **state)
{
    (void)state;
    random_t random = random_from_environment();
    static uint64_t tags[1024];
    for (int round = 0; round < 6; round++) {
        heap = heap_open(&fake,
                         CONFIG(.max_bytes = 3 * MIB, .max_pool_bytes = MIB, .flags = RMH_FIXED));
        blocks_t blocks = {0};
        while (blocks_alloc(&blocks, heap, PAGE * random_size(&random, 5), 0, 0) == RMH_OK) {
        }
        for (size_t i = blocks.count / 8; i != 0; i--) {
            blocks_free_at(&blocks, heap, random_below(&random, blocks.count));
        }
        for (size_t i = 0; i < blocks.count; i++) {
            tags[i] = random_below(&random, 12) ? 1 + random_below(&random, 1000) : RMH_KEEP;
            assert_ok(rmh_set_tag(heap, blocks.items[i].address, tags[i]));
        }
        for (int question = 0; question < 60; question++) {
            rmh_eviction_t anywhere =
                EVICTION(.size = PAGE + random_below(&random, 700 * KIB), .cost = cost_is_tag,
                         .alignment = (size_t)1 << random_below(&random, 18));
            rmh_eviction_t request = anywhere;
            request.near = question % 3 ? fake.mappings->base + random_below(&random, MIB) : NULL;
            uint64_t overall = least_cost(&blocks, tags, anywhere);
            uint64_t nearby = least_cost(&blocks, tags, request);
            assert_status(find(request), overall == RMH_KEEP ? RMH_ERR_BUSY : RMH_OK);
            uint64_t sum = 0;
            for (size_t i = 0; i < count; i++) {
                assert_int_not_equal(victims[i].tag, RMH_KEEP);
                sum += victims[i].tag;
            }
            if (overall == 0 || (overall != RMH_KEEP && nearby != RMH_KEEP)) {
                assert_int_equal(sum, overall == 0 ? 0 : nearby);
            }
        }
        finish(blocks);
    }
}

static void one_eviction_always_makes_room_within_its_bound(void **state)
{
    (void)state;
    random_t random = random_from_environment();
    const struct {
        rmh_config_t config;
        unsigned size_bits;
    } runs[] = {
        {CONFIG(.max_bytes = 64 * MIB, .flags = RMH_FIXED), 21},
        {CONFIG(.max_bytes = 640 * GIB, .flags = RMH_FIXED), 32},
        {CONFIG(.max_bytes = 64 * MIB, .cache_bytes = 16 * MIB, .headroom_bytes = 2 * MIB), 21},
        {CONFIG(.max_bytes = 8 * MIB, .exact_sizes = {4160, 9000, 40000}, .flags = RMH_CHECKED),
         19},
    };
    for (size_t run = 0; run < COUNT_OF(runs); run++) {
        heap = heap_open(&fake, runs[run].config);
        void *recent[256] = {0};
        size_t evictions = 0;
        for (int put = 0; put < 8000; put++) {
            size_t size = random_size(&random, runs[run].size_bits);
            size_t alignment = put % 7 ? 0 : (size_t)1 << random_below(&random, 16);
            void **slot = &recent[random_below(&random, COUNT_OF(recent))];
            rmh_block_t block;
            if (rmh_alloc_block(heap, size, alignment, 0, &block) != RMH_OK) {
                assert_ok(find(EVICTION(.size = size, .alignment = alignment, .near = *slot)));
                assert_in_range(evict(), 1, size + ((size_t)2 << runs[run].size_bits));
                assert_ok(rmh_alloc_block(heap, size, alignment, 0, &block));
                evictions++;
            }
            assert_ok(rmh_set_tag(heap, block.address, put + 1));
            *slot = block.address;
        }
        assert_true(evictions > 100);
        assert_true(runs[run].config.max_bytes > GIB || rmh_check(heap) == RMH_OK); /* it is slow */
        assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
    }
}

static void small_request_costs_one_block_of_a_slab(void **state)
{
    (void)state;
    heap = heap_open(&fake, CONFIG(.max_bytes = MIB, .exact_sizes = {40000}));
    blocks_t blocks = fill(640);
    char *near = (char *)blocks.items[700].address + 639;
    assert_ok(find(EVICTION(.size = 100, .near = near)));
    assert_true(count == 1 && victims[0].address == blocks.items[700].address);

    assert_ok(rmh_set_tag(heap, near, 0));
    assert_ok(find(EVICTION(.size = 640, .near = near)));
    assert_true(count == 1 && victims[0].address != blocks.items[700].address);
    evict();
    assert_non_null(rmh_alloc(heap, 640));

    assert_ok(find(EVICTION(.size = 100, .alignment = 256)));
    assert_true(count > 1);
    evict();
    assert_ok(try_alloc(heap, 100, 256, 0));
    finish(blocks);
}

static void work_with_near_does_not_grow_with_the_heap(void **state)
{
    (void)state;
    for (int obstructed = 0; obstructed < 2; obstructed++) {
        size_t asked[2];
        for (int large = 0; large < 2; large++) {
            heap = heap_open(&fake,
                             CONFIG(.max_bytes = (large ? 1000 : 100) * MIB, .flags = RMH_FIXED));
            blocks_t blocks = fill(64 * KIB);
            assert_ok(rmh_set_tag(heap, blocks.items[800].address, obstructed ? RMH_KEEP : 1));
            questions = 0;
            assert_ok(find(
                EVICTION(.size = MIB, .near = blocks.items[800].address, .cost = cost_is_tag)));
            assert_int_equal(count, 16);
            asked[large] = questions;
            finish(blocks);
        }
        assert_int_equal(asked[0], asked[1]);
        assert_in_range(asked[0], 16, obstructed ? 256 : 64);
    }
}

static void blocks_that_one_free_would_not_end_are_never_named(void **state)
{
    (void)state;
    fake_provider_init(&fake);
    fake.writable = true;
    heap = heap_open_on(&fake, CONFIG(.max_bytes = 4 * MIB, .flags = RMH_FIXED));
    blocks_t blocks = fill(MIB);
    rmh_peer_t *peer;
    assert_ok(rmh_peer_add(heap, 1, &peer));
    assert_ok(rmh_retain(heap, blocks.items[0].address, NULL));
    assert_ok(rmh_lend(peer, blocks.items[1].address, 1, &(rmh_descriptor_t){0}));
    assert_ok(rmh_free_deferred(heap, blocks.items[2].address));
    assert_ok(rmh_set_tag(heap, blocks.items[3].address, 0));
    assert_status(find(EVICTION(.size = 1)), RMH_ERR_BUSY);
    assert_error_mentions("has no tag");
    assert_ok(find(EVICTION(.size = 1, .cost = cost_is_tag)));
    assert_true(count == 1 && victims[0].address == blocks.items[3].address);

    assert_ok(rmh_free(heap, blocks.items[0].address));
    assert_ok(find(EVICTION(.size = 1, .near = blocks.items[2].address)));
    assert_true(count == 1 && victims[0].address == blocks.items[0].address);
    finish(blocks);
}

static void short_list_takes_several_turns_and_no_more_blocks(void **state)
{
    (void)state;
    heap = heap_open(&fake, CONFIG(.max_bytes = 8 * MIB, .flags = RMH_FIXED));
    blocks_t blocks = fill(KIB);
    rmh_eviction_t request = EVICTION(.size = MIB, .near = blocks.items[4000].address);
    size_t bytes = 0;
    do {
        assert_ok(rmh_find_victims(heap, &request, victims, 7, &count));
        assert_in_range(count, 0, 7);
        bytes += evict();
    } while (count != 0);
    assert_in_range(bytes, MIB, MIB + 128 * KIB);
    assert_ok(try_alloc(heap, MIB, 0, 0));
    finish(blocks);
}

static void short_list_does_not_repeat_the_search(void **state)
{
    (void)state;
    heap = heap_open(&fake, CONFIG(.max_bytes = 4096 * PAGE, .flags = RMH_FIXED));
    blocks_t blocks = fill(PAGE);
    rmh_eviction_t request =
        EVICTION(.size = 1024 * PAGE, .near = blocks.items[2048].address, .cost = cost_is_tag);
    size_t bytes = questions = 0;
    do {
        assert_ok(rmh_find_victims(heap, &request, victims, 4, &count));
        bytes += evict();
    } while (count != 0);
    assert_int_equal(bytes, request.size);
    assert_in_range(questions, 1, 4 * 1024);
    finish(blocks);
}

static void costs_add_up_without_wrapping(void **state)
{
    (void)state;
    heap = heap_open(&fake, CONFIG(.max_bytes = 4 * MIB, .flags = RMH_FIXED));
    blocks_t blocks = fill(MIB);
    const uint64_t costs[] = {RMH_KEEP - 1, 3, UINT64_C(1) << 62, UINT64_C(3) << 62};
    for (size_t i = 0; i < COUNT_OF(costs); i++) {
        assert_ok(rmh_set_tag(heap, blocks.items[i].address, costs[i]));
    }
    assert_ok(find(EVICTION(.size = 2 * MIB, .cost = cost_is_tag)));
    assert_true(count == 2 && victims[0].tag == 3);
    finish(blocks);
}

static void whole_pools_go_only_where_they_can_be_recycled(void **state)
{
    (void)state;
    for (int way = 0; way < 4; way++) {
        bool at_provider = way & 1;
        fake_provider_init(&fake);
        fake.limit_bytes = at_provider ? 32 * MIB : SIZE_MAX;
        heap = heap_open_on(&fake, CONFIG(.max_bytes = at_provider ? 0 : 32 * MIB,
                                          .flags = way & 2 ? RMH_RECYCLE_POOLS : 0));
        blocks_t blocks = fill(256 * KIB);
        rmh_eviction_t request = EVICTION(.size = 20 * MIB, .near = blocks.items[0].address);
        if (!(way & 2)) {
            assert_status(find(request), RMH_ERR_TOO_BIG);
            assert_error_mentions("RMH_RECYCLE_POOLS");
            finish(blocks);
            continue;
        }
        assert_status(find(EVICTION(.size = 33 * MIB)), RMH_ERR_TOO_BIG);
        assert_ok(rmh_set_tag(heap, request.near, 0));
        assert_status(find(EVICTION(.size = 32 * MIB)), RMH_ERR_BUSY);
        assert_ok(rmh_set_tag(heap, request.near, 1));

        rmh_peer_t *peer = at_provider ? NULL : peer_told_of_pools(heap);
        assert_ok(find(request));
        assert_in_range(evict(), 20 * MIB, 31 * MIB);
        assert_true(find(request) == RMH_OK && count == 0);
        if (peer) {
            assert_status(try_alloc(heap, request.size, 0, 0), RMH_ERR_AGAIN);
            assert_status(find(request), RMH_ERR_AGAIN);
            assert_error_mentions("peers");
            peer_catch_up(peer);
        }
        assert_ok(try_alloc(heap, request.size, 0, 0));
        finish(blocks);
    }
}

static void nothing_is_named_while_growth_or_a_cache_has_room(void **state)
{
    (void)state;
    heap = heap_open(&fake, CONFIG(.max_bytes = 2 * MIB, .flags = RMH_MAINTAINED));
    assert_status(find(EVICTION(.size = MIB)), RMH_ERR_AGAIN);
    assert_ok(rmh_maintain(heap));
    assert_true(find(EVICTION(.size = MIB)) == RMH_OK && count == 0);
    heap_close(heap, &fake);

    heap = heap_open(&fake, CONFIG(.max_bytes = 2 * MIB));
    assert_true(find(EVICTION(.size = MIB)) == RMH_OK && count == 0 && fake.attempts == 0);
    sleeper_t sleeper;
    sleeper_start(&sleeper, heap, 64 * KIB);
    assert_ok(rmh_free(heap, sleeper.block));
    assert_true(find(EVICTION(.size = 2 * MIB)) == RMH_OK && count == 0);
    sleeper_finish(&sleeper);
    heap_close(heap, &fake);
}

static uint64_t free_all_and_trim(void *blocks, const rmh_victim_t *candidate)
{
    (void)candidate;
    if (((blocks_t *)blocks)->count != 0) {
        blocks_free_all(blocks, heap);
        assert_int_not_equal(rmh_trim(heap, 0), 0);
    }
    return 1;
}

static void cost_function_may_even_release_the_pool(void **state)
{
    (void)state;
    heap = heap_open(&fake, CONFIG(.max_bytes = 4 * MIB));
    blocks_t blocks = fill(KIB);
    assert_ok(find(EVICTION(.size = MIB, .cost = free_all_and_trim, .context = &blocks)));
    assert_int_equal(count, 0);
    heap_close(heap, &fake);
}

static void bad_arguments_name_nothing(void **state)
{
    (void)state;
    heap = heap_open(&fake, CONFIG(.max_bytes = MIB));
    blocks_t blocks = fill(MIB);
    rmh_eviction_t request = EVICTION(.size = 1);
    assert_status(rmh_find_victims(NULL, &request, victims, 1, &count), RMH_ERR_INVALID);
    assert_status(rmh_find_victims(heap, NULL, victims, 1, &count), RMH_ERR_INVALID);
    assert_status(rmh_find_victims(heap, &request, NULL, 1, &count), RMH_ERR_INVALID);
    assert_status(rmh_find_victims(heap, &request, victims, 0, &count), RMH_ERR_INVALID);
    assert_status(rmh_find_victims(heap, &request, victims, 1, NULL), RMH_ERR_INVALID);
    assert_status(find((rmh_eviction_t){.size = 1}), RMH_ERR_INVALID);
    assert_status(find(EVICTION(.size = 1, .alignment = 3)), RMH_ERR_INVALID);
    assert_status(find(EVICTION(.size = SIZE_MAX)), RMH_ERR_TOO_BIG);
    assert_true(find(EVICTION(.near = (void *)UINTPTR_MAX)) == RMH_OK && count == 1);
    assert_error_mentions("ask for less");
    finish(blocks);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(place_is_the_cheapest_of_all_or_of_those_with_near),
        cmocka_unit_test(one_eviction_always_makes_room_within_its_bound),
        cmocka_unit_test(small_request_costs_one_block_of_a_slab),
        cmocka_unit_test(work_with_near_does_not_grow_with_the_heap),
        cmocka_unit_test(blocks_that_one_free_would_not_end_are_never_named),
        cmocka_unit_test(short_list_takes_several_turns_and_no_more_blocks),
        cmocka_unit_test(short_list_does_not_repeat_the_search),
        cmocka_unit_test(costs_add_up_without_wrapping),
        cmocka_unit_test(whole_pools_go_only_where_they_can_be_recycled),
        cmocka_unit_test(nothing_is_named_while_growth_or_a_cache_has_room),
        cmocka_unit_test(cost_function_may_even_release_the_pool),
        cmocka_unit_test(bad_arguments_name_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
