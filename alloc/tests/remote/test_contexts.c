/* One heap on several UCX contexts, with a peer for each. */
#include "ends.h"

#include <rmaheap_ucx.h>

enum {
    FURTHER = 2
};

static const uint64_t value = 0x1122334455667788;

static void put_and_free(ends_t *ends)
{
    struct lent block = ends_lend(ends, 3 * MIB);
    rmh_target_t target = ends_resolve(ends, &block);
    ends_await(ends, ucp_put_nbx(ends->endpoint, &value, sizeof value, target.address, target.rkey,
                                 &(ucp_request_param_t){0}));
    ends_free(ends, &block);
    ends_flush(ends);
    assert_int_equal(block.words[0], value);
    assert_int_equal(rmh_collect(ends->heap), 1);
    assert_int_not_equal(rmh_trim(ends->heap, 0), 0);
    ends_sync(ends);
    assert_status(rmh_resolve(ends->remote, &block.descriptor, 0, 0, &target), RMH_ERR_STALE);
}

static void each_context_has_its_own_peers(void **state)
{
    (void)state;
    rmh_heap_t *holders[FURTHER];
    rmh_registration_t list[FURTHER];
    for (size_t i = 0; i < FURTHER; i++) {
        holders[i] = ucx_heap_open(NULL);
        assert_ok(rmh_ucx_registration(rmh_heap_ucp_context(holders[i]), &list[i]));
    }
    for (uint64_t flags = 0; flags <= RMH_NO_UCX; flags += RMH_NO_UCX) {
        rmh_heap_t *heap = heap_open_with(
            CONFIG(.flags = flags, .registrations = list, .registration_count = FURTHER));
        for (size_t i = 0; i < FURTHER; i++) {
            ends_t ends = ends_open(heap, rmh_heap_ucp_context(holders[i]), 0);
            rmh_peer_drop(ends.peer);
            assert_ok(rmh_peer_add_with(heap, RMH_ALL_REGISTRATIONS, 4, &ends.peer));
            ends.endpoint = endpoint_between(ends.worker, ends.owner, UCP_ERR_HANDLING_MODE_NONE);
            /* A table that names none takes the first of UCX's. */
            assert_ok(i == 0 ? rmh_remote_create(ends.worker, ends.endpoint, &ends.remote)
                             : rmh_ucx_remote_create(ends.worker, ends.endpoint, i, &ends.remote));
            put_and_free(&ends);
            ends_close(&ends);
        }
        if (flags == 0) {
            ends_t ends = ends_open(heap, rmh_heap_ucp_context(heap), 4);
            ends.endpoint = endpoint_between(ends.worker, ends.owner, UCP_ERR_HANDLING_MODE_NONE);
            ends_introduce(&ends);
            put_and_free(&ends);
            ends_close(&ends);
        }
        ucp_mem_attr_t mapped = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
        rmh_block_t block = must_alloc_block(heap, 1);
        assert_int_equal(ucp_mem_query(block.region->keys[1].handle, &mapped), UCS_OK);
        assert_ptr_equal(mapped.address, block.region->base);
        assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
    }
    for (size_t i = 0; i < FURTHER; i++) {
        assert_ok(rmh_heap_destroy(holders[i], 0));
    }
}

static void bad_arguments_are_invalid(void **state)
{
    (void)state;
    rmh_registration_t registration;
    rmh_remote_t *remote;
    ucp_context_h unsafe = ucx_context_open(false);
    assert_status(rmh_ucx_registration(NULL, &registration), RMH_ERR_INVALID);
    assert_status(rmh_ucx_registration(unsafe, NULL), RMH_ERR_INVALID);
    assert_status(rmh_ucx_registration(unsafe, &registration), RMH_ERR_INVALID);
    assert_error_mentions("mt_workers_shared");
    assert_status(rmh_ucx_remote_create(NULL, NULL, 0, &remote), RMH_ERR_INVALID);
    assert_status(rmh_ucx_remote_create(NULL, NULL, SIZE_MAX, &remote), RMH_ERR_INVALID);
    assert_error_mentions("below 32");
    ucp_cleanup(unsafe);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_context_has_its_own_peers),
        cmocka_unit_test(bad_arguments_are_invalid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
