/* Who frees a block, and how: sizes, batches, references, cache handles and checked heaps. */

#include "support/blocks.h"
#include "support/fixture.h"

static void cache_and_store_agree_on_the_class_of_every_size(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    for (size_t usable = 0; usable <= 4 * MIB;) {
        size_t least = usable + 1;
        rmh_block_t block; /* The first of its class, so it comes from the store. */
        assert_ok(rmh_alloc_block(heap, least, 0, 0, &block));
        usable = block.size;
        assert_ok(rmh_free_sized(heap, block.address, least));
        const size_t edges[] = {least, usable};
        for (size_t i = 0; i < COUNT_OF(edges); i++) {
            assert_ptr_equal(rmh_alloc(heap, edges[i]), block.address);
            assert_status(rmh_free_sized(heap, block.address, usable + 1), RMH_ERR_INVALID);
            assert_ok(rmh_free_sized(heap, block.address, edges[i]));
        }
    }
    assert_ok(rmh_check(heap));
    heap_close(heap, &fake);
}

static void sized_free_refuses_more_than_the_block_has(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    for (size_t size = 1; size < 16 * MIB; size *= 7) {
        rmh_block_t block;
        assert_ok(rmh_alloc_block(heap, size, 0, 0, &block));
        assert_status(rmh_free_sized(heap, block.address, block.size + 1), RMH_ERR_INVALID);
        assert_status(rmh_free_sized(heap, block.address, SIZE_MAX), RMH_ERR_INVALID);
        assert_status(rmh_free_sized(NULL, block.address, size), RMH_ERR_INVALID);
        assert_ok(rmh_free_sized(heap, block.address, size));
        assert_status(rmh_free_sized(heap, block.address, size), RMH_ERR_NOT_LIVE);
        assert_ok(rmh_free_sized(heap, rmh_alloc(heap, size), 0));
        assert_ok(rmh_check(heap));
    }
    assert_ok(rmh_free_sized(heap, NULL, 64));
    heap_close(heap, &fake);
}

static void batch_is_granted_whole_or_not_at_all(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_bytes = MIB));
    void *addresses[16];
    void *obstacle = rmh_alloc(heap, 64 * KIB);
    assert_status(rmh_alloc_batch(heap, 64 * KIB, 0, 0, 16, addresses), RMH_ERR_FULL);
    assert_ok(rmh_free(heap, obstacle));
    assert_status(rmh_alloc_batch(heap, 64, 0, 0, SIZE_MAX, addresses), RMH_ERR_TOO_BIG);
    assert_status(rmh_alloc_batch(heap, 64, 3, 0, 2, addresses), RMH_ERR_INVALID);
    assert_status(rmh_alloc_batch(heap, 64, 0, 0, 2, NULL), RMH_ERR_INVALID);
    assert_status(rmh_alloc_batch(NULL, 64, 0, 0, 2, addresses), RMH_ERR_INVALID);
    assert_ok(rmh_alloc_batch(heap, 64, 0, 0, 0, addresses));
    assert_int_equal(stats_of(heap).live_blocks, 0);

    assert_ok(rmh_alloc_batch(heap, 64 * KIB, 0, 0, 16, addresses));
    assert_int_equal(stats_of(heap).live_bytes, MIB);
    assert_status(rmh_free_batch(heap, 16, NULL), RMH_ERR_INVALID);
    assert_ok(rmh_free_batch(heap, 16, addresses));
    heap_close(heap, &fake);
}

static void batch_free_goes_on_past_bad_addresses(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    void *twice = rmh_alloc(heap, 64);
    void *addresses[] = {twice, &fake, NULL, twice, rmh_alloc(heap, 5 * MIB)};
    assert_status(rmh_free_batch(heap, COUNT_OF(addresses), addresses), RMH_ERR_NOT_LIVE);
    heap_close(heap, &fake);
}

static void assert_last_of_many_frees_counts(rmh_heap_t *heap, size_t size)
{
    const unsigned references = 300;
    char *address = rmh_alloc(heap, size);
    rmh_block_t block;
    for (unsigned i = 0; i < references; i++) {
        assert_ok(rmh_retain(heap, address + size - 1, &block));
        assert_ptr_equal(block.address, address);
    }
    assert_ok(rmh_check(heap));
    assert_int_equal(stats_of(heap).live_blocks, 1);
    assert_status(rmh_heap_destroy(heap, 0), RMH_ERR_BUSY);
    for (unsigned i = 0; i < references; i++) {
        assert_ok(i % 2 ? rmh_free(heap, address) : rmh_free_sized(heap, address, size));
        assert_ok(rmh_block_of(heap, address, &block));
    }
    assert_ok(rmh_free(heap, address));
    assert_status(rmh_free(heap, address), RMH_ERR_NOT_LIVE);
    assert_status(rmh_retain(heap, address, NULL), RMH_ERR_NOT_LIVE);
}

static void last_reference_frees_the_block(void **state)
{
    (void)state;
    const uint64_t flags[] = {0, RMH_NO_CACHE, RMH_CHECKED, RMH_TRACK, RMH_NO_MEMBARRIER};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        fake_provider_t fake;
        rmh_heap_t *heap = heap_open(&fake, CONFIG(.flags = flags[i]));
        assert_last_of_many_frees_counts(heap, 64);
        assert_last_of_many_frees_counts(heap, 64);
        assert_last_of_many_frees_counts(heap, 5 * MIB);
        assert_status(rmh_retain(heap, &fake, NULL), RMH_ERR_NOT_FOUND);
        assert_status(rmh_retain(NULL, &fake, NULL), RMH_ERR_INVALID);
        heap_close(heap, &fake);
    }
}

