/* Deferred free: a block is not reused before its transfers have drained, and is not lost. */

#include <pthread.h>
#include <string.h>

#include <rmaheap_remote.h>

#include "support/endpoint.h"
#include "support/fixture.h"

struct outcome {
    unsigned calls;
    void *address;
    rmh_status_t status;
};

static void record(void *context, void *address, rmh_status_t status)
{
    struct outcome *outcome = context;
    *outcome = (struct outcome){outcome->calls + 1, address, status};
}

/* Stands in for UCX's flush of a worker, since a real one cannot be made to fail on cue. */
static ucs_status_ptr_t flush_result;

ucs_status_ptr_t ucp_worker_flush_nbx(ucp_worker_h worker, const ucp_request_param_t *param)
{
    (void)worker;
    (void)param;
    return flush_result;
}

static void block_is_not_reused_until_it_has_drained(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_bytes = 2 * MIB));
    void *block = rmh_alloc(heap, 2 * MIB);
    assert_ok(rmh_free_deferred(heap, block));
    assert_status(try_alloc(heap, 64, 0, 0), RMH_ERR_FULL);
    assert_int_equal(rmh_trim(heap, 0), 0);
    assert_status(rmh_heap_destroy(heap, 0), RMH_ERR_BUSY);
    assert_ok(rmh_check(heap));
    assert_ok(rmh_drained(heap, block));
    assert_ptr_equal(rmh_alloc(heap, 2 * MIB), block);
    assert_ok(rmh_free(heap, block));
    heap_close(heap, &fake);
}

static void every_second_free_is_refused(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    for (size_t size = 64; size <= 16 * MIB; size *= 64) {
        void *block = rmh_alloc(heap, size);
        rmh_block_t moved;
        assert_status(rmh_drained(heap, block), RMH_ERR_INVALID);
        assert_status(rmh_free_deferred(heap, (char *)block + 8), RMH_ERR_NOT_LIVE);
        assert_ok(rmh_free_deferred(heap, block));
        assert_status(rmh_free(heap, block), RMH_ERR_NOT_LIVE);
        assert_error_mentions("rmh_drained");
        assert_status(rmh_free_sized(heap, block, size), RMH_ERR_NOT_LIVE);
        assert_status(rmh_free_batch(heap, 1, &block), RMH_ERR_NOT_LIVE);
        assert_status(rmh_free_deferred(heap, block), RMH_ERR_NOT_LIVE);
        assert_status(rmh_realloc(heap, block, 2 * size, 0, 0, &moved), RMH_ERR_BUSY);
        assert_int_equal(stats_of(heap).live_blocks, 1);
        assert_ok(rmh_drained(heap, block));
        assert_status(rmh_drained(heap, block), RMH_ERR_NOT_LIVE);
    }
    heap_close(heap, &fake);
}

static void each_reference_is_deferred_on_its_own(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    void *block = rmh_alloc(heap, 100);
    assert_ok(rmh_retain(heap, block, NULL));
    assert_ok(rmh_retain(heap, block, NULL));
    assert_ok(rmh_free_deferred(heap, block));
    assert_ok(rmh_free_deferred(heap, block));
    assert_ok(rmh_free(heap, block));
    assert_status(rmh_free(heap, block), RMH_ERR_NOT_LIVE);
    assert_ok(rmh_drained(heap, block));
    assert_status(rmh_free(heap, block), RMH_ERR_NOT_LIVE);
    assert_int_equal(stats_of(heap).live_blocks, 1);
    assert_ok(rmh_drained(heap, block));
    heap_close(heap, &fake);
}

struct holder {
    rmh_heap_t *heap;
    void *block;
};

static void *defer_and_drain(void *context)
{
    const struct holder *holder = context;
    for (int i = 0; i < 20000; i++) {
        require(rmh_retain(holder->heap, holder->block, NULL) == RMH_OK);
        require(rmh_free_deferred(holder->heap, holder->block) == RMH_OK);
        require(rmh_drained(holder->heap, holder->block) == RMH_OK);
    }
    require(rmh_free(holder->heap, holder->block) == RMH_OK);
    return NULL;
}

static void threads_defer_references_to_one_block(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    struct holder holder = {heap, rmh_alloc(heap, 100)};
    assert_ok(rmh_retain(heap, holder.block, NULL));
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, defer_and_drain, &holder), 0);
    defer_and_drain(&holder);
    assert_int_equal(pthread_join(other, NULL), 0);
    heap_close(heap, &fake);
}

