#include "ends.h"

#include <sched.h>

ends_t ends_open(rmh_heap_t *heap, ucp_context_h context, size_t max_loans)
{
    ends_t ends = {.heap = heap, .owner = worker_open(context), .other_heap = ucx_heap_open(NULL)};
    ucp_worker_params_t shared = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                  .thread_mode = UCS_THREAD_MODE_MULTI};
    require(ucp_worker_create(rmh_heap_ucp_context(ends.other_heap), &shared, &ends.worker) ==
            UCS_OK);
    assert_ok(rmh_peer_add(heap, max_loans, &ends.peer));
    return ends;
}

void ends_introduce(ends_t *ends)
{
    assert_ok(rmh_remote_create(ends->worker, ends->endpoint, &ends->remote));
}

void ends_close(ends_t *ends)
{
    rmh_remote_destroy(ends->remote);
    request_finish(ucp_ep_close_nbx(ends->endpoint, &(ucp_request_param_t){0}), ends->worker,
                   ends->owner);
    ucp_worker_destroy(ends->worker);
    ucp_worker_destroy(ends->owner);
    rmh_peer_drop(ends->peer);
    assert_ok(rmh_check(ends->heap));
    assert_ok(rmh_heap_destroy(ends->other_heap, 0));
}

void ends_progress(const ends_t *ends)
{
    if (ucp_worker_progress(ends->worker) + ucp_worker_progress(ends->owner) == 0) {
        sched_yield();
    }
}

void ends_await(const ends_t *ends, ucs_status_ptr_t request)
{
    while (request_pending(request)) {
        ends_progress(ends);
    }
    assert_int_equal(request_end(request), UCS_OK);
}

void ends_flush(const ends_t *ends)
{
    ends_await(ends, ucp_ep_flush_nbx(ends->endpoint, &(ucp_request_param_t){0}));
}

void ends_sync(const ends_t *ends)
{
    for (;;) {
        unsigned char news[RMH_NEWS_BYTES];
        unsigned char ack[RMH_ACK_BYTES];
        size_t length;
        assert_ok(rmh_peer_news(ends->peer, news, sizeof news, &length));
        if (length == 0) {
            return;
        }
        assert_ok(rmh_remote_apply(ends->remote, news, length, ack, &length));
        if (length != 0) {
            assert_ok(rmh_peer_acknowledge(ends->peer, ack, length));
        }
    }
}

struct lent ends_lend(const ends_t *ends, size_t size)
{
    struct lent block = {.words = rmh_alloc(ends->heap, size)};
    assert_non_null(block.words);
    for (size_t i = 0; i < size / sizeof *block.words; i++) {
        block.words[i] = 0;
    }
    assert_ok(rmh_lend(ends->peer, block.words, size, &block.descriptor));
    ends_sync(ends);
    return block;
}

rmh_target_t ends_resolve(const ends_t *ends, const struct lent *block)
{
    rmh_target_t target;
    rmh_status_t status;
    while ((status = rmh_resolve(ends->remote, &block->descriptor, 0, 0, &target)) ==
           RMH_ERR_AGAIN) {
        ends_progress(ends);
    }
    assert_ok(status);
    return target;
}

void ends_free(const ends_t *ends, const struct lent *block)
{
    rmh_status_t status;
    while ((status = rmh_remote_free(ends->remote, &block->descriptor)) == RMH_ERR_AGAIN) {
        ends_progress(ends);
    }
    assert_ok(status);
}
