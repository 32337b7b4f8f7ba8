/* A tag belongs to one life of one block. */
#include "support/blocks.h"
#include "support/fixture.h"
#include "support/random.h"

#include <rmaheap_remote.h>
#include <stdlib.h>

static uint64_t tag_of(const rmh_heap_t *heap, const void *address)
{
    uint64_t tag = 1;
    assert_ok(rmh_get_tag(heap, address, &tag));
    return tag;
}

static void every_block_has_its_own_and_the_next_starts_at_0(void **state)
{
    (void)state;
    random_t random = random_from_environment();
    const rmh_config_t configs[] = {CONFIG(), CONFIG(.flags = RMH_NO_CACHE),
                                    CONFIG(.flags = RMH_CHECKED | RMH_TRACK),
                                    CONFIG(.cache_bytes = 64 * MIB, .exact_sizes = {4160, 1100})};
    for (size_t c = 0; c < COUNT_OF(configs); c++) {
        fake_provider_t fake;
        rmh_heap_t *heap = heap_open(&fake, configs[c]);
        blocks_t blocks = {0};
        for (int step = 0; step < 10000; step++) {
            if (blocks.count > random_below(&random, 400)) {
                size_t index = random_below(&random, blocks.count);
                char *address = blocks.items[index].address;
                assert_int_equal(tag_of(heap, address), ~(uintptr_t)address);
                blocks_free_at(&blocks, heap, index);
                continue;
            }
            blocks_add(&blocks, heap, random_size(&random, 21), 1);
            rmh_block_t block = blocks.items[blocks.count - 1];
            char *inside = (char *)block.address + random_below(&random, block.size);
            assert_int_equal(tag_of(heap, inside), 0);
            assert_ok(rmh_set_tag(heap, inside, ~(uintptr_t)block.address));
        }
        assert_ok(rmh_check(heap));
        blocks_free_all(&blocks, heap);
        heap_close(heap, &fake);
    }
}

static rmh_status_t copy_nothing(void *context, const rmh_block_t *to, const rmh_block_t *from,
                                 size_t length)
{
    (void)context, (void)to, (void)from, (void)length;
    return RMH_OK;
}

static void tag_follows_resize_and_realloc(void **state)
{
    (void)state;
    fake_provider_t fake;
    fake_provider_init(&fake);
    fake.provider.copy = copy_nothing;
    rmh_heap_t *heap = heap_open_on(&fake, CONFIG(.initial_bytes = 16 * MIB));
    rmh_block_t block = must_alloc_block(heap, 100);
    assert_ok(rmh_set_tag(heap, block.address, 42));
    const size_t sizes[] = {120, 3000, 32 * KIB, 40 * KIB, MIB, 2 * MIB, 8 * KIB, 64 * MIB, 1};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_ok(rmh_realloc(heap, block.address, sizes[i], 0, 0, &block));
        assert_int_equal(tag_of(heap, (char *)block.address + sizes[i] - 1), 42);
        assert_ok(rmh_check(heap));
    }
    assert_ok(rmh_free(heap, block.address));
    heap_close(heap, &fake);
}

static void tags_and_references_leave_each_other_alone(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    for (int tag_first = 0; tag_first < 2; tag_first++) {
        void *address = rmh_alloc(heap, 100);
        assert_ok(rmh_set_tag(heap, address, tag_first ? 5 : 0));
        assert_ok(rmh_retain(heap, address, NULL));
        assert_int_equal(tag_of(heap, address), tag_first ? 5 : 0);
        assert_ok(rmh_set_tag(heap, address, UINT64_MAX));
        assert_ok(rmh_free(heap, address));
        assert_ok(rmh_free_deferred(heap, address));
        assert_int_equal(tag_of(heap, address), UINT64_MAX);
        assert_ok(rmh_set_tag(heap, address, 0));
        assert_int_equal(tag_of(heap, address), 0);
        assert_ok(rmh_drained(heap, address));
        assert_status(rmh_free(heap, address), RMH_ERR_NOT_LIVE);
    }
    heap_close(heap, &fake);
}

static void blocks_without_tags_take_no_memory_for_them(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    blocks_t blocks = {0};
    blocks_add(&blocks, heap, 64, 50000);
    assert_ok(rmh_set_tag(heap, blocks.items[0].address, 1));
    for (size_t i = 0; i < blocks.count; i++) { /* A lookup makes its own entries resident. */
        assert_ok(rmh_block_of(heap, blocks.items[i].address, &(rmh_block_t){0}));
    }
    size_t before = stats_of(heap).metadata_bytes;
    for (size_t i = 1; i < blocks.count; i++) {
        assert_ok(rmh_set_tag(heap, blocks.items[i].address, 0));
        assert_int_equal(tag_of(heap, blocks.items[i].address), 0);
    }
    assert_int_equal(stats_of(heap).metadata_bytes, before);
    blocks_free_all(&blocks, heap);
    heap_close(heap, &fake);
}

static void bad_arguments_change_nothing(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    void *address = rmh_alloc(heap, 100);
    uint64_t tag = 7;
    assert_status(rmh_set_tag(NULL, address, 1), RMH_ERR_INVALID);
    assert_status(rmh_get_tag(NULL, address, &tag), RMH_ERR_INVALID);
    assert_status(rmh_get_tag(heap, address, NULL), RMH_ERR_INVALID);
    assert_status(rmh_set_tag(heap, NULL, 1), RMH_ERR_NOT_FOUND);
    assert_status(rmh_get_tag(heap, &tag, &tag), RMH_ERR_NOT_FOUND);
    assert_ok(rmh_free(heap, address));
    assert_status(rmh_set_tag(heap, address, 1), RMH_ERR_NOT_LIVE);
    assert_status(rmh_get_tag(heap, address, &tag), RMH_ERR_NOT_LIVE);
    assert_error_mentions("no live block");
    assert_int_equal(tag, 7);
    heap_close(heap, &fake);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_block_has_its_own_and_the_next_starts_at_0),
        cmocka_unit_test(tag_follows_resize_and_realloc),
        cmocka_unit_test(tags_and_references_leave_each_other_alone),
        cmocka_unit_test(blocks_without_tags_take_no_memory_for_them),
        cmocka_unit_test(bad_arguments_change_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
