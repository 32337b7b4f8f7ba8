/*
 * A block that is freed under a transfer is not reused until the transfer has drained.
 */
#include "pair.h"

#define POOL (2 * MIB)

enum {
    SIZE = 1024,
    TIMEOUT = 20, /* turns of the progress loop before a transfer counts as timed out */
};

struct outcome {
    int calls;
    rmh_status_t status;
    bool get_was_done;
    ucs_status_ptr_t get;
};

static bool is_done(ucs_status_ptr_t request)
{
    return !request || ucp_request_check_status(request) == UCS_OK;
}

static void note_flushed(void *context, void *address, rmh_status_t status)
{
    (void)address;
    struct outcome *outcome = context;
    outcome->calls++;
    outcome->status = status;
    outcome->get_was_done = is_done(outcome->get);
}

static void late_put_lands_in_a_block_that_nobody_else_has(void **state)
{
    (void)state;
    pair_t pair = pair_open(CONFIG(.max_bytes = POOL), 0);
    struct described block = pair_describe(&pair, POOL);
    pair_sync(&pair);
    pair_stop(&pair);
    struct message put = {
        .verb = ORDER_PUT, .descriptor = block.descriptor, .length = SIZE, .value = 9};
    link_send(&pair.link, &put);

    assert_ok(rmh_free_deferred(pair.heap, block.address));
    assert_status(try_alloc(pair.heap, SIZE, 0, 0), RMH_ERR_FULL);
    assert_int_equal(rmh_trim(pair.heap, 0), 0);
    assert_true(is_filled(block.address, SIZE, 0));

    pair_resume(&pair);
    link_receive(&pair.link, &put);
    assert_ok(put.status);
    assert_true(is_filled(block.address, SIZE, 9));
    assert_status(try_alloc(pair.heap, SIZE, 0, 0), RMH_ERR_FULL);

    assert_ok(rmh_drained(pair.heap, block.address));
    assert_ok(try_alloc(pair.heap, POOL, 0, 0));
    pair_close(&pair);
}

/* Over TCP a stopped process answers no get. The other transports need nothing from it. */
static void free_under_a_get(bool flush_endpoint)
{
    pair_t pair = pair_open(CONFIG(.max_bytes = POOL), 0);
    const struct link *link = &pair.link;
    struct message offer = {.verb = ORDER_OFFER, .length = SIZE, .value = 6};
    assert_ok(pair_order(&pair, &offer));
    ucp_rkey_h rkey;
    assert_int_equal(ucp_ep_rkey_unpack(link->endpoint, offer.key, &rkey), UCS_OK);
    unsigned char *block = pair_describe(&pair, POOL).address;
    pair_stop(&pair);

    struct outcome outcome = {.get = ucp_get_nbx(link->endpoint, block, SIZE, offer.value, rkey,
                                                 &(ucp_request_param_t){0})};
    assert_false(UCS_PTR_IS_ERR(outcome.get));
    assert_ok(rmh_free_after_flush(pair.heap, block, link->worker,
                                   flush_endpoint ? link->endpoint : NULL, note_flushed, &outcome));
    for (int turn = 0; turn < TIMEOUT; turn++) {
        link_progress(link);
    }
    if (transport_is("tcp")) {
        assert_false(is_done(outcome.get));
        assert_int_equal(outcome.calls, 0);
        assert_status(try_alloc(pair.heap, SIZE, 0, 0), RMH_ERR_FULL);
    }

    pair_resume(&pair);
    while (outcome.calls == 0) {
        link_progress(link);
    }
    link_await(link, outcome.get);
    assert_int_equal(outcome.calls, 1);
    assert_ok(outcome.status);
    assert_true(outcome.get_was_done);
    assert_true(is_filled(block, SIZE, 6));
    assert_ok(try_alloc(pair.heap, POOL, 0, 0));
    ucp_rkey_destroy(rkey);
    pair_close(&pair);
}

static void flush_of_the_endpoint_completes_the_free(void **state)
{
    (void)state;
    free_under_a_get(true);
}

static void flush_of_the_worker_completes_the_free(void **state)
{
    (void)state;
    free_under_a_get(false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(late_put_lands_in_a_block_that_nobody_else_has),
        cmocka_unit_test(flush_of_the_endpoint_completes_the_free),
        cmocka_unit_test(flush_of_the_worker_completes_the_free),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
