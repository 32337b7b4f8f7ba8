/* A size that fits only in pieces gets as few as will do, or nothing. */
#include "support/blocks.h"
#include "support/fixture.h"
#include "support/random.h"

#include <stdlib.h>
#include <string.h>

#define PAGE (4 * KIB)

enum {
    PIECES = 1024
};

static fake_provider_t fake;
static rmh_heap_t *heap;
static rmh_block_t pieces[PIECES];
static size_t count;

/* Checks every promise about the pieces, or that a failure took nothing. */
static rmh_status_t take(size_t size, size_t alignment, size_t least, unsigned flags, size_t most)
{
    size_t live = stats_of(heap).live_blocks;
    count = SIZE_MAX;
    rmh_status_t status =
        rmh_alloc_vector(heap, size, alignment, least, flags, pieces, most, &count);
    assert_in_range(count, status == RMH_OK, status == RMH_OK ? most : 0);
    size_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        rmh_block_t found;
        assert_ok(rmh_block_of(heap, pieces[i].address, &found));
        assert_memory_equal(&found, &pieces[i], sizeof found);
        size_t unit = alignment ? alignment : 64;
        assert_int_equal((uintptr_t)found.address % unit, 0);
        assert_true(i + 1 == count || (found.size >= least && found.size % unit == 0));
        assert_true(sum < size || size == 0);
        sum += found.size;
    }
    assert_true(status != RMH_OK || sum >= size);
    assert_int_equal(stats_of(heap).live_blocks, live + count);
    return status;
}

static void give(void)
{
    while (count != 0) {
        assert_ok(rmh_free(heap, pieces[--count].address));
    }
}

static void finish(blocks_t *blocks)
{
    give();
    assert_ok(rmh_check(heap));
    blocks_free_all(blocks, heap);
    heap_close(heap, &fake);
}

/* Fills the heap, and frees every other block. */
static blocks_t checker(size_t size)
{
    blocks_t all = {0};
    assert_status(blocks_fill(&all, heap, size), RMH_ERR_FULL);
    assert_true(blocks_sort_and_check_disjoint(&all));
    for (size_t i = all.count; i-- > 0;) {
        if (i % 2) {
            blocks_free_at(&all, heap, i);
        }
    }
    return all;
}

static int longer_first(const void *a, const void *b)
{
    return (*(const size_t *)a < *(const size_t *)b) - (*(const size_t *)a > *(const size_t *)b);
}

/* The gaps between the blocks of a heap with one pool, longest first. */
static size_t list_holes(blocks_t *blocks, size_t *holes)
{
    assert_true(blocks_sort_and_check_disjoint(blocks));
    uintptr_t at = (uintptr_t)fake.mappings->base;
    for (size_t i = 0; i <= blocks->count; i++) {
        uintptr_t end = i < blocks->count ? (uintptr_t)blocks->items[i].address
                                          : (uintptr_t)fake.mappings->base + fake.mappings->length;
        holes[i] = end - at;
        at = i < blocks->count ? end + blocks->items[i].size : end;
    }
    qsort(holes, blocks->count + 1, sizeof *holes, longer_first);
    return blocks->count + 1;
}

static void pieces_are_as_few_as_the_holes_allow(void **state)
{
    (void)state;
    random_t random = random_from_environment();
    static size_t holes[16 * KIB + 1];
    for (int round = 0; round < 4; round++) {
        heap = heap_open(&fake, CONFIG(.max_bytes = 64 * MIB, .flags = RMH_FIXED,
                                       .cache_bytes = round % 2 ? 8 * MIB : 0));
        blocks_t blocks = {0};
        while (blocks_alloc(&blocks, heap, PAGE * random_size(&random, 7), 0, 0) == RMH_OK) {
        }
        for (size_t i = blocks.count / 2; i != 0; i--) {
            blocks_free_at(&blocks, heap, random_below(&random, blocks.count));
        }
        for (int request = 0; request < 100; request++) {
            size_t size = random_size(&random, 25);
            size_t least = random_size(&random, 20);
            size_t most = random_size(&random, 8);
            size_t hole_count = list_holes(&blocks, holes);
            size_t needed = 0;
            size_t left = size;
            while (needed < hole_count && holes[needed] < left && holes[needed] >= least) {
                left -= holes[needed++];
            }
            bool fits = needed < hole_count && holes[needed] >= left && needed < most;
            assert_status(take(size, 0, least, 0, most), fits ? RMH_OK : RMH_ERR_FULL);
            assert_int_equal(count, fits ? needed + 1 : 0);
            give();

            rmh_status_t status =
                take(size, (size_t)1 << random_below(&random, 19), least, 0, most);
            assert_true(status == RMH_ERR_FULL || (status == RMH_OK && fits));
            give();
        }
        finish(&blocks);
    }
}

