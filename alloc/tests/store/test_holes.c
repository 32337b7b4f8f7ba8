/* Free pages are found and joined wherever they lie, and whatever lies next to their pool. */

#include "support/blocks.h"
#include "support/fixture.h"
#include "support/random.h"

#include <stdlib.h>

#define PAGE (4 * KIB)

/* A provider of addresses alone, each range right after the last. */
static rmh_status_t acquire_next(void *next, size_t length, rmh_region_t *region)
{
    region->base = (void *)*(uintptr_t *)next;
    region->length = length;
    *(uintptr_t *)next += length;
    return RMH_OK;
}

static void release_nothing(void *next, const rmh_region_t *region)
{
    (void)next;
    (void)region;
}

static rmh_heap_t *open_on_adjacent_pools(rmh_config_t config)
{
    static uintptr_t next;
    static const rmh_provider_t PROVIDER = {.struct_size = sizeof PROVIDER,
                                            .context = &next,
                                            .acquire = acquire_next,
                                            .release = release_nothing};
    next = 4096 * GIB - 5 * page_size(); /* just before a leaf of the map */
    config.provider = &PROVIDER;
    return heap_open_with(config);
}

static void pools_that_touch_are_never_joined(void **state)
{
    (void)state;
    random_t random = random_from_environment();
    const size_t pool = 512 * page_size();
    rmh_heap_t *heap =
        open_on_adjacent_pools(CONFIG(.max_bytes = 21 * pool, .max_pool_bytes = pool,
                                      .initial_bytes = 20 * pool, .headroom_bytes = pool));
    blocks_t blocks = {0};
    for (int round = 0; round < 6; round++) {
        for (int i = 0; i < 30000; i++) {
            size_t size = PAGE * random_size(&random, 1 + round);
            size_t alignment = i % 16 ? 0 : PAGE << random_below(&random, 5);
            if (blocks_alloc(&blocks, heap, size, alignment, RMH_USE_HEADROOM) != RMH_OK) {
                blocks_free_at(&blocks, heap, random_below(&random, blocks.count));
            }
        }
        assert_true(blocks_sort_and_check_disjoint(&blocks));
        for (size_t i = blocks.count; i >= 2; i -= 2) {
            blocks_free_at(&blocks, heap, i - 1);
        }
        assert_ok(rmh_check(heap));
        blocks_free_all(&blocks, heap);
        assert_int_equal(count_that_fit(heap, pool), 20);
        assert_ok(rmh_check(heap));
    }
    assert_ok(rmh_heap_destroy(heap, 0));
}

static void headroom_is_safe_beside_a_pool_of_many_holes(void **state)
{
    (void)state;
    const size_t headroom = 8 * page_size();
    rmh_heap_t *heap =
        open_on_adjacent_pools(CONFIG(.flags = RMH_FIXED | RMH_NO_CACHE, .initial_bytes = 64 * MIB,
                                      .headroom_bytes = headroom));
    blocks_t blocks = {0};
    assert_status(blocks_fill(&blocks, heap, PAGE), RMH_ERR_FULL);
    assert_true(blocks_sort_and_check_disjoint(&blocks));
    for (size_t i = blocks.count; i >= 2; i -= 2) {
        blocks_free_at(&blocks, heap, i - 2);
    }
    assert_ok(try_alloc(heap, 2 * PAGE, 0, RMH_USE_HEADROOM));
    assert_ok(try_alloc(heap, headroom, 0, RMH_USE_HEADROOM));
    assert_ok(rmh_check(heap));
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
    free(blocks.items);
}

static void one_hole_that_fits_is_found_among_many_just_too_short(void **state)
{
    (void)state;
    const size_t count = 3000;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.flags = RMH_FIXED | RMH_NO_CACHE,
                                               .max_bytes = count * 66 * PAGE + 64 * KIB));
    blocks_t holes = {0};
    blocks_t fences = {0};
    for (size_t i = 0; i < count; i++) {
        blocks_add(&holes, heap, (i == count - 1 ? 66 : 65) * PAGE, 1);
        blocks_add(&fences, heap, PAGE, 1);
    }
    void *wanted = holes.items[count - 1].address;
    for (size_t i = 0; i < count; i++) {
        assert_ok(rmh_free(heap, holes.items[i].address));
    }
    assert_ptr_equal(rmh_alloc(heap, 66 * PAGE), wanted);
    assert_status(try_alloc(heap, 66 * PAGE, 0, 0), RMH_ERR_FULL);
    assert_ok(rmh_free(heap, wanted));
    free(holes.items);
    blocks_free_all(&fences, heap);
    heap_close(heap, &fake);
}

struct watch {
    rmh_heap_t *heap;
    void *block;
    atomic_bool done;
};

static int count_visit(void *visits, const rmh_block_t *block)
{
    (void)block;
    ++*(int *)visits;
    return 0;
}

static void *watch_block(void *argument)
{
    struct watch *watch = argument;
    for (int i = 0; i < 100000; i++) {
        int visits = 0;
        rmh_block_t block;
        require(rmh_walk(watch->heap, count_visit, &visits) == RMH_OK && visits == 1);
        require(rmh_block_of(watch->heap, watch->block, &block) == RMH_OK);
    }
    watch->done = true;
    return NULL;
}

static void block_stays_visible_while_it_is_resized(void **state)
{
    (void)state;
    fake_provider_t fake;
    struct watch watch = {heap_open(&fake, CONFIG()), NULL, false};
    watch.block = rmh_alloc(watch.heap, 100 * PAGE);
    pthread_t thread = thread_start(watch_block, &watch);
    for (size_t i = 0; !watch.done; i++) {
        rmh_block_t block;
        assert_ok(rmh_resize(watch.heap, watch.block, (i % 2 ? 100 : 10) * PAGE, &block));
    }
    thread_join(thread);
    assert_ok(rmh_free(watch.heap, watch.block));
    heap_close(watch.heap, &fake);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pools_that_touch_are_never_joined),
        cmocka_unit_test(headroom_is_safe_beside_a_pool_of_many_holes),
        cmocka_unit_test(one_hole_that_fits_is_found_among_many_just_too_short),
        cmocka_unit_test(block_stays_visible_while_it_is_resized),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
