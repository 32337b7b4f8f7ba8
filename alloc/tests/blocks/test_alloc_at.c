/* rmh_alloc_at: what it restores, what it refuses, and how much work that takes. */
#include "support/blocks.h"
#include "support/fixture.h"
#include "support/random.h"
#include "support/workers.h"

#include <stdlib.h>

#define PAGE (4 * KIB)

enum order {
    ASCENDING,
    DESCENDING,
    BISECTING,
    SHUFFLED,
    ORDERS
};

static fake_provider_t fake;
static rmh_heap_t *heap;
static char *base;

static void open_pool(size_t bytes, unsigned flags)
{
    heap = heap_open(&fake, CONFIG(.initial_bytes = bytes, .max_bytes = bytes,
                                   .max_pool_bytes = bytes, .flags = flags));
    rmh_pool_stats_t pool = {.struct_size = sizeof pool};
    assert_ok(rmh_heap_pool_stats(heap, 0, &pool));
    assert_int_equal(pool.length, bytes);
    base = pool.base;
}

static rmh_status_t restore(size_t offset, size_t size)
{
    rmh_block_t block;
    rmh_status_t status = rmh_alloc_at(heap, base + offset, size, &block);
    require(status != RMH_OK || (block.address == base + offset && block.size >= size &&
                                 block.size - size <= PAGE && block.region->base == base));
    return status;
}

static void close_with(size_t live_blocks)
{
    assert_int_equal(stats_of(heap).live_blocks, live_blocks);
    assert_ok(rmh_check(heap));
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
}

/* The numbers below 2 to the power of `bits`. */
static size_t *numbers_in(enum order order, unsigned bits, random_t *random)
{
    size_t count = (size_t)1 << bits;
    size_t *numbers = calloc(count, sizeof *numbers);
    require(numbers);
    for (size_t i = 0; i < count; i++) {
        size_t reversed = 0;
        for (unsigned bit = 0; order == BISECTING && bit < bits; bit++) {
            reversed = reversed << 1 | (i >> bit & 1);
        }
        size_t place = order == SHUFFLED ? random_below(random, i + 1) : i;
        numbers[i] = numbers[place];
        numbers[place] = order == DESCENDING ? count - 1 - i : order == BISECTING ? reversed : i;
    }
    return numbers;
}

static void restore_in_each_order(unsigned bits, size_t stride, size_t size)
{
    random_t random = random_from_environment();
    size_t count = (size_t)1 << bits;
    for (enum order order = ASCENDING; order < ORDERS; order++) {
        size_t *numbers = numbers_in(order, bits, &random);
        open_pool(count * stride, 0);
        size_t metadata = stats_of(heap).metadata_bytes;
        for (size_t i = 0; i < count; i++) {
            require(restore(numbers[i] * stride + (stride - size) / 3 / PAGE * PAGE, size) ==
                    RMH_OK);
        }
        assert_in_range(counter_of(heap, "hole_probe"), count, 30 * count);
        /* A few pages for each block at most, however far apart they are. */
        assert_in_range(stats_of(heap).metadata_bytes - metadata, 0, count * 16 * PAGE);
        assert_int_equal(stats_of(heap).live_blocks, count);
        assert_true(stride > MIB || rmh_check(heap) == RMH_OK);
        assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
        free(numbers);
    }
}

static void the_work_for_a_block_is_bounded_in_any_order(void **state)
{
    (void)state;
    restore_in_each_order(12, PAGE, PAGE);
    restore_in_each_order(13, 7 * PAGE, 2 * PAGE);
}

static void long_and_sparse_blocks_cost_no_more(void **state)
{
    (void)state;
    size_t stride = RMH_SANITIZED || RMH_EMULATED ? 64 * MIB : 4 * GIB;
    restore_in_each_order(8, stride, PAGE);
    restore_in_each_order(8, stride, stride / 2);
}

static void aligned_blocks_of_a_full_heap_are_all_restored(void **state)
{
    (void)state;
    random_t random = random_from_environment();
    blocks_t blocks = {0};
    size_t offsets[4096];
    size_t sizes[COUNT_OF(offsets)];
    size_t count = 0;
    open_pool(16 * MIB, 0);
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        size_t size = random_size(&random, 16);
        size_t alignment = i % 2 ? PAGE << random_below(&random, 2) : 0;
        if (blocks_alloc(&blocks, heap, size, alignment, 0) == RMH_OK && alignment != 0) {
            rmh_block_t block = blocks.items[blocks.count - 1];
            assert_int_equal(block.size % PAGE, 0);
            offsets[count] = (size_t)((char *)block.address - base);
            sizes[count++] = i % 4 == 1 ? size : block.size;
        }
    }
    blocks_free_all(&blocks, heap);
    heap_close(heap, &fake);

    open_pool(16 * MIB, RMH_TRACK | RMH_CHECKED);
    size_t requested = 0;
    for (size_t i = 0; i < count; i++) {
        assert_ok(restore(offsets[i], sizes[i]));
        requested += sizes[i];
    }
    assert_int_equal(stats_of(heap).requested_bytes, requested);
    for (size_t i = 0; i < count; i++) {
        assert_ok(rmh_free(heap, base + offsets[i]));
    }
    assert_int_equal(stats_of(heap).requested_bytes, 0);
    close_with(0);
}

