/*
 * A model test of the question "will it fit?". Under random flags and limits, every call that
 * answers it must agree with the others, and with what an allocation then does.
 *
 * There is one thread, so nothing excuses a wrong answer.
 */
#include "model.h"

enum {
    HEAPS = RMH_SANITIZED ? 50 : 100,
    STEPS = 200,
};

static void free_some(void)
{
    size_t count = one_in(8) ? model.blocks.count : random_below(&dice, model.blocks.count / 2 + 2);
    for (; count > 0 && model.blocks.count > 0; count--) {
        blocks_free_at(&model.blocks, model.heap, random_below(&dice, model.blocks.count));
    }
}

static void trim(void)
{
    rmh_trim(model.heap, one_in(2) ? 0 : random_below(&dice, model.fake.bytes + 1));
}

static void move_a_peer(void)
{
    rmh_peer_t **peer = &model.peers[random_below(&dice, PEERS)];
    if (!*peer) {
        *peer = one_in(3) ? peer_told_of_pools(model.heap) : NULL;
    } else if (one_in(3)) {
        rmh_peer_drop(*peer);
        *peer = NULL;
    } else {
        peer_catch_up(*peer);
    }
}

static rmh_config_t random_config(void)
{
    rmh_config_t config = CONFIG(.on_event = on_event);
    config.flags |= one_in(2) ? RMH_RECYCLE_POOLS : 0;
    config.flags |= one_in(3) ? RMH_MAINTAINED : 0;
    config.flags |= one_in(4) ? RMH_NO_CACHE : 0;
    config.flags |= one_in(4) ? RMH_NO_MEMBARRIER : 0;
    config.flags |= one_in(8) ? RMH_CHECKED : 0;
    config.max_bytes = one_in(5) ? 0 : (8 + random_below(&dice, 57)) * MIB;
    config.max_pool_bytes = one_in(4) ? (2 + random_below(&dice, 7)) * MIB : 0;
    config.max_pools = one_in(4) ? 3 + random_below(&dice, 4) : 0;
    config.initial_bytes = one_in(3) ? (1 + random_below(&dice, 4)) * MIB : 0;
    config.spare_bytes = one_in(3) ? (1 + random_below(&dice, 4)) * MIB : 0;
    config.headroom_bytes = one_in(3) ? MIB : 0;
    if (config.max_bytes && one_in(5)) {
        config =
            CONFIG(.on_event = on_event, .max_bytes = config.max_bytes,
                   .max_pool_bytes = config.max_pool_bytes, .headroom_bytes = config.headroom_bytes,
                   .flags = RMH_FIXED | (config.flags & RMH_NO_CACHE));
    }
    return config;
}

static void drive_one_heap(unsigned number)
{
    static void (*const MOVES[])(void) = {
        ask_then_allocate,
        ask_then_allocate,
        ask_then_allocate,
        ask_then_allocate,
        ask_then_allocate,
        ask_then_allocate,
        ask_then_allocate,
        ask_then_wait,
        ask_then_use_headroom,
        compare_a_vector_with_blocks,
        compare_a_vector_with_blocks,
        evict_then_allocate,
        compare_with_the_empty_heap,
        reserve_then_allocate,
        allocate_a_batch,
        follow_the_advice_to_trim,
        free_some,
        free_some,
        maintain,
        trim,
        move_a_peer,
    };
    model = (struct model){.number = number, .config = random_config()};
    fake_provider_init(&model.fake);
    model.fake.boundary = 4 * MIB; /* the largest alignment, so that a seed decides what fits */
    model.fake.skew = one_in(2) ? 0 : page_size() << random_below(&dice, 6);
    model.heap = heap_open_on(&model.fake, model.config);
    if (one_in(4)) {
        model.fake.limit_bytes = model.fake.bytes + (4 + random_below(&dice, 40)) * MIB;
        model.fake.refusal = one_in(2) ? RMH_ERR_REGISTER : RMH_ERR_NO_MEMORY;
    }
    for (; model.step < STEPS; model.step++) {
        MOVES[random_below(&dice, COUNT_OF(MOVES))]();
        check_parked_sender();
        expect(!model.config.max_bytes || model.fake.peak_bytes <= model.config.max_bytes);
    }
    assert_ok(rmh_check(model.heap));

    blocks_free_all(&model.blocks, model.heap);
    for (size_t i = 0; i < PEERS; i++) {
        if (model.peers[i]) {
            rmh_peer_drop(model.peers[i]);
        }
    }
    rmh_trim(model.heap, 0);
    rmh_maintain(model.heap);
    expect(model.parked.count == 0 || provider_has_a_limit());
    heap_close(model.heap, &model.fake);
}

static void all_calls_agree_on_whether_a_request_can_be_served(void **state)
{
    (void)state;
    dice = random_from_environment();
    for (unsigned number = 0; number < HEAPS; number++) {
        drive_one_heap(number);
    }
    const rmh_status_t answers[] = {RMH_OK,        RMH_ERR_FULL,     RMH_ERR_TOO_BIG,
                                    RMH_ERR_AGAIN, RMH_ERR_REGISTER, RMH_ERR_NO_MEMORY};
    for (size_t i = 0; i < COUNT_OF(answers); i++) {
        assert_true(seen.answers[answers[i]] > 0);
    }
    const rmh_status_t searches[] = {RMH_OK, RMH_ERR_BUSY, RMH_ERR_AGAIN, RMH_ERR_TOO_BIG};
    for (size_t i = 0; i < COUNT_OF(searches); i++) {
        assert_true(seen.searches[searches[i]] > 0);
    }
    assert_true(seen.notices > 0 && seen.waits_for_peers > 0 && seen.timeouts > 0);
    assert_true(seen.split_vectors > 0 && seen.victims > 0 && seen.uses_of_headroom > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_calls_agree_on_whether_a_request_can_be_served),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