typedef struct fiber {
    rmh_cache_t *cache;
    rmh_block_t block;
} fiber_t;

static void *run_fiber(void *argument)
{
    fiber_t *fiber = argument;
    require(rmh_cache_free(fiber->cache, fiber->block.address) == RMH_OK);
    require(rmh_cache_alloc(fiber->cache, KIB, 0, 0, &fiber->block) == RMH_OK);
    return NULL;
}

static void handle_keeps_its_blocks_from_thread_to_thread(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    fiber_t fiber = {0};
    assert_ok(rmh_cache_create(heap, &fiber.cache));
    run_fiber(&fiber);
    void *address = fiber.block.address;
    for (int i = 0; i < 4; i++) {
        thread_join(thread_start(run_fiber, &fiber));
        assert_ptr_equal(fiber.block.address, address);
    }
    assert_ok(rmh_cache_free(fiber.cache, address));
    assert_true(stats_of(heap).cached_bytes > 0);
    rmh_cache_destroy(fiber.cache);
    assert_int_equal(stats_of(heap).cached_bytes, 0);
    assert_ok(rmh_check(heap));
    heap_close(heap, &fake);
}

static void idle_handle_hoards_nothing_and_ends_with_its_heap(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_bytes = MIB));
    fiber_t fiber = {0};
    assert_ok(rmh_cache_create(heap, &fiber.cache));
    run_fiber(&fiber);
    assert_ok(rmh_free(heap, fiber.block.address));
    assert_int_equal(count_that_fit(heap, 4 * KIB), 256);
    heap_close(heap, &fake);
}

static void handle_refuses_bad_input(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    rmh_cache_t *cache;
    rmh_block_t block;
    assert_status(rmh_cache_create(NULL, &cache), RMH_ERR_INVALID);
    assert_status(rmh_cache_create(heap, NULL), RMH_ERR_INVALID);
    assert_ok(rmh_cache_create(heap, &cache));
    assert_status(rmh_cache_alloc(NULL, 64, 0, 0, &block), RMH_ERR_INVALID);
    assert_status(rmh_cache_alloc(cache, 64, 0, 0, NULL), RMH_ERR_INVALID);
    assert_status(rmh_cache_alloc(cache, 64, 3, 0, &block), RMH_ERR_INVALID);
    assert_status(rmh_cache_alloc(cache, SIZE_MAX, 0, 0, &block), RMH_ERR_TOO_BIG);
    assert_status(rmh_cache_free(cache, &block), RMH_ERR_NOT_FOUND);
    void *address = rmh_alloc(heap, 64);
    assert_status(rmh_cache_free(NULL, address), RMH_ERR_INVALID);
    assert_ok(rmh_cache_free(cache, address));
    assert_status(rmh_cache_free(cache, address), RMH_ERR_NOT_LIVE);
    rmh_cache_destroy(NULL);
    heap_close(heap, &fake);
}

enum {
    CONTESTED = 20000
};

typedef struct contest {
    rmh_heap_t *heap;
    void *addresses[CONTESTED];
    atomic_size_t accepted;
} contest_t;

static void *free_all_contested(void *argument)
{
    contest_t *contest = argument;
    for (size_t i = 0; i < CONTESTED; i++) {
        contest->accepted += rmh_free(contest->heap, contest->addresses[i]) == RMH_OK;
    }
    return NULL;
}

static void checked_heap_accepts_one_of_two_frees(void **state)
{
    (void)state;
    static contest_t contest;
    fake_provider_t fake;
    contest.heap = heap_open(&fake, CONFIG(.flags = RMH_CHECKED));
    assert_ok(rmh_alloc_batch(contest.heap, 64, 0, 0, CONTESTED, contest.addresses));
    pthread_t rival = thread_start(free_all_contested, &contest);
    free_all_contested(&contest);
    thread_join(rival);
    assert_int_equal(contest.accepted, CONTESTED);
    assert_ok(rmh_check(contest.heap));
    heap_close(contest.heap, &fake);
}

static void refusal_of_a_plain_alloc_keeps_its_status(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_bytes = 4 * MIB));
    assert_null(rmh_alloc(NULL, 1));
    assert_int_equal(rmh_alloc_refusal(), RMH_ERR_INVALID);
    assert_null(rmh_alloc(heap, 8 * MIB));
    assert_ok(rmh_free(heap, rmh_alloc(heap, 1)));
    assert_int_equal(rmh_alloc_refusal(), RMH_ERR_TOO_BIG);
    heap_close(heap, &fake);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cache_and_store_agree_on_the_class_of_every_size),
        cmocka_unit_test(sized_free_refuses_more_than_the_block_has),
        cmocka_unit_test(batch_is_granted_whole_or_not_at_all),
        cmocka_unit_test(batch_free_goes_on_past_bad_addresses),
        cmocka_unit_test(last_reference_frees_the_block),
        cmocka_unit_test(refusal_of_a_plain_alloc_keeps_its_status),
        cmocka_unit_test(handle_keeps_its_blocks_from_thread_to_thread),
        cmocka_unit_test(idle_handle_hoards_nothing_and_ends_with_its_heap),
        cmocka_unit_test(handle_refuses_bad_input),
        cmocka_unit_test(checked_heap_accepts_one_of_two_frees),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