static void bad_arguments_and_taken_pages_are_refused(void **state)
{
    (void)state;
    rmh_block_t block;
    open_pool(MIB, 0);
    assert_status(rmh_alloc_at(NULL, base, 1, &block), RMH_ERR_INVALID);
    assert_status(rmh_alloc_at(heap, base, 1, NULL), RMH_ERR_INVALID);
    assert_status(rmh_alloc_at(heap, NULL, 1, &block), RMH_ERR_NOT_FOUND);
    assert_status(restore(64, 1), RMH_ERR_INVALID);
    assert_status(restore(MIB, 1), RMH_ERR_NOT_FOUND);
    assert_status(restore(MIB - PAGE, PAGE + 1), RMH_ERR_NOT_FOUND);
    assert_status(restore(PAGE, SIZE_MAX), RMH_ERR_NOT_FOUND);
    assert_ok(restore(MIB - PAGE, 0));
    assert_ok(restore(100 * PAGE, 9 * PAGE));
    assert_status(restore(100 * PAGE, 1), RMH_ERR_BUSY);
    assert_status(restore(108 * PAGE, 2 * PAGE), RMH_ERR_BUSY);
    assert_status(restore(90 * PAGE, 30 * PAGE), RMH_ERR_BUSY);
    assert_error_mentions("in use");
    size_t small = (size_t)((char *)must_alloc_block(heap, 64).address - base);
    assert_status(restore(small / PAGE * PAGE, 1), RMH_ERR_BUSY);
    close_with(3);
}

static void a_pool_is_refused_while_it_drains(void **state)
{
    (void)state;
    rmh_block_t block;
    heap = heap_open(&fake, CONFIG(.initial_bytes = 16 * MIB, .max_pool_bytes = 8 * MIB));
    must_alloc_block(heap, 8 * MIB);
    char *last = (char *)must_alloc_block(heap, 5 * MIB).region->base + 8 * MIB - PAGE;
    assert_status(rmh_set_max_bytes(heap, 8 * MIB), RMH_ERR_BUSY);
    assert_status(rmh_alloc_at(heap, last, 1, &block), RMH_ERR_BUSY);
    assert_error_mentions("draining");
    assert_ok(rmh_set_max_bytes(heap, 16 * MIB));
    assert_ok(rmh_alloc_at(heap, last, 1, &block));
    close_with(3);
}

static void pages_in_caches_are_free(void **state)
{
    (void)state;
    const size_t sizes[] = {64, 2 * PAGE};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        sleeper_t sleeper;
        open_pool(64 * MIB, 0);
        sleeper_start(&sleeper, heap, sizes[i]);
        assert_ok(rmh_free(heap, sleeper.block));
        assert_true(stats_of(heap).cached_bytes != 0);
        assert_ok(restore(0, 64 * MIB));
        sleeper_finish(&sleeper);
        close_with(1);
    }
}

static void holes_that_frees_have_changed_are_found(void **state)
{
    (void)state;
    random_t random = random_from_environment();
    bool live[64] = {false};
    size_t count = 0;
    open_pool(COUNT_OF(live) * MIB, 0);
    for (size_t i = 0; i < 5000; i++) {
        size_t slot = random_below(&random, COUNT_OF(live));
        assert_status(restore(slot * MIB, MIB / 2), live[slot] ? RMH_ERR_BUSY : RMH_OK);
        count += !live[slot];
        live[slot] = random_below(&random, 4) == 0;
        if (!live[slot]) {
            assert_ok(rmh_free(heap, base + slot * MIB));
            count--;
        }
    }
    close_with(count);
}

enum {
    THREADS = 4,
    SHARED_BITS = 12
};

static void *restore_a_share(void *numbers)
{
    for (size_t i = 0; i < (1 << SHARED_BITS); i += THREADS) {
        rmh_status_t status;
        while ((status = restore(((size_t *)numbers)[i] * 3 * PAGE, 2 * PAGE)) == RMH_ERR_AGAIN) {
        }
        require(status == RMH_OK);
    }
    return NULL;
}

static void threads_restore_at_once(void **state)
{
    (void)state;
    random_t random = random_from_environment();
    for (enum order order = ASCENDING; order < ORDERS; order++) {
        size_t *numbers = numbers_in(order, SHARED_BITS, &random);
        pthread_t threads[THREADS];
        open_pool(3 * PAGE << SHARED_BITS, 0);
        for (size_t i = 0; i < THREADS; i++) {
            threads[i] = thread_start(restore_a_share, numbers + i);
        }
        for (size_t i = 0; i < THREADS; i++) {
            thread_join(threads[i]);
        }
        close_with(1 << SHARED_BITS);
        free(numbers);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_work_for_a_block_is_bounded_in_any_order),
        cmocka_unit_test(long_and_sparse_blocks_cost_no_more),
        cmocka_unit_test(aligned_blocks_of_a_full_heap_are_all_restored),
        cmocka_unit_test(bad_arguments_and_taken_pages_are_refused),
        cmocka_unit_test(a_pool_is_refused_while_it_drains),
        cmocka_unit_test(pages_in_caches_are_free),
        cmocka_unit_test(holes_that_frees_have_changed_are_found),
        cmocka_unit_test(threads_restore_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
