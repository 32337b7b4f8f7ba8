/* Heaps whose only pools are the caller's ranges, and the bytes in use. */

#include <sys/mman.h>

#include "support/blocks.h"
#include "support/fixture.h"

#define PLAIN (RMH_ADOPTED_ONLY | RMH_NO_UCX)

static rmh_region_t map_range(size_t length)
{
    void *base = mmap(NULL, length, PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_ptr_not_equal(base, MAP_FAILED);
    return (rmh_region_t){.base = base, .length = length};
}

static void close_with(rmh_heap_t *heap, rmh_region_t range)
{
    assert_ok(rmh_check(heap));
    assert_ok(rmh_heap_destroy(heap, 0));
    assert_int_equal(munmap(range.base, range.length), 0);
}

static void assert_advises_adoption(rmh_status_t status, rmh_status_t expected)
{
    assert_status(status, expected);
    assert_error_mentions("adopt");
}

static void assert_every_call_refuses(rmh_heap_t *heap, size_t size, rmh_status_t expected)
{
    rmh_block_t blocks[4];
    void *addresses[2];
    size_t count;
    assert_advises_adoption(try_alloc(heap, size, 0, 0), expected);
    assert_advises_adoption(try_alloc(heap, size, 0, RMH_NO_WAIT), expected);
    assert_advises_adoption(try_alloc(heap, size, 64 * KIB, 0), expected);
    assert_advises_adoption(rmh_fits(heap, size, 0), expected);
    assert_advises_adoption(rmh_reserve(heap, size, 1), expected);
    assert_advises_adoption(rmh_reserve(heap, size, 2), expected);
    assert_advises_adoption(rmh_alloc_batch(heap, size, 0, 0, 2, addresses), expected);
    assert_advises_adoption(rmh_alloc_wait(heap, size, 0, 0, 1000, blocks), expected);
    assert_status(rmh_alloc_vector(heap, size, 0, 0, 0, blocks, 4, &count), expected);
    assert_ok(rmh_maintain(heap));
}

static void it_never_grows_and_says_why(void **state)
{
    (void)state;
    static const uint64_t flags[] = {0, RMH_MAINTAINED, RMH_RECYCLE_POOLS, RMH_NO_CACHE};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        fake_provider_t fake;
        rmh_heap_t *heap =
            heap_open(&fake, CONFIG(.flags = RMH_ADOPTED_ONLY | flags[i], .spare_bytes = 8 * MIB));
        assert_every_call_refuses(heap, 64, RMH_ERR_FULL);
        assert_every_call_refuses(heap, MIB, RMH_ERR_FULL);

        rmh_region_t range = map_range(4 * MIB);
        assert_ok(rmh_adopt(heap, &range, RMH_REGISTERED));
        assert_every_call_refuses(heap, 5 * MIB, RMH_ERR_TOO_BIG);
        rmh_eviction_t request = {.struct_size = sizeof request, .size = 5 * MIB};
        size_t count;
        assert_advises_adoption(rmh_find_victims(heap, &request, &(rmh_victim_t){0}, 1, &count),
                                RMH_ERR_TOO_BIG);

        void *all = must_alloc_block(heap, 4 * MIB).address;
        assert_every_call_refuses(heap, 64, RMH_ERR_FULL);
        assert_every_call_refuses(heap, MIB, RMH_ERR_FULL);
        assert_ok(rmh_free(heap, all));
        assert_int_equal(rmh_trim(heap, 0), 0);
        assert_int_equal(fake.attempts, 0);
        close_with(heap, range);
    }
}

static void any_range_of_whole_pages_is_used_to_its_end(void **state)
{
    (void)state;
    static const size_t pages[] = {1, 3, 9, 17, 257, 10001};
    for (size_t i = 0; i < COUNT_OF(pages); i++) {
        rmh_heap_t *heap = heap_open_with(CONFIG(.flags = PLAIN, .cache_bytes = 64 * MIB));
        rmh_region_t range = map_range(pages[i] * page_size());
        assert_ok(rmh_adopt(heap, &range, 0));
        assert_ok(try_alloc(heap, 64, 0, RMH_ZERO));
        assert_ok(try_alloc(heap, range.length, 0, 0));
        assert_status(try_alloc(heap, range.length + 1, 0, 0), RMH_ERR_TOO_BIG);
        assert_int_equal(count_that_fit(heap, page_size()), pages[i]);
        close_with(heap, range);
    }
}

