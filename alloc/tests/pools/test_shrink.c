/* Shrinking after a peak: the pools that rest become empty, and no request is refused for it. */

#include <unistd.h>

#include "support/blocks.h"
#include "support/fixture.h"
#include "support/random.h"

enum {
    POOLS = 8,
    SIZE_DOUBLINGS = 8
};

#define POOL_BYTES (4 * MIB)

static size_t add_any(blocks_t *blocks, rmh_heap_t *heap, size_t least, random_t *random)
{
    size_t size = least << random_below(random, SIZE_DOUBLINGS);
    size += random_below(random, size);
    blocks_add(blocks, heap, size, 1);
    return size;
}

static void trim(rmh_heap_t *heap)
{
    rmh_trim(heap, 0);
}

/* Each round lasts longer than an idle_ms of 1. */
static void idle(rmh_heap_t *heap)
{
    for (size_t round = 0; round < 3; round++) {
        usleep(1500);
        assert_ok(rmh_maintain(heap));
    }
}

static void shrink_from(size_t peak, size_t least, void (*shrink)(rmh_heap_t *))
{
    random_t random = random_from_environment();
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.idle_ms = 1));
    blocks_t blocks = {0};
    for (size_t bytes = 0; bytes < peak;) {
        bytes += add_any(&blocks, heap, least, &random);
    }
    for (size_t keep = blocks.count / 20; blocks.count > keep;) {
        blocks_free_at(&blocks, heap, random_below(&random, blocks.count));
    }
    shrink(heap);
    assert_true(fake.bytes > 5 * stats_of(heap).live_bytes);

    size_t attempts = fake.attempts;
    for (size_t step = 0; step < 30 * blocks.count; step++) {
        blocks_free_at(&blocks, heap, random_below(&random, blocks.count));
        add_any(&blocks, heap, least, &random);
    }
    shrink(heap);
    assert_in_range(fake.bytes, 1, stats_of(heap).live_bytes * 5 / 2);
    assert_int_equal(fake.attempts, attempts);
    assert_ok(rmh_check(heap));
    blocks_free_all(&blocks, heap);
    heap_close(heap, &fake);
}

static void trims_bring_a_heap_down_once_its_blocks_have_turned_over(void **state)
{
    (void)state;
    shrink_from(4 * GIB, 4 * KIB, trim);
    shrink_from(40 * GIB, 64 * KIB, trim);
    shrink_from(512 * MIB, 64, trim);
}

static void idleness_does_the_same(void **state)
{
    (void)state;
    shrink_from(4 * GIB, 4 * KIB, idle);
}

/* A heap of POOLS pools, with a block of 1 MiB in each. After a trim, only three of them serve. */
static rmh_heap_t *open_sparse(fake_provider_t *fake, blocks_t *blocks, size_t cap)
{
    rmh_heap_t *heap = heap_open(fake, CONFIG(.initial_bytes = POOLS * POOL_BYTES, .max_bytes = cap,
                                              .max_pool_bytes = POOL_BYTES));
    blocks_t fillers = {0};
    for (size_t i = 0; i < POOLS; i++) {
        blocks_add(blocks, heap, MIB, 1);
        blocks_add(&fillers, heap, POOL_BYTES - MIB, 1);
    }
    blocks_free_all(&fillers, heap);
    assert_int_equal(rmh_trim(heap, 0), 0);
    assert_int_equal(rmh_used_bytes(heap), POOLS * MIB);
    assert_int_equal(stats_of(heap).largest_fit_bytes, POOL_BYTES - MIB);
    return heap;
}

static void resting_pools_serve_before_the_heap_grows_or_refuses(void **state)
{
    (void)state;
    static const size_t sizes[] = {16 * KIB, MIB, 3 * MIB};
    for (size_t i = 0; i < 4 * COUNT_OF(sizes); i++) {
        size_t size = sizes[i / 4];
        fake_provider_t fake;
        blocks_t blocks = {0};
        rmh_heap_t *heap = open_sparse(&fake, &blocks, i & 1 ? POOLS * POOL_BYTES : 0);
        for (size_t bytes = POOLS * MIB; bytes < POOLS * POOL_BYTES; bytes += size) {
            assert_ok(blocks_alloc(&blocks, heap, size, 0, i & 2 ? RMH_NO_WAIT : 0));
        }
        assert_int_equal(fake.attempts, POOLS);
        blocks_free_all(&blocks, heap);
        heap_close(heap, &fake);
    }
}

static void vectors_and_reservations_have_the_resting_pools_too(void **state)
{
    (void)state;
    fake_provider_t fake;
    blocks_t blocks = {0};
    rmh_heap_t *heap = open_sparse(&fake, &blocks, POOLS * POOL_BYTES);
    assert_ok(rmh_reserve(heap, POOL_BYTES - MIB, POOLS));
    assert_int_equal(rmh_trim(heap, 0), 0);
    rmh_block_t pieces[POOLS];
    size_t count;
    assert_ok(rmh_alloc_vector(heap, POOLS * (POOL_BYTES - MIB), 0, MIB, RMH_NO_WAIT, pieces, POOLS,
                               &count));
    while (count != 0) {
        assert_ok(rmh_free(heap, pieces[--count].address));
    }
    blocks_free_all(&blocks, heap);
    heap_close(heap, &fake);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trims_bring_a_heap_down_once_its_blocks_have_turned_over),
        cmocka_unit_test(idleness_does_the_same),
        cmocka_unit_test(resting_pools_serve_before_the_heap_grows_or_refuses),
        cmocka_unit_test(vectors_and_reservations_have_the_resting_pools_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
