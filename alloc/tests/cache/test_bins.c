/* How a cache shares its budget between bins, and how often they go to the store. */

#include "support/fixture.h"

#define BUDGET (4 * MIB)
#define SLAB_RUN_BYTES (256 * KIB)
#define PAIRED_BYTES (30 * KIB) /* two to a slab */

enum {
    BLOCKS_MAX = 32768,
    LEARNING_ROUNDS = 100
};

static uint64_t trips_of(const rmh_heap_t *heap)
{
    return counter_of(heap, "refill") + counter_of(heap, "spill") +
           counter_of(heap, "batch_handed") + counter_of(heap, "uncached_free");
}

/* Allocates that many blocks and frees them, `rounds` times. Returns the trips that it took. */
static uint64_t cycle(rmh_heap_t *heap, size_t size, size_t count, size_t rounds)
{
    static void *blocks[BLOCKS_MAX];
    uint64_t before = trips_of(heap);
    for (size_t round = 0; round < rounds; round++) {
        assert_ok(rmh_alloc_batch(heap, size, 0, 0, count, blocks));
        assert_ok(rmh_free_batch(heap, count, blocks));
    }
    return trips_of(heap) - before;
}

static void budget_follows_a_change_of_size(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.cache_bytes = BUDGET));
    cycle(heap, 128, BLOCKS_MAX, LEARNING_ROUNDS);
    assert_int_equal(stats_of(heap).cached_bytes, BUDGET);

    size_t count = BUDGET / 4 / PAIRED_BYTES;
    assert_int_not_equal(cycle(heap, PAIRED_BYTES, count, 1), 0);
    cycle(heap, PAIRED_BYTES, count, (size_t)10 * LEARNING_ROUNDS);
    assert_int_equal(cycle(heap, PAIRED_BYTES, count, 1), 0);
    heap_close(heap, &fake);
}

static void small_bin_in_use_keeps_its_capacity(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.cache_bytes = BUDGET));
    size_t count = BUDGET / 2 / KIB;
    cycle(heap, KIB, count, LEARNING_ROUNDS);
    uint64_t greedy_trips = 0;
    uint64_t modest_trips = 0;
    for (size_t round = 0; round < (size_t)10 * LEARNING_ROUNDS; round++) {
        greedy_trips += cycle(heap, PAIRED_BYTES, 2 * BUDGET / PAIRED_BYTES, 1);
        modest_trips += cycle(heap, KIB, count, 1);
    }
    assert_int_not_equal(greedy_trips, 0);
    assert_int_equal(modest_trips, 0);
    heap_close(heap, &fake);
}

static void deep_bin_takes_many_slabs_in_a_trip(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.cache_bytes = BUDGET));
    size_t count = 10 * BUDGET / PAIRED_BYTES;
    cycle(heap, PAIRED_BYTES, count, LEARNING_ROUNDS);
    assert_in_range(cycle(heap, PAIRED_BYTES, count, 1), 1, 2 * count / 15);
    assert_in_range(stats_of(heap).cached_bytes, BUDGET / 2, BUDGET);
    assert_ok(rmh_check(heap));
    heap_close(heap, &fake);
}

static void deep_bin_gives_back_pages_that_make_no_slab(void **state)
{
    (void)state;
    fake_provider_t fake;
    size_t size = 4 * KIB + 512; /* eight to a slab of nine pages, or else one to two pages */
    rmh_heap_t *heap = heap_open(
        &fake, CONFIG(.initial_bytes = BUDGET, .max_bytes = BUDGET, .cache_bytes = BUDGET));
    rmh_block_t gaps[2];
    rmh_block_t wall;
    assert_ok(rmh_alloc_block(heap, 40 * KIB, 8 * KIB, 0, &gaps[0]));
    assert_ok(rmh_alloc_block(heap, 8 * KIB, 8 * KIB, 0, &wall));
    assert_ok(rmh_alloc_block(heap, 8 * KIB, 8 * KIB, 0, &gaps[1]));
    cycle(heap, size, 200, LEARNING_ROUNDS);

    static void *blocks[BLOCKS_MAX];
    size_t count = 0;
    while (stats_of(heap).cached_bytes != 0) {
        blocks[count++] = rmh_alloc(heap, size);
    }
    for (rmh_block_t block; stats_of(heap).largest_fit_bytes >= 12 * KIB;) {
        assert_ok(rmh_alloc_block(heap, 8 * KIB, 8 * KIB, 0, &block));
        blocks[count++] = block.address;
    }
    assert_ok(rmh_free(heap, gaps[0].address));
    assert_ok(rmh_free(heap, gaps[1].address));

    uint64_t bare_takes = counter_of(heap, "slab_shrunk");
    blocks[count++] = rmh_alloc(heap, size);
    assert_int_equal(counter_of(heap, "slab_shrunk"), bare_takes + 1);
    assert_int_equal(stats_of(heap).largest_fit_bytes / (8 * KIB), 1);
    assert_ok(rmh_check(heap));
    assert_ok(rmh_free_batch(heap, count, blocks));
    assert_ok(rmh_free(heap, wall.address));
    heap_close(heap, &fake);
}