static void an_adoption_gives_notice_of_room_within_the_cap(void **state)
{
    (void)state;
    int notices = 0;
    rmh_heap_t *heap =
        heap_open_with(CONFIG(.flags = PLAIN, .max_bytes = 3 * MIB, .on_event = count_room_notices,
                              .event_context = &notices));
    assert_status(try_alloc(heap, MIB, 0, 0), RMH_ERR_FULL);
    assert_ok(rmh_notify_room(heap, MIB));
    assert_int_equal(notices, 0);
    rmh_region_t range = map_range(4 * MIB);
    assert_ok(rmh_adopt(heap, &(rmh_region_t){.base = range.base, .length = 2 * MIB}, 0));
    assert_int_equal(notices, 1);
    rmh_region_t rest = {.base = (char *)range.base + 2 * MIB, .length = 2 * MIB};
    assert_status(rmh_adopt(heap, &rest, 0), RMH_ERR_FULL);
    close_with(heap, range);
}

static void settings_that_need_other_pools_are_refused(void **state)
{
    (void)state;
    const rmh_config_t configs[] = {CONFIG(.flags = PLAIN | RMH_FIXED, .max_bytes = MIB),
                                    CONFIG(.flags = PLAIN, .initial_bytes = MIB),
                                    CONFIG(.flags = PLAIN, .headroom_bytes = MIB)};
    static const char *const names[] = {"RMH_FIXED", "initial_bytes", "headroom_bytes"};
    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        rmh_heap_t *heap;
        assert_status(rmh_heap_create(&configs[i], &heap), RMH_ERR_INVALID);
        assert_error_mentions(names[i]);
    }
}

static void assert_used_bytes_match_the_pools(const rmh_heap_t *heap)
{
    size_t used = 0;
    rmh_pool_stats_t pool = {.struct_size = sizeof pool};
    while (rmh_heap_pool_stats(heap, pool.id, &pool) == RMH_OK) {
        used += pool.length - pool.free_bytes;
    }
    assert_int_equal(rmh_used_bytes(heap), used);
}

static void used_bytes_are_the_pages_that_are_not_free(void **state)
{
    (void)state;
    assert_int_equal(rmh_used_bytes(NULL), 0);
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(
        &fake, CONFIG(.max_bytes = 64 * MIB, .max_pool_bytes = 4 * MIB, .headroom_bytes = 4 * MIB));
    assert_int_equal(rmh_used_bytes(heap), 0);
    blocks_t blocks = {0};
    for (size_t i = 0; blocks_alloc(&blocks, heap, 100 << i % 13, 0, RMH_USE_HEADROOM) == RMH_OK;
         i++) {
        if (i % 3 == 0) {
            blocks_free_at(&blocks, heap, i * 7 % blocks.count);
            assert_used_bytes_match_the_pools(heap);
        }
    }
    assert_in_range(rmh_used_bytes(heap), 60 * MIB, 64 * MIB);
    assert_status(rmh_set_max_bytes(heap, 32 * MIB), RMH_ERR_BUSY);
    while (blocks.count != 0) { /* The holes of draining pools are unused too. */
        blocks_free_at(&blocks, heap, blocks.count / 2);
        assert_used_bytes_match_the_pools(heap);
    }
    blocks_free_all(&blocks, heap);
    rmh_trim(heap, 16 * MIB);
    assert_int_equal(rmh_used_bytes(heap), 0);
    heap_close(heap, &fake);
}

static void a_status_has_the_name_of_its_constant(void **state)
{
    (void)state;
    assert_string_equal(rmh_status_name(RMH_OK), "RMH_OK");
    assert_string_equal(rmh_status_name(RMH_ERR_FULL), "RMH_ERR_FULL");
    assert_string_equal(rmh_status_name(RMH_ERR_IO), "RMH_ERR_IO");
    assert_string_equal(rmh_status_name((rmh_status_t)(RMH_ERR_IO + 1)), "unknown");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_never_grows_and_says_why),
        cmocka_unit_test(any_range_of_whole_pages_is_used_to_its_end),
        cmocka_unit_test(an_adoption_gives_notice_of_room_within_the_cap),
        cmocka_unit_test(settings_that_need_other_pools_are_refused),
        cmocka_unit_test(used_bytes_are_the_pages_that_are_not_free),
        cmocka_unit_test(a_status_has_the_name_of_its_constant),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