static void one_long_hole_and_many_short_ones_add_up(void **state)
{
    (void)state;
    heap = heap_open(&fake, CONFIG(.max_bytes = MIB, .flags = RMH_FIXED | RMH_NO_CACHE));
    void *half = rmh_alloc(heap, MIB / 2);
    blocks_t blocks = checker(PAGE);
    assert_ok(rmh_free(heap, half));
    assert_ok(take(3 * MIB / 4, 0, 0, 0, 65));
    finish(&blocks);
}

static void free_blocks_of_slabs_are_pieces_too(void **state)
{
    (void)state;
    heap = heap_open(&fake, CONFIG(.max_bytes = MIB, .exact_sizes = {1088}));
    blocks_t blocks = checker(1088);
    assert_ok(take(10000, 0, 1000, 0, 10));
    assert_int_equal(count, 10);
    give();
    assert_status(take(10000, 0, 1089, 0, PIECES), RMH_ERR_FULL);
    assert_status(take(10000, 128, 0, 0, PIECES), RMH_ERR_FULL);
    assert_error_mentions("pieces");
    assert_int_equal(stats_of(heap).failures[RMH_ERR_FULL], 3);
    finish(&blocks);
}

static void one_block_comes_first_even_by_growth(void **state)
{
    (void)state;
    heap = heap_open(&fake, CONFIG(.initial_bytes = 4 * MIB, .max_pool_bytes = 2 * MIB));
    blocks_t blocks = {0};
    blocks_add(&blocks, heap, MIB + PAGE, 2);
    assert_ok(take(MIB + PAGE, 0, 0, RMH_NO_WAIT, 4));
    assert_true(count == 2 && fake.acquired == 2);
    give();
    assert_ok(take(MIB + PAGE, 0, 0, 0, 4));
    assert_true(count == 1 && fake.acquired == 3);
    give();
    assert_ok(take(0, 0, 100, 0, 1));
    finish(&blocks);
}

static void size_above_the_longest_pool_grows_pool_by_pool(void **state)
{
    (void)state;
    for (int maintained = 0; maintained < 2; maintained++) {
        heap = heap_open(&fake, CONFIG(.max_bytes = 21 * MIB, .max_pool_bytes = 2 * MIB,
                                       .flags = maintained ? RMH_MAINTAINED : 0));
        assert_status(take(21 * MIB, 0, 0, 0, 10), RMH_ERR_TOO_BIG);
        assert_status(take(21 * MIB, 0, 3 * MIB, 0, PIECES), RMH_ERR_TOO_BIG);
        assert_status(take(21 * MIB + 1, 0, 0, 0, PIECES), RMH_ERR_TOO_BIG);
        assert_status(take(SIZE_MAX, 0, 0, 0, PIECES), RMH_ERR_TOO_BIG);
        assert_int_equal(fake.attempts, 0);
        rmh_status_t status;
        for (int turn = 0; (status = take(21 * MIB, 0, 0, 0, 11)) == RMH_ERR_AGAIN; turn++) {
            assert_true(maintained && turn < 20);
            assert_ok(rmh_maintain(heap));
        }
        assert_ok(status);
        finish(&(blocks_t){0});
    }
}

