/* What a caller may rely on in a block: its size, its alignment, its lookups and its bytes. */

#include <string.h>

#include "support/blocks.h"
#include "support/fixture.h"
#include "support/random.h"

static void every_size_gets_a_block_of_its_own(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    blocks_t blocks = {0};
    for (size_t size = 0; size <= 1100; size++) {
        blocks_add(&blocks, heap, size, 1);
    }
    for (size_t power = KIB; power <= 16 * MIB; power *= 2) {
        for (size_t size = power; size < 2 * power; size += power / 8) {
            blocks_add(&blocks, heap, size - 1, 1);
            blocks_add(&blocks, heap, size, 1);
            blocks_add(&blocks, heap, size + 1, 1);
        }
    }
    assert_true(blocks_sort_and_check_disjoint(&blocks));
    blocks_free_all(&blocks, heap);
    heap_close(heap, &fake);
}

static void size_zero_gives_the_smallest_block(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    rmh_block_t zero;
    rmh_block_t one;
    assert_ok(rmh_block_of(heap, rmh_alloc(heap, 0), &zero));
    assert_ok(rmh_block_of(heap, rmh_alloc(heap, 1), &one));
    assert_ptr_not_equal(zero.address, one.address);
    assert_int_equal(zero.size, one.size);
    assert_int_equal((uintptr_t)zero.address % 64, 0);
    assert_ok(rmh_free(heap, zero.address));
    assert_ok(rmh_free(heap, one.address));
    heap_close(heap, &fake);
}

static void any_alignment_holds_although_pools_are_only_page_aligned(void **state)
{
    (void)state;
    static const size_t sizes[] = {0, 100, 5000, 100 * KIB, 3 * MIB};
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    blocks_t blocks = {0};
    for (size_t alignment = 1; alignment <= 64 * MIB; alignment *= 2) {
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            assert_ok(blocks_alloc(&blocks, heap, sizes[i], alignment, 0));
        }
    }
    assert_ok(blocks_alloc(&blocks, heap, 1, GIB, 0));
    assert_true(blocks_sort_and_check_disjoint(&blocks));
    blocks_free_all(&blocks, heap);
    heap_close(heap, &fake);
}

static void block_is_found_from_any_address_inside_it(void **state)
{
    (void)state;
    static const size_t sizes[] = {1, 200, 5000, 200 * KIB, 300 * KIB, 70 * MIB};
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        rmh_block_t block;
        rmh_block_t found;
        assert_ok(rmh_alloc_block(heap, sizes[i], 0, 0, &block));
        char *last = (char *)block.address + block.size - 1;
        for (size_t back = 0; back < block.size; back += 1 + block.size / 5000) {
            assert_ok(rmh_block_of(heap, last - back, &found));
            assert_memory_equal(&found, &block, sizeof block);
            assert_ptr_equal(rmh_region_of(heap, last - back), block.region);
        }
        assert_int_not_equal(rmh_block_of(heap, last + 1, &found), RMH_OK);
        assert_ok(rmh_free(heap, block.address));
        assert_status(rmh_block_of(heap, last, &found), RMH_ERR_NOT_LIVE);
    }
    heap_close(heap, &fake);
}

static void region_lookup_ends_exactly_at_the_edges_of_the_pool(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    rmh_block_t block;
    assert_ok(rmh_alloc_block(heap, 64, 0, 0, &block));
    uintptr_t base = (uintptr_t)block.region->base;
    uintptr_t end = base + block.region->length;
    assert_null(rmh_region_of(heap, (void *)(base - 1)));
    assert_ptr_equal(rmh_region_of(heap, (void *)base), block.region);
    assert_ptr_equal(rmh_region_of(heap, (void *)(end - 1)), block.region);
    assert_null(rmh_region_of(heap, (void *)end));
    assert_ok(rmh_free(heap, block.address));
    heap_close(heap, &fake);
}

/* `live` is sorted by address. */
static void overwrite_around(const fake_mapping_t *mapping, const blocks_t *live, int byte)
{
    char *next = mapping->base;
    for (size_t i = 0; i < live->count; i++) {
        char *start = live->items[i].address;
        if (range_contains(mapping->base, mapping->length, start)) {
            memset(next, byte, (size_t)(start - next));
            next = start + live->items[i].size;
        }
    }
    memset(next, byte, (size_t)(mapping->base + mapping->length - next));
}

static int stamp_of(const rmh_block_t *block)
{
    return (int)((uintptr_t)block->address / 64 % 251);
}

static bool is_stamped(const rmh_block_t *block)
{
    const unsigned char *bytes = block->address;
    return bytes[0] == stamp_of(block) && memcmp(bytes, bytes + 1, block->size - 1) == 0;
}

static void late_writes_outside_live_blocks_do_no_harm(void **state)
{
    (void)state;
    static const int garbage[] = {0x00, 0xff, 0xa5, 0x01};
    random_t random = random_from_environment();
    fake_provider_t fake;
    fake_provider_init(&fake);
    fake.writable = true;
    rmh_heap_t *heap = heap_open_on(&fake, CONFIG(.max_bytes = 16 * MIB));
    size_t capacity = count_that_fit(heap, 4 * KIB);

    blocks_t live = {0};
    for (size_t round = 0; round < COUNT_OF(garbage); round++) {
        while (live.count < 200 &&
               blocks_alloc(&live, heap, random_size(&random, 19), 0, 0) == RMH_OK) {
            const rmh_block_t *block = &live.items[live.count - 1];
            memset(block->address, stamp_of(block), block->size);
        }
        for (size_t left = live.count / 2; left > 0; left--) {
            blocks_free_at(&live, heap, random_below(&random, live.count));
        }
        assert_true(blocks_sort_and_check_disjoint(&live));
        for (const fake_mapping_t *mapping = fake.mappings; mapping != NULL;
             mapping = mapping->next) {
            overwrite_around(mapping, &live, garbage[round]);
        }
        assert_int_equal(stats_of(heap).live_blocks, live.count);
        for (size_t i = 0; i < live.count; i++) {
            assert_true(is_stamped(&live.items[i]));
        }
    }
    blocks_free_all(&live, heap);
    assert_int_equal(count_that_fit(heap, 4 * KIB), capacity);
    heap_close(heap, &fake);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_size_gets_a_block_of_its_own),
        cmocka_unit_test(size_zero_gives_the_smallest_block),
        cmocka_unit_test(any_alignment_holds_although_pools_are_only_page_aligned),
        cmocka_unit_test(block_is_found_from_any_address_inside_it),
        cmocka_unit_test(region_lookup_ends_exactly_at_the_edges_of_the_pool),
        cmocka_unit_test(late_writes_outside_live_blocks_do_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