static void deep_bin_hands_over_what_a_shallow_one_can_take(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    size_t count = 200;
    cycle(heap, PAIRED_BYTES, count, LEARNING_ROUNDS);
    rmh_cache_t *producer;
    assert_ok(rmh_cache_create(heap, &producer));
    uint64_t before = counter_of(heap, "batch_handed");
    for (size_t i = 0; i < 20 * count; i++) {
        rmh_block_t block;
        assert_ok(rmh_cache_alloc(producer, PAIRED_BYTES, 0, 0, &block));
        assert_ok(rmh_free(heap, block.address));
    }
    assert_in_range(counter_of(heap, "batch_handed") - before, 5 * count, 10 * count);
    heap_close(heap, &fake);
}

static void shallow_bin_keeps_two_batches_and_then_spills(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    static void *blocks[200]; /* too few for a run of slabs, which would count as cached */
    size_t size = 256;
    size_t batch = 64;
    size_t count = sizeof blocks / sizeof *blocks;
    assert_ok(rmh_alloc_batch(heap, size, 0, 0, count, blocks));
    size_t kept = 2 * batch - stats_of(heap).cached_bytes / size;
    uint64_t before = trips_of(heap);
    assert_ok(rmh_free_batch(heap, kept, blocks));
    assert_int_equal(trips_of(heap), before);
    assert_ok(rmh_free_batch(heap, batch, blocks + kept));
    assert_int_not_equal(trips_of(heap), before);
    assert_ok(rmh_free_batch(heap, count - kept - batch, blocks + kept + batch));
    heap_close(heap, &fake);
}

/* Otherwise the two threads' states would lie in neighbouring lines all through the map. */
static void slabs_of_a_busy_thread_lie_together(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.initial_bytes = 64 * MIB));
    rmh_cache_t *other;
    assert_ok(rmh_cache_create(heap, &other));
    static void *mine[BLOCKS_MAX];
    static void *theirs[BLOCKS_MAX];
    size_t size = 256;
    size_t jumps = 0;
    for (size_t i = 0; i < BLOCKS_MAX; i++) {
        rmh_block_t block;
        assert_ok(rmh_cache_alloc(other, size, 0, 0, &block));
        theirs[i] = block.address;
        mine[i] = rmh_alloc(heap, size);
        jumps += i != 0 && mine[i] != (char *)mine[i - 1] + size;
        if (i % 64 == 0) { /* What a thread takes ahead is bounded, and no more than it has used. */
            size_t ahead = 64 * size + (i * size < SLAB_RUN_BYTES ? i * size : SLAB_RUN_BYTES);
            assert_in_range(stats_of(heap).cached_bytes, 0, 2 * ahead);
        }
    }
    assert_in_range(jumps, 1, BLOCKS_MAX * size / SLAB_RUN_BYTES + 10);
    assert_ok(rmh_check(heap));
    assert_ok(rmh_free_batch(heap, BLOCKS_MAX, mine));
    assert_ok(rmh_free_batch(heap, BLOCKS_MAX, theirs));
    heap_close(heap, &fake);
}

/* Another thread takes whatever leaves the bin. It must get no page that is still being freed. */
static void blocks_freed_in_order_leave_as_whole_slabs(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.initial_bytes = 64 * MIB));
    rmh_cache_t *other;
    assert_ok(rmh_cache_create(heap, &other));
    static void *mine[5000];
    static void *theirs[BLOCKS_MAX];
    size_t count = sizeof mine / sizeof *mine;
    assert_ok(rmh_alloc_batch(heap, 256, 0, 0, count, mine));
    size_t taken = 0;
    size_t reused = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t trips = trips_of(heap);
        assert_ok(rmh_free(heap, mine[i]));
        for (size_t left = trips_of(heap) != trips ? 256 : 0; left != 0; left--) {
            rmh_block_t block;
            assert_ok(rmh_cache_alloc(other, 256, 0, 0, &block));
            assert_int_not_equal((uintptr_t)block.address / (4 * KIB),
                                 (uintptr_t)mine[i] / (4 * KIB));
            reused += block.address < mine[i];
            theirs[taken++] = block.address;
        }
    }
    assert_in_range(reused, count / 2, count);
    assert_ok(rmh_check(heap));
    assert_ok(rmh_free_batch(heap, taken, theirs));
    heap_close(heap, &fake);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(budget_follows_a_change_of_size),
        cmocka_unit_test(small_bin_in_use_keeps_its_capacity),
        cmocka_unit_test(deep_bin_takes_many_slabs_in_a_trip),
        cmocka_unit_test(deep_bin_gives_back_pages_that_make_no_slab),
        cmocka_unit_test(deep_bin_hands_over_what_a_shallow_one_can_take),
        cmocka_unit_test(shallow_bin_keeps_two_batches_and_then_spills),
        cmocka_unit_test(slabs_of_a_busy_thread_lie_together),
        cmocka_unit_test(blocks_freed_in_order_leave_as_whole_slabs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
