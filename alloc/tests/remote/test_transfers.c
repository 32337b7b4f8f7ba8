/*
 * A peer reaches the bytes that a descriptor names, and no others.
 */
#include "pair.h"

enum {
    SIZE = 1024
};

static void put_get_and_atomic_reach_the_described_bytes(void **state)
{
    (void)state;
    pair_t pair = pair_open(CONFIG(.max_bytes = 8 * MIB), 0);
    struct described block = pair_describe(&pair, SIZE);
    pair_sync(&pair);

    assert_ok(peer_put(&pair, block.descriptor, 100, 200, 0xab));
    assert_true(is_filled(block.address, 100, 0));
    assert_true(is_filled(block.address + 100, 200, 0xab));
    assert_true(is_filled(block.address + 300, SIZE - 300, 0));

    struct message get = {
        .verb = ORDER_GET, .descriptor = block.descriptor, .offset = 50, .length = 300};
    assert_ok(pair_order(&pair, &get));
    assert_memory_equal(get.bytes, block.address + 50, 300);

    uint64_t *word = (uint64_t *)(block.address + 512);
    *word = 40;
    struct message add = {
        .verb = ORDER_ADD, .descriptor = block.descriptor, .offset = 512, .length = 8, .value = 2};
    assert_ok(pair_order(&pair, &add));
    assert_int_equal(add.value, 40);
    assert_int_equal(*word, 42);

    assert_ok(rmh_free(pair.heap, block.address));
    pair_close(&pair);
}

static void part_of_a_block_has_its_own_bounds(void **state)
{
    (void)state;
    pair_t pair = pair_open(CONFIG(.max_bytes = 8 * MIB), 0);
    unsigned char *block = pair_describe(&pair, SIZE).address;
    rmh_descriptor_t part;
    assert_ok(rmh_describe(pair.heap, block + 256, 128, &part));
    pair_sync(&pair);

    const size_t outside[][2] = {{0, 129}, {1, 128},      {128, 1},
                                 {129, 0}, {SIZE_MAX, 2}, {2, SIZE_MAX}};
    for (size_t i = 0; i < COUNT_OF(outside); i++) {
        assert_status(peer_put(&pair, part, outside[i][0], outside[i][1], 0xee), RMH_ERR_INVALID);
    }
    assert_true(is_filled(block, SIZE, 0));

    struct message resolve = {.verb = ORDER_RESOLVE, .descriptor = part, .offset = 28, .length = 1};
    assert_ok(pair_order(&pair, &resolve));
    assert_int_equal(resolve.value, (uintptr_t)(block + 256 + 28));
    assert_int_equal(resolve.length, 100);

    assert_ok(peer_put(&pair, part, 0, 128, 0xcd));
    assert_true(is_filled(block, 256, 0));
    assert_true(is_filled(block + 256, 128, 0xcd));
    assert_true(is_filled(block + 384, SIZE - 384, 0));

    assert_ok(rmh_free(pair.heap, block));
    pair_close(&pair);
}

static void only_shared_memory_gives_a_direct_pointer(void **state)
{
    (void)state;
    pair_t pair = pair_open(CONFIG(.max_bytes = 8 * MIB), 0);
    struct described first = pair_describe(&pair, SIZE);
    struct described block = pair_describe(&pair, SIZE);
    pair_sync(&pair);

    struct message store = {
        .verb = ORDER_STORE, .descriptor = block.descriptor, .offset = 8, .length = 16, .value = 7};
    bool direct = transport_is("sysv");
    assert_status(pair_order(&pair, &store), direct ? RMH_OK : RMH_ERR_UNSUPPORTED);
    assert_true(is_filled(block.address, 8, 0));
    assert_true(is_filled(block.address + 8, 16, direct ? 7 : 0));
    assert_true(is_filled(block.address + 24, SIZE - 24, 0));
    assert_true(is_filled(first.address, SIZE, 0));

    assert_ok(rmh_free(pair.heap, first.address));
    assert_ok(rmh_free(pair.heap, block.address));
    pair_close(&pair);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(put_get_and_atomic_reach_the_described_bytes),
        cmocka_unit_test(part_of_a_block_has_its_own_bounds),
        cmocka_unit_test(only_shared_memory_gives_a_direct_pointer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