static void rest_of_the_cap_and_of_the_providers_limit_is_a_piece(void **state)
{
    (void)state;
    for (int at_provider = 0; at_provider < 2; at_provider++) {
        fake_provider_init(&fake);
        fake.limit_bytes = at_provider ? 12 * MIB : SIZE_MAX;
        heap = heap_open_on(
            &fake, CONFIG(.initial_bytes = 6 * MIB, .max_bytes = at_provider ? 0 : 12 * MIB));
        assert_ok(take(10 * MIB, 0, 0, 0, 2));
        give();
        assert_status(take(13 * MIB, 0, 0, 0, PIECES),
                      at_provider ? RMH_ERR_REGISTER : RMH_ERR_TOO_BIG);
        finish(&(blocks_t){0});
    }
}

static void headroom_is_used_only_with_its_flag(void **state)
{
    (void)state;
    heap = heap_open(&fake,
                     CONFIG(.max_bytes = 8 * MIB, .headroom_bytes = 2 * MIB, .flags = RMH_FIXED));
    blocks_t blocks = checker(MIB);
    assert_status(take(4 * MIB, 0, 0, 0, PIECES), RMH_ERR_FULL);
    assert_ok(take(4 * MIB, 0, 0, RMH_USE_HEADROOM, 3));
    finish(&blocks);
}

static void thousand_pieces_are_zeroed_and_counted_as_one_request(void **state)
{
    (void)state;
    heap = heap_open_with(CONFIG(.max_bytes = 8 * MIB, .flags = RMH_FIXED | RMH_TRACK));
    blocks_t blocks = checker(PAGE);
    memset(blocks.items[0].region->base, 1, 8 * MIB);
    size_t before = stats_of(heap).requested_bytes;
    assert_ok(take(PIECES * PAGE - 10, 0, 0, RMH_ZERO, PIECES));
    assert_int_equal(stats_of(heap).requested_bytes - before, PIECES * PAGE - 10);
    static const char zeros[PAGE];
    for (size_t i = 0; i < count; i++) {
        assert_memory_equal(pieces[i].address, zeros, PAGE);
    }
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
    free(blocks.items);
    count = 0;
}

static void bad_arguments_take_nothing(void **state)
{
    (void)state;
    heap = heap_open(&fake, CONFIG());
    assert_status(rmh_alloc_vector(NULL, 1, 0, 0, 0, pieces, 1, &count), RMH_ERR_INVALID);
    assert_status(rmh_alloc_vector(heap, 1, 0, 0, 0, NULL, 1, &count), RMH_ERR_INVALID);
    assert_error_mentions("pieces");
    assert_status(rmh_alloc_vector(heap, 1, 0, 0, 0, pieces, 1, NULL), RMH_ERR_INVALID);
    assert_status(take(1, 0, 0, 0, 0), RMH_ERR_INVALID);
    assert_status(take(1, 3, 0, 0, 1), RMH_ERR_INVALID);
    assert_status(take(1, 0, 0, RMH_FORCE, 1), RMH_ERR_INVALID);
    assert_status(take(1, 0, 0, RMH_ZERO, 1), RMH_ERR_UNSUPPORTED);
    assert_status(take(GIB << 20, 0, 0, 0, SIZE_MAX), RMH_ERR_TOO_BIG);
    assert_int_equal(fake.attempts, 0);
    finish(&(blocks_t){0});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pieces_are_as_few_as_the_holes_allow),
        cmocka_unit_test(one_long_hole_and_many_short_ones_add_up),
        cmocka_unit_test(free_blocks_of_slabs_are_pieces_too),
        cmocka_unit_test(one_block_comes_first_even_by_growth),
        cmocka_unit_test(size_above_the_longest_pool_grows_pool_by_pool),
        cmocka_unit_test(rest_of_the_cap_and_of_the_providers_limit_is_a_piece),
        cmocka_unit_test(headroom_is_used_only_with_its_flag),
        cmocka_unit_test(thousand_pieces_are_zeroed_and_counted_as_one_request),
        cmocka_unit_test(bad_arguments_take_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
