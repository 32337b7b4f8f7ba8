/* The UCX provider: its regions, handles and keys work in real transfers. */

#include <string.h>
#include <sys/mman.h>

#include "support/blocks.h"
#include "support/endpoint.h"
#include "support/fixture.h"

/* A worker, and an endpoint that leads back to it. */
typedef struct loop {
    ucp_worker_h worker;
    ucp_ep_h endpoint;
} loop_t;

static loop_t loop_open(ucp_context_h context)
{
    ucp_worker_h worker = worker_open(context);
    return (loop_t){worker, endpoint_between(worker, worker, UCP_ERR_HANDLING_MODE_NONE)};
}

static void finish(const loop_t *loop, ucs_status_ptr_t request)
{
    assert_int_equal(request_finish(request, loop->worker, loop->worker), UCS_OK);
}

static void loop_close(const loop_t *loop)
{
    finish(loop, ucp_ep_close_nbx(loop->endpoint, &(ucp_request_param_t){0}));
    ucp_worker_destroy(loop->worker);
}

/* Puts from one block with its region's handle, into another with its region's key. */
static void assert_put_arrives(const loop_t *loop, rmh_heap_t *heap, size_t size)
{
    rmh_block_t source;
    rmh_block_t target;
    assert_ok(rmh_alloc_block(heap, size, 0, 0, &source));
    assert_ok(rmh_alloc_block(heap, size, 0, 0, &target));
    memset(source.address, 0x5a, size);
    memset(target.address, 0, size);

    ucp_rkey_h key = NULL;
    assert_true(target.region->rkey_length > 0);
    assert_int_equal(ucp_ep_rkey_unpack(loop->endpoint, target.region->rkey, &key), UCS_OK);
    ucp_request_param_t param = {.op_attr_mask = UCP_OP_ATTR_FIELD_MEMH,
                                 .memh = source.region->memh};
    finish(loop, ucp_put_nbx(loop->endpoint, source.address, size, (uintptr_t)target.address, key,
                             &param));
    finish(loop, ucp_ep_flush_nbx(loop->endpoint, &(ucp_request_param_t){0}));
    ucp_rkey_destroy(key);

    assert_int_equal(memcmp(target.address, source.address, size), 0);
    assert_ok(rmh_free(heap, source.address));
    assert_ok(rmh_free(heap, target.address));
}

static void assert_transfers_work_as_the_heap_grows(rmh_heap_t *heap)
{
    loop_t loop = loop_open(rmh_heap_ucp_context(heap));
    for (size_t size = 8; size <= 8 * MIB; size *= 32) {
        assert_put_arrives(&loop, heap, size);
    }
    assert_true(stats_of(heap).pools > 1);
    loop_close(&loop);
}

static void heap_opens_a_thread_safe_context_of_its_own(void **state)
{
    (void)state;
    rmh_heap_t *heap = ucx_heap_open(NULL);
    ucp_context_attr_t attributes = {.field_mask = UCP_ATTR_FIELD_THREAD_MODE};
    assert_int_equal(ucp_context_query(rmh_heap_ucp_context(heap), &attributes), UCS_OK);
    assert_int_equal(attributes.thread_mode, UCS_THREAD_MODE_MULTI);
    assert_transfers_work_as_the_heap_grows(heap);
    assert_ok(rmh_heap_destroy(heap, 0));
}

static void heaps_share_the_context_of_the_caller_and_leave_it_open(void **state)
{
    (void)state;
    ucp_context_h context = ucx_context_open(true);
    rmh_heap_t *heaps[] = {ucx_heap_open(context), ucx_heap_open(context)};
    for (size_t i = 0; i < COUNT_OF(heaps); i++) {
        assert_ptr_equal(rmh_heap_ucp_context(heaps[i]), context);
        assert_transfers_work_as_the_heap_grows(heaps[i]);
        assert_ok(rmh_heap_destroy(heaps[i], 0));
    }
    ucp_cleanup(context);
}

static void single_threaded_context_is_refused_with_the_remedy(void **state)
{
    (void)state;
    ucp_context_h context = ucx_context_open(false);
    rmh_heap_t *heap = NULL;
    assert_status(rmh_heap_create(&CONFIG(.ucp_context = context), &heap), RMH_ERR_INVALID);
    assert_error_mentions("mt_workers_shared");
    assert_null(heap);
    ucp_cleanup(context);
}

static void region_lies_within_what_ucx_registered(void **state)
{
    (void)state;
    rmh_heap_t *heap = ucx_heap_open(NULL);
    rmh_block_t block;
    assert_ok(rmh_alloc_block(heap, 3 * MIB + 1, 0, 0, &block));
    const rmh_region_t *region = block.region;
    ucp_mem_attr_t mapped = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS | UCP_MEM_ATTR_FIELD_LENGTH};
    assert_int_equal(ucp_mem_query(region->memh, &mapped), UCS_OK);
    assert_int_equal((uintptr_t)region->base % page_size(), 0);
    assert_true(range_contains(mapped.address, mapped.length, region->base));
    assert_true(
        range_contains(mapped.address, mapped.length, (char *)region->base + region->length - 1));
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
}

static void adopted_range_is_the_hosts_and_takes_puts(void **state)
{
    (void)state;
    rmh_region_t range = {.length = 4 * MIB};
    range.base =
        mmap(NULL, range.length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    rmh_heap_t *heap = heap_open_with(CONFIG(.max_bytes = range.length));
    assert_ok(rmh_adopt(heap, &range, 0));
    assert_int_equal(rmh_region_of(heap, range.base)->memory_type, UCS_MEMORY_TYPE_HOST);
    loop_t loop = loop_open(rmh_heap_ucp_context(heap));
    assert_put_arrives(&loop, heap, MIB);
    loop_close(&loop);
    assert_ok(rmh_heap_destroy(heap, 0));
    munmap(range.base, range.length);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(heap_opens_a_thread_safe_context_of_its_own),
        cmocka_unit_test(heaps_share_the_context_of_the_caller_and_leave_it_open),
        cmocka_unit_test(single_threaded_context_is_refused_with_the_remedy),
        cmocka_unit_test(region_lies_within_what_ucx_registered),
        cmocka_unit_test(adopted_range_is_the_hosts_and_takes_puts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
