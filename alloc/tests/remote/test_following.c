/*
 * A peer follows pools as they come and go, and a pool outlives the peer's knowledge of it.
 */
#include "pair.h"

#define POOL (2 * MIB)

/* Each block of POOL bytes takes a pool, at the lowest free address of a reserved range. */
static pair_t open_expandable(void)
{
    return pair_open(CONFIG(.max_bytes = 8 * POOL, .max_pool_bytes = POOL,
                            .placement = RMH_PLACE_EXPANDABLE | RMH_PLACE_STRICT),
                     0);
}

/* Returns a block that the peer has written to, and whose pool has since been trimmed. */
static struct described use_and_trim(const pair_t *pair)
{
    struct described old = pair_describe(pair, POOL);
    pair_sync(pair);
    assert_ok(peer_put(pair, old.descriptor, 0, 64, 1));
    assert_ok(rmh_free(pair->heap, old.address));
    rmh_trim(pair->heap, 0);
    assert_int_equal(peer_stats_of(pair).retired_pools, 1);
    return old;
}

/* Whether a new pool gets the address, which shows that the old one there is gone. */
static bool address_is_reused(const pair_t *pair, const void *address)
{
    void *block = rmh_alloc(pair->heap, POOL);
    assert_non_null(block);
    assert_ok(rmh_free(pair->heap, block));
    rmh_trim(pair->heap, 0);
    return block == address;
}

static void peer_follows_growth(void **state)
{
    (void)state;
    pair_t pair = pair_open(CONFIG(.max_pool_bytes = POOL), 0);
    struct described blocks[3];
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        blocks[i] = pair_describe(&pair, POOL);
        assert_status(peer_put(&pair, blocks[i].descriptor, 0, 64, 0xee), RMH_ERR_AGAIN);
        pair_sync(&pair);
    }
    assert_int_equal(stats_of(pair.heap).pools, COUNT_OF(blocks));
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        assert_ok(peer_put(&pair, blocks[i].descriptor, POOL - 64, 64, i + 1));
    }
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        assert_true(is_filled(blocks[i].address, 64, 0));
        assert_true(is_filled(blocks[i].address + POOL - 64, 64, i + 1));
        assert_ok(rmh_free(pair.heap, blocks[i].address));
    }

    rmh_trim(pair.heap, 0);
    pair_sync(&pair);
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        assert_status(peer_put(&pair, blocks[i].descriptor, 0, 64, 0xee), RMH_ERR_STALE);
    }
    pair_close(&pair);
}

static void trimmed_pool_stays_registered_until_the_ack(void **state)
{
    (void)state;
    pair_t pair = open_expandable();
    struct described old = use_and_trim(&pair);
    assert_ok(peer_put(&pair, old.descriptor, 0, 64, 2));
    assert_true(is_filled(old.address, 64, 2));

    struct message ack = pair_tell(&pair);
    assert_status(peer_put(&pair, old.descriptor, 0, 64, 3), RMH_ERR_STALE);
    assert_status(rmh_peer_acknowledge(pair.peer, ack.bytes, ack.length - 1), RMH_ERR_INVALID);
    assert_int_equal(peer_stats_of(&pair).refused_acks, 1);
    assert_false(address_is_reused(&pair, old.address));

    assert_ok(rmh_peer_acknowledge(pair.peer, ack.bytes, ack.length));
    assert_int_equal(peer_stats_of(&pair).retired_pools, 0);
    assert_true(address_is_reused(&pair, old.address));
    pair_close(&pair);
}

static void trimmed_pool_stays_registered_until_the_drop(void **state)
{
    (void)state;
    pair_t pair = open_expandable();
    struct described old = use_and_trim(&pair);
    pair_kill(&pair);
    assert_false(address_is_reused(&pair, old.address));

    pair_drop(&pair);
    assert_true(address_is_reused(&pair, old.address));
    assert_int_equal(stats_of(pair.heap).registered_bytes, 0);
    pair_close(&pair);
}

static void old_descriptor_never_reaches_a_new_pool_at_the_same_address(void **state)
{
    (void)state;
    pair_t pair = open_expandable();
    struct described old = use_and_trim(&pair);
    pair_sync(&pair);

    struct described fresh = pair_describe(&pair, POOL);
    assert_ptr_equal(fresh.address, old.address);
    assert_status(peer_put(&pair, old.descriptor, 0, 64, 0xee), RMH_ERR_STALE);
    pair_sync(&pair);
    assert_status(peer_put(&pair, old.descriptor, 0, 64, 0xee), RMH_ERR_STALE);
    assert_true(is_filled(fresh.address, 64, 0));

    assert_ok(peer_put(&pair, fresh.descriptor, 0, 64, 4));
    assert_true(is_filled(fresh.address, 64, 4));
    assert_ok(rmh_free(pair.heap, fresh.address));
    pair_close(&pair);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(peer_follows_growth),
        cmocka_unit_test(trimmed_pool_stays_registered_until_the_ack),
        cmocka_unit_test(trimmed_pool_stays_registered_until_the_drop),
        cmocka_unit_test(old_descriptor_never_reaches_a_new_pool_at_the_same_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
