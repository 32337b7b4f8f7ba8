/* Changing a block's size or contents: resize, realloc and zeroing. */

#include <string.h>

#include "support/blocks.h"
#include "support/fixture.h"

/* What the hooks were last asked, and what they answer. */
static struct {
    rmh_block_t to, from, zeroed;
    size_t copy_length, zero_length;
    rmh_status_t answer;
} hooks;

static rmh_status_t copy(void *context, const rmh_block_t *to, const rmh_block_t *from,
                         size_t length)
{
    (void)context;
    require(length <= to->size && length <= from->size && to->region && from->region);
    hooks.to = *to;
    hooks.from = *from;
    hooks.copy_length = length;
    return hooks.answer;
}

static rmh_status_t zero(void *context, const rmh_block_t *block, size_t length)
{
    (void)context;
    require(length <= block->size && block->region);
    hooks.zeroed = *block;
    hooks.zero_length = length;
    return hooks.answer;
}

/* Its memory faults when touched, as a device's would. */
static rmh_heap_t *open_with_hooks(fake_provider_t *fake)
{
    memset(&hooks, 0, sizeof hooks);
    fake_provider_init(fake);
    fake->provider.copy = copy;
    fake->provider.zero = zero;
    return heap_open_on(fake, CONFIG(.initial_bytes = 16 * MIB, .max_bytes = 16 * MIB));
}

static size_t usable_size(const rmh_heap_t *heap, const void *address)
{
    rmh_block_t block;
    assert_ok(rmh_block_of(heap, address, &block));
    assert_ptr_equal(block.address, address);
    return block.size;
}

static void free_and_close(rmh_heap_t *heap, const fake_provider_t *fake, void *address)
{
    assert_ok(rmh_check(heap));
    assert_ok(rmh_free(heap, address));
    assert_ok(rmh_check(heap));
    heap_close(heap, fake);
}

static void small_block_resizes_up_to_its_usable_size(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = open_with_hooks(&fake);
    void *address = rmh_alloc(heap, 100);
    rmh_block_t block;
    assert_ok(rmh_resize(heap, address, 128, &block));
    assert_ok(rmh_resize(heap, address, 0, &block));
    assert_ptr_equal(block.address, address);
    assert_int_equal(block.size, 128);
    assert_status(rmh_resize(heap, address, 129, &block), RMH_ERR_MUST_MOVE);
    free_and_close(heap, &fake, address);
}

static void large_block_takes_and_gives_back_pages(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = open_with_hooks(&fake);
    char *address = rmh_alloc(heap, MIB);
    const size_t sizes[] = {3 * MIB + 1, 16 * MIB, 5 * MIB, 600 * KIB, 2 * MIB, 1, 9 * MIB, MIB};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        rmh_block_t block;
        assert_ok(rmh_resize(heap, address, sizes[i], &block));
        assert_in_range(block.size, sizes[i], sizes[i] + sizes[i] / 8 + 4 * KIB);
        assert_ok(rmh_block_of(heap, address + block.size - 1, &block));
        assert_ptr_equal(block.address, address);
        assert_int_equal(stats_of(heap).live_bytes, block.size);
        assert_int_not_equal(rmh_block_of(heap, address + block.size, &block), RMH_OK);
        assert_ok(rmh_check(heap));
    }
    assert_ok(try_alloc(heap, 15 * MIB, 0, 0));
    assert_ok(rmh_free(heap, address));
    assert_int_equal(count_that_fit(heap, MIB), 16);
    heap_close(heap, &fake);
}

static void shrunk_block_is_not_cached_at_its_old_size(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = open_with_hooks(&fake);
    assert_ok(try_alloc(heap, MIB, 0, 0));
    void *address = rmh_alloc(heap, MIB);
    rmh_block_t block;
    assert_ok(rmh_resize(heap, address, 8 * KIB, &block));
    assert_status(rmh_free_sized(heap, address, MIB), RMH_ERR_INVALID);
    free_and_close(heap, &fake, address);
}

static void growth_stops_at_a_neighbour_and_at_the_end_of_the_pool(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = open_with_hooks(&fake);
    char *address = rmh_alloc(heap, 5 * MIB);
    char *neighbour = rmh_alloc(heap, 5 * MIB);
    assert_ptr_equal(neighbour, address + 5 * MIB);
    rmh_block_t block;
    assert_status(rmh_resize(heap, address, 5 * MIB + 1, &block), RMH_ERR_MUST_MOVE);
    assert_status(rmh_resize(heap, neighbour, 11 * MIB + 1, &block), RMH_ERR_MUST_MOVE);
    assert_int_equal(usable_size(heap, address), 5 * MIB);
    assert_ok(rmh_free(heap, neighbour));
    assert_ok(rmh_resize(heap, address, 16 * MIB, &block));
    free_and_close(heap, &fake, address);
}