static void failed_flush_keeps_the_block_and_says_so(void **state)
{
    ucp_worker_h worker = (ucp_worker_h)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    void *block = rmh_alloc(heap, 100);
    struct outcome outcome = {0};
    flush_result = UCS_STATUS_PTR(UCS_ERR_CONNECTION_RESET);
    assert_status(rmh_free_after_flush(heap, block, worker, NULL, NULL, NULL), RMH_ERR_INVALID);
    assert_ok(rmh_free_after_flush(heap, block, worker, NULL, record, &outcome));
    assert_status(outcome.status, RMH_ERR_IO);
    assert_error_mentions("connection reset");
    assert_ptr_equal(outcome.address, block);
    assert_status(rmh_free_after_flush(heap, block, worker, NULL, record, &outcome),
                  RMH_ERR_NOT_LIVE);
    assert_int_equal(outcome.calls, 1);
    assert_ok(rmh_drained(heap, block));

    flush_result = UCS_STATUS_PTR(UCS_OK);
    assert_ok(rmh_free_after_flush(heap, rmh_alloc(heap, 100), worker, NULL, record, &outcome));
    assert_int_equal(outcome.calls, 2);
    assert_ok(outcome.status);
    heap_close(heap, &fake);
}

/* A put over TCP between two workers, which cannot complete until the target is progressed. */
struct transfer {
    rmh_heap_t *heap;
    ucp_worker_h workers[2];
    ucp_ep_h endpoint;
    ucp_rkey_h key;
    rmh_block_t source;
    rmh_block_t target;
    struct outcome outcome;
};

static void connect_workers(struct transfer *transfer)
{
    for (size_t i = 0; i < COUNT_OF(transfer->workers); i++) {
        transfer->workers[i] = worker_open(rmh_heap_ucp_context(transfer->heap));
    }
    transfer->endpoint =
        endpoint_between(transfer->workers[0], transfer->workers[1], UCP_ERR_HANDLING_MODE_PEER);
}

static void forget(ucs_status_ptr_t request)
{
    assert_false(UCS_PTR_IS_ERR(request));
    if (request) {
        ucp_request_free(request);
    }
}

static void put_and_free_after_flush(struct transfer *transfer)
{
    *transfer = (struct transfer){.heap = ucx_heap_open(NULL)};
    connect_workers(transfer);
    assert_ok(rmh_alloc_block(transfer->heap, 4 * KIB, 0, 0, &transfer->source));
    assert_ok(rmh_alloc_block(transfer->heap, 4 * KIB, 0, RMH_ZERO, &transfer->target));
    memset(transfer->source.address, 0x5a, 4 * KIB);
    assert_int_equal(
        ucp_ep_rkey_unpack(transfer->endpoint, transfer->target.region->rkey, &transfer->key),
        UCS_OK);
    forget(ucp_put_nbx(transfer->endpoint, transfer->source.address, 4 * KIB,
                       (uintptr_t)transfer->target.address, transfer->key,
                       &(ucp_request_param_t){0}));
    assert_ok(rmh_free_after_flush(transfer->heap, transfer->source.address, transfer->workers[0],
                                   transfer->endpoint, record, &transfer->outcome));
    for (int i = 0; i < 100; i++) {
        ucp_worker_progress(transfer->workers[0]);
    }
    assert_int_equal(transfer->outcome.calls, 0);
    assert_int_equal(stats_of(transfer->heap).live_blocks, 2);
}

static void close_endpoint(const struct transfer *transfer)
{
    forget(ucp_ep_close_nbx(transfer->endpoint,
                            &(ucp_request_param_t){.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                                   .flags = UCP_EP_CLOSE_FLAG_FORCE}));
    for (int i = 0; i < 100; i++) {
        ucp_worker_progress(transfer->workers[0]);
    }
}

static void end_transfer(const struct transfer *transfer)
{
    assert_int_equal(transfer->outcome.calls, 1);
    ucp_rkey_destroy(transfer->key);
    ucp_worker_destroy(transfer->workers[0]);
    ucp_worker_destroy(transfer->workers[1]);
    assert_ok(rmh_free(transfer->heap, transfer->target.address));
    assert_ok(rmh_heap_destroy(transfer->heap, 0));
}

static void flush_frees_the_block_once_the_put_has_arrived(void **state)
{
    (void)state;
    struct transfer transfer;
    put_and_free_after_flush(&transfer);
    while (transfer.outcome.calls == 0) {
        ucp_worker_progress(transfer.workers[1]);
        ucp_worker_progress(transfer.workers[0]);
    }
    assert_ok(transfer.outcome.status);
    assert_int_equal(((char *)transfer.target.address)[4 * KIB - 1], 0x5a);
    close_endpoint(&transfer);
    end_transfer(&transfer);
}

static void endpoint_that_is_closed_by_force_fails_the_flush(void **state)
{
    (void)state;
    struct transfer transfer;
    put_and_free_after_flush(&transfer);
    close_endpoint(&transfer);
    assert_status(transfer.outcome.status, RMH_ERR_IO);
    assert_ok(rmh_drained(transfer.heap, transfer.source.address));
    end_transfer(&transfer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(block_is_not_reused_until_it_has_drained),
        cmocka_unit_test(every_second_free_is_refused),
        cmocka_unit_test(each_reference_is_deferred_on_its_own),
        cmocka_unit_test(threads_defer_references_to_one_block),
        cmocka_unit_test(failed_flush_keeps_the_block_and_says_so),
        cmocka_unit_test(flush_frees_the_block_once_the_put_has_arrived),
        cmocka_unit_test(endpoint_that_is_closed_by_force_fails_the_flush),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
