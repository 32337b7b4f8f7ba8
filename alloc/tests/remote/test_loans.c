/*
 * A peer's free ends the loan that it names, once. Whatever else it does, the heap stays sound.
 */
#include "pair.h"

#define POOL (2 * MIB)

enum {
    SIZE = 4096,
    LOANS = 8,
};

static pair_t open_small(size_t max_loans)
{
    return pair_open(CONFIG(.max_bytes = 4 * POOL), max_loans);
}

static void lent_block_comes_back_without_a_message(void **state)
{
    (void)state;
    pair_t pair = open_small(LOANS);
    struct described kept = pair_lend(&pair, SIZE);
    struct described freed = pair_lend(&pair, SIZE);
    assert_ok(peer_put(&pair, freed.descriptor, 0, SIZE, 5));
    assert_true(is_filled(freed.address, SIZE, 5));
    assert_int_equal(rmh_collect(pair.heap), 0);

    assert_ok(peer_free(&pair, freed.descriptor));
    assert_int_equal(rmh_collect(pair.heap), 1);
    assert_ok(rmh_loan_ended(pair.peer, &freed.descriptor));
    assert_false(is_live(&pair, freed.address));
    assert_status(rmh_loan_ended(pair.peer, &kept.descriptor), RMH_ERR_BUSY);
    assert_true(is_live(&pair, kept.address));
    assert_int_equal(peer_stats_of(&pair).loans, 1);
    pair_close(&pair);
}

static void lower_cap_waits_for_a_loan_and_then_for_the_ack(void **state)
{
    (void)state;
    pair_t pair = pair_open(CONFIG(.max_pool_bytes = POOL), LOANS);
    struct described kept = pair_describe(&pair, POOL);
    struct described lent = pair_lend(&pair, SIZE);
    assert_status(rmh_set_max_bytes(pair.heap, POOL), RMH_ERR_BUSY);
    assert_ok(peer_put(&pair, lent.descriptor, 0, SIZE, 5));
    assert_true(is_filled(lent.address, SIZE, 5));
    assert_ok(peer_free(&pair, lent.descriptor));
    assert_status(rmh_set_max_bytes(pair.heap, POOL), RMH_ERR_AGAIN);
    pair_sync(&pair);
    assert_ok(rmh_set_max_bytes(pair.heap, POOL));
    assert_ok(rmh_free(pair.heap, kept.address));
    pair_close(&pair);
}

static void loans_stop_at_the_limit_and_go_on_for_many_laps(void **state)
{
    (void)state;
    enum {
        LAPS = 5
    };
    pair_t pair = open_small(LOANS);
    for (int lap = 0; lap < LAPS; lap++) {
        struct described blocks[LOANS];
        for (size_t i = 0; i < LOANS; i++) {
            blocks[i] = pair_lend(&pair, SIZE);
        }
        struct described extra = pair_describe(&pair, SIZE);
        assert_status(rmh_lend(pair.peer, extra.address, SIZE, &extra.descriptor), RMH_ERR_FULL);
        assert_ok(rmh_free(pair.heap, extra.address));
        for (size_t i = LOANS; i-- > 0;) {
            assert_ok(peer_free(&pair, blocks[i].descriptor));
        }
    }
    assert_int_equal(rmh_collect(pair.heap), LOANS);
    assert_int_equal(peer_stats_of(&pair).frees, LAPS * LOANS);
    assert_int_equal(peer_stats_of(&pair).refused_frees, 0);
    assert_int_equal(stats_of(pair.heap).live_blocks, 0);
    pair_close(&pair);
}

static void second_free_is_counted_and_frees_nothing(void **state)
{
    (void)state;
    pair_t pair = open_small(LOANS);
    struct described block = pair_lend(&pair, SIZE);
    assert_ok(rmh_retain(pair.heap, block.address, NULL));
    assert_ok(peer_free(&pair, block.descriptor));
    (void)peer_free(&pair, block.descriptor);

    assert_int_equal(rmh_collect(pair.heap), 1);
    assert_int_equal(peer_stats_of(&pair).frees, 1);
    assert_int_equal(peer_stats_of(&pair).refused_frees, 1);
    assert_ok(rmh_free(pair.heap, block.address));
    assert_false(is_live(&pair, block.address));
    pair_close(&pair);
}