static void bad_input_leaves_the_block_as_it_was(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = open_with_hooks(&fake);
    char *address = rmh_alloc(heap, MIB);
    rmh_block_t block;
    assert_status(rmh_resize(NULL, address, 1, &block), RMH_ERR_INVALID);
    assert_status(rmh_resize(heap, address + 64, 1, &block), RMH_ERR_NOT_LIVE);
    assert_status(rmh_resize(heap, &block, 1, &block), RMH_ERR_NOT_FOUND);
    assert_int_not_equal(rmh_resize(heap, address, SIZE_MAX, &block), RMH_OK);
    assert_status(rmh_realloc(NULL, address, 1, 0, 0, &block), RMH_ERR_INVALID);
    assert_status(rmh_realloc(heap, address, 1, 0, 0, NULL), RMH_ERR_INVALID);
    assert_status(rmh_realloc(heap, address, 1, 3, 0, &block), RMH_ERR_INVALID);
    assert_status(rmh_realloc(heap, address, 1, 0, RMH_FORCE, &block), RMH_ERR_INVALID);
    assert_status(rmh_realloc(heap, address + 64, 1, 0, 0, &block), RMH_ERR_NOT_LIVE);
    assert_status(rmh_realloc(heap, address, SIZE_MAX, 0, 0, &block), RMH_ERR_TOO_BIG);

    assert_ok(rmh_retain(heap, address, NULL));
    assert_status(rmh_resize(heap, address, 2 * MIB, &block), RMH_ERR_BUSY);
    assert_ok(rmh_free(heap, address));
    assert_int_equal(usable_size(heap, address), MIB);
    assert_ok(rmh_resize(heap, address, 2 * MIB, &block));
    free_and_close(heap, &fake, address);
}

static void realloc_and_zero_go_through_the_hooks(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = open_with_hooks(&fake);
    rmh_block_t old;
    rmh_block_t block;
    assert_ok(rmh_realloc(heap, NULL, 100, 0, RMH_ZERO, &old));
    assert_ptr_equal(hooks.zeroed.address, old.address);
    assert_int_equal(hooks.zero_length, old.size);
    assert_ok(rmh_realloc(heap, old.address, 5000, 8 * KIB, 0, &block));
    assert_int_equal((uintptr_t)block.address % (8 * KIB), 0);
    assert_ptr_equal(hooks.from.address, old.address);
    assert_ptr_equal(hooks.to.address, block.address);
    assert_int_equal(hooks.copy_length, old.size);
    assert_status(rmh_free(heap, old.address), RMH_ERR_NOT_LIVE);
    free_and_close(heap, &fake, block.address);
}

/* Each request needs a hook: to move, to zero a new block, or to zero the end of a resized one. */
static void assert_refused(rmh_heap_t *heap, const fake_provider_t *fake, rmh_status_t status)
{
    void *small = rmh_alloc(heap, 64);
    void *large = rmh_alloc(heap, 5 * MIB);
    rmh_block_t block;
    assert_status(rmh_realloc(heap, small, KIB, 0, 0, &block), status);
    assert_status(try_alloc(heap, 64, 0, RMH_ZERO), status);
    assert_status(rmh_realloc(heap, large, 6 * MIB, 0, RMH_ZERO, &block), status);
    assert_status(rmh_realloc(heap, large, MIB + 1, 0, RMH_ZERO, &block), status);
    assert_int_equal(usable_size(heap, small), 64);
    assert_int_equal(usable_size(heap, large), 5 * MIB);
    assert_ok(rmh_free(heap, small));
    free_and_close(heap, fake, large);
}

static void failing_hook_leaves_the_block_as_it_was(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = open_with_hooks(&fake);
    hooks.answer = RMH_ERR_NO_MEMORY;
    assert_refused(heap, &fake, RMH_ERR_NO_MEMORY);
}

static void missing_hook_is_unsupported(void **state)
{
    (void)state;
    fake_provider_t fake;
    assert_refused(heap_open(&fake, CONFIG(.initial_bytes = 16 * MIB)), &fake, RMH_ERR_UNSUPPORTED);
}

static void assert_filled(const void *address, size_t from, size_t to, unsigned char value)
{
    const unsigned char *bytes = address;
    assert_int_equal(bytes[from], value);
    assert_int_equal(memcmp(bytes + from, bytes + from + 1, to - from - 1), 0);
}

static void realloc_on_ucx_keeps_old_bytes_and_zeroes_new_ones(void **state)
{
    (void)state;
    rmh_heap_t *heap = ucx_heap_open(NULL);
    rmh_block_t block;
    assert_ok(rmh_alloc_block(heap, 8 * MIB, 0, 0, &block));
    memset(block.address, 0xff, block.size);
    assert_ok(rmh_free(heap, block.address));

    block = (rmh_block_t){0};
    for (size_t size = 100; size < 4 * MIB; size *= 3) {
        size_t kept = block.size;
        assert_ok(rmh_realloc(heap, block.address, size, 0, RMH_ZERO, &block));
        if (kept != 0) {
            assert_filled(block.address, 0, kept, 0x5a);
        }
        assert_filled(block.address, kept, block.size, 0);
        memset(block.address, 0x5a, block.size);
    }
    assert_ok(rmh_free(heap, block.address));
    assert_ok(rmh_heap_destroy(heap, 0));
}

/* Every byte of its one pool has been some earlier block's. */
static rmh_heap_t *open_used_heap(void)
{
    rmh_heap_t *heap = heap_open_with(CONFIG(.initial_bytes = 4 * MIB, .max_bytes = 4 * MIB));
    rmh_block_t all = must_alloc_block(heap, 4 * MIB);
    memset(all.address, 0xff, all.size);
    assert_ok(rmh_free(heap, all.address));
    return heap;
}

static void assert_zero_then_spoil(rmh_heap_t *heap, void *address)
{
    size_t size = usable_size(heap, address);
    assert_filled(address, 0, size, 0);
    memset(address, 0xff, size);
    assert_ok(rmh_free(heap, address));
}

static void every_allocation_zeroes_the_whole_usable_size(void **state)
{
    (void)state;
    rmh_heap_t *heap = open_used_heap();
    rmh_cache_t *cache;
    assert_ok(rmh_cache_create(heap, &cache));
    for (size_t size = 0; size < MIB; size = 5 * size + 1) {
        rmh_block_t block;
        assert_ok(rmh_alloc_block(heap, size, 0, RMH_ZERO, &block));
        assert_zero_then_spoil(heap, block.address);
        assert_ok(rmh_alloc_block(heap, size, 8 * KIB, RMH_ZERO, &block));
        assert_zero_then_spoil(heap, block.address);
        assert_ok(rmh_alloc_wait(heap, size, 0, RMH_ZERO, RMH_FOREVER, &block));
        assert_zero_then_spoil(heap, block.address);
        assert_ok(rmh_cache_alloc(cache, size, 0, RMH_ZERO, &block));
        assert_zero_then_spoil(heap, block.address);
        size_t count;
        assert_ok(rmh_alloc_vector(heap, size, 0, 0, RMH_ZERO, &block, 1, &count));
        assert_zero_then_spoil(heap, block.address);
        void *batch[2];
        assert_ok(rmh_alloc_batch(heap, size, 0, RMH_ZERO, 2, batch));
        assert_zero_then_spoil(heap, batch[0]);
        assert_zero_then_spoil(heap, batch[1]);
    }
    rmh_cache_destroy(cache);
    assert_ok(rmh_heap_destroy(heap, 0));
}

static void zeroing_realloc_shows_only_what_was_kept_through_shrinks_and_growths(void **state)
{
    (void)state;
    rmh_heap_t *heap = open_used_heap();
    const size_t sizes[] = {100, 10, 120, 5000, 70, 5001, 70001, 900001, 40001, 40100, 1, 700001};
    for (size_t alignment = 0; alignment <= 8 * KIB; alignment += 8 * KIB) {
        rmh_block_t block = {0};
        for (size_t i = 0, kept = 0; i < COUNT_OF(sizes); kept = sizes[i++]) {
            assert_ok(
                rmh_realloc(heap, block.address, sizes[i], i % 2 * alignment, RMH_ZERO, &block));
            kept = kept < sizes[i] ? kept : sizes[i];
            if (kept != 0) {
                assert_filled(block.address, 0, kept, 0x5a);
            }
            assert_filled(block.address, kept, block.size, 0);
            memset(block.address, 0x5a, sizes[i]);
        }
        assert_ok(rmh_free(heap, block.address));
    }
    assert_ok(rmh_heap_destroy(heap, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_block_resizes_up_to_its_usable_size),
        cmocka_unit_test(large_block_takes_and_gives_back_pages),
        cmocka_unit_test(shrunk_block_is_not_cached_at_its_old_size),
        cmocka_unit_test(growth_stops_at_a_neighbour_and_at_the_end_of_the_pool),
        cmocka_unit_test(bad_input_leaves_the_block_as_it_was),
        cmocka_unit_test(realloc_and_zero_go_through_the_hooks),
        cmocka_unit_test(failing_hook_leaves_the_block_as_it_was),
        cmocka_unit_test(missing_hook_is_unsupported),
        cmocka_unit_test(realloc_on_ucx_keeps_old_bytes_and_zeroes_new_ones),
        cmocka_unit_test(every_allocation_zeroes_the_whole_usable_size),
        cmocka_unit_test(zeroing_realloc_shows_only_what_was_kept_through_shrinks_and_growths),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