static void late_free_spares_a_block_that_was_lent_again(void **state)
{
    (void)state;
    pair_t pair = open_small(1);
    struct described first = pair_lend(&pair, SIZE);
    assert_ok(peer_free(&pair, first.descriptor));
    assert_int_equal(rmh_collect(pair.heap), 1);
    struct described second = pair_lend(&pair, SIZE);
    assert_ptr_equal(second.address, first.address);

    (void)peer_free(&pair, first.descriptor);
    assert_int_equal(rmh_collect(pair.heap), 0);
    assert_int_equal(peer_stats_of(&pair).refused_frees, 1);
    assert_status(rmh_loan_ended(pair.peer, &second.descriptor), RMH_ERR_BUSY);
    assert_ok(rmh_loan_ended(pair.peer, &first.descriptor));

    assert_ok(peer_free(&pair, second.descriptor));
    assert_int_equal(rmh_collect(pair.heap), 1);
    pair_close(&pair);
}

static void block_that_was_only_described_cannot_be_freed(void **state)
{
    (void)state;
    pair_t pair = open_small(LOANS);
    struct described lent = pair_lend(&pair, SIZE);
    struct described shown = pair_describe(&pair, SIZE);
    assert_status(peer_free(&pair, shown.descriptor), RMH_ERR_INVALID);
    assert_int_equal(rmh_collect(pair.heap), 0);
    assert_true(is_live(&pair, lent.address));
    assert_ok(rmh_free(pair.heap, shown.address));
    pair_close(&pair);
}

static void drop_takes_back_what_a_dead_peer_held(void **state)
{
    (void)state;
    pair_t pair = open_small(LOANS);
    struct described own = pair_describe(&pair, SIZE);
    struct described freed = pair_lend(&pair, SIZE);
    pair_lend(&pair, SIZE);
    pair_lend(&pair, POOL);
    assert_ok(peer_free(&pair, freed.descriptor));
    pair_kill(&pair);
    assert_int_equal(stats_of(pair.heap).live_blocks, 4);

    pair_drop(&pair);
    assert_int_equal(stats_of(pair.heap).live_blocks, 1);
    assert_ok(rmh_free(pair.heap, own.address));
    rmh_trim(pair.heap, 0);
    assert_int_equal(stats_of(pair.heap).registered_bytes, 0);
    pair_close(&pair);
}

/* The heap's one pool is lent whole and freed by the peer; the next allocation must find it. */
static void allocation_collects(rmh_config_t config, size_t size, unsigned flags)
{
    pair_t pair = pair_open(config, LOANS);
    struct described lent = pair_lend(&pair, POOL);
    assert_status(try_alloc(pair.heap, size, 0, RMH_NO_WAIT),
                  config.max_bytes ? RMH_ERR_FULL : RMH_ERR_AGAIN);
    assert_ok(peer_free(&pair, lent.descriptor));
    uint64_t registrations = stats_of(pair.heap).registrations;

    assert_ok(try_alloc(pair.heap, size, 0, flags));
    assert_int_equal(stats_of(pair.heap).registrations, registrations);
    assert_int_equal(peer_stats_of(&pair).frees, 1);
    pair_close(&pair);
}

static void heap_collects_before_it_grows(void **state)
{
    (void)state;
    allocation_collects(CONFIG(.max_pool_bytes = POOL), POOL, 0);
    allocation_collects(CONFIG(.max_pool_bytes = POOL), SIZE, 0);
}

static void heap_collects_before_it_fails(void **state)
{
    (void)state;
    allocation_collects(CONFIG(.max_bytes = POOL), POOL, 0);
    allocation_collects(CONFIG(.max_bytes = POOL), SIZE, RMH_NO_WAIT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lent_block_comes_back_without_a_message),
        cmocka_unit_test(lower_cap_waits_for_a_loan_and_then_for_the_ack),
        cmocka_unit_test(loans_stop_at_the_limit_and_go_on_for_many_laps),
        cmocka_unit_test(second_free_is_counted_and_frees_nothing),
        cmocka_unit_test(late_free_spares_a_block_that_was_lent_again),
        cmocka_unit_test(block_that_was_only_described_cannot_be_freed),
        cmocka_unit_test(drop_takes_back_what_a_dead_peer_held),
        cmocka_unit_test(heap_collects_before_it_grows),
        cmocka_unit_test(heap_collects_before_it_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
