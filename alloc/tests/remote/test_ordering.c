/*
 * A peer's free never overtakes its puts and atomics, and a flush after it still means "arrived".
 *
 * Each case runs on three kinds of memory. On one node they give a mapped ring and mapped pools; a
 * mapped ring and pools that only the owner's progress can write; and nothing mapped.
 */
#include "ends.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    SIZE = 64,
    LOANS = 80,
    TURNS = 200, /* of progress, when nothing is expected of them */
};

enum memory {
    ALLOCATED,
    OWN_POOLS,
    ALL_OWN,
};

static const uint64_t value = 0x1122334455667788;
static ends_t ends;
static rmh_heap_t *context_holder;

static rmh_status_t acquire(void *context, size_t length, rmh_region_t *region)
{
    region->base = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    region->length = length;
    ucp_mem_map_params_t range = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH,
        .address = region->base,
        .length = length,
    };
    ucp_mem_h memh;
    void *rkey;
    require(ucp_mem_map(context, &range, &memh) == UCS_OK);
    require(ucp_rkey_pack(context, memh, &rkey, &region->rkey_length) == UCS_OK);
    region->memh = memh;
    region->rkey = rkey;
    return RMH_OK;
}

static void release(void *context, const rmh_region_t *region)
{
    ucp_rkey_buffer_release((void *)region->rkey);
    ucp_mem_unmap(context, region->memh);
    munmap(region->base, region->length);
}

/* Completes a write of `value`, with the owner idle for as long as that will do. */
static void write_value(const struct lent *block, bool atomically)
{
    rmh_target_t target = ends_resolve(&ends, block);
    ucp_request_param_t word = {.op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE,
                                .datatype = ucp_dt_make_contig(sizeof value)};
    ucs_status_ptr_t request =
        atomically ? ucp_atomic_op_nbx(ends.endpoint, UCP_ATOMIC_OP_ADD, &value, 1, target.address,
                                       target.rkey, &word)
                   : ucp_put_nbx(ends.endpoint, &value, sizeof value, target.address, target.rkey,
                                 &(ucp_request_param_t){0});
    for (int turn = 0; turn < TURNS && request_pending(request); turn++) {
        ucp_worker_progress(ends.worker);
    }
    ends_await(&ends, request);
}

static void open_ends(void **state, size_t max_loans)
{
    enum memory memory = (enum memory)(uintptr_t)*state;
    context_holder = ucx_heap_open(NULL);
    ucp_context_h context = rmh_heap_ucp_context(context_holder);
    rmh_provider_t own = {sizeof own, context, .acquire = acquire, .release = release};
    rmh_config_t config = memory == ALL_OWN
                              ? CONFIG(.provider = &own)
                              : CONFIG(.ucp_context = context, .max_bytes = 8 * MIB,
                                       .placement = memory == OWN_POOLS ? RMH_PLACE_EXPANDABLE : 0);
    ends = ends_open(heap_open_with(config), context, max_loans);
    ends.endpoint = endpoint_between(ends.worker, ends.owner, UCP_ERR_HANDLING_MODE_NONE);
    ends_introduce(&ends);

    /* So that transfers can complete while the owner is idle. */
    struct lent block = ends_lend(&ends, SIZE);
    write_value(&block, false);
    ends_free(&ends, &block);
    ends_flush(&ends);
    assert_int_equal(rmh_collect(ends.heap), 1);
}

static rmh_peer_stats_t counts(void)
{
    rmh_peer_stats_t stats = {.struct_size = sizeof stats};
    assert_ok(rmh_peer_stats(ends.peer, &stats));
    return stats;
}

static void close_ends(void)
{
    assert_int_equal(counts().refused_frees, 0);
    ends_close(&ends);
    assert_ok(rmh_heap_destroy(ends.heap, 0));
    assert_ok(rmh_heap_destroy(context_holder, 0));
}

static void free_once(const struct lent *block)
{
    rmh_status_t status = rmh_remote_free(ends.remote, &block->descriptor);
    assert_true(status == RMH_OK || status == RMH_ERR_AGAIN);
}

static void free_waits_for_what_has_only_completed(void **state)
{
    open_ends(state, LOANS);
    for (int round = 0; round < 10; round++) {
        struct lent block = ends_lend(&ends, SIZE);
        write_value(&block, round % 2);
        free_once(&block);
        for (int turn = 0; rmh_collect(ends.heap) == 0; turn++) {
            if (turn < TURNS) {
                ucp_worker_progress(ends.worker);
            } else {
                ends_progress(&ends);
            }
        }
        assert_int_equal(block.words[0], value);
    }
    close_ends();
}

static void free_follows_the_last_byte_of_a_long_put(void **state)
{
    static uint64_t words[MIB / sizeof value];
    open_ends(state, LOANS);
    for (size_t count = KIB; count <= COUNT_OF(words); count *= 2) {
        struct lent block = ends_lend(&ends, sizeof words);
        rmh_target_t target = ends_resolve(&ends, &block);
        words[count - 1] = value;
        ends_await(&ends, ucp_put_nbx(ends.endpoint, words, count * sizeof value, target.address,
                                      target.rkey, &(ucp_request_param_t){0}));
        free_once(&block);
        while (rmh_collect(ends.heap) == 0) {
            ends_progress(&ends);
        }
        assert_int_equal(block.words[count - 1], value);
    }
    close_ends();
}

static void frees_have_arrived_after_one_flush(void **state)
{
    open_ends(state, LOANS);
    for (int lap = 0; lap < 4; lap++) {
        struct lent blocks[LOANS];
        for (size_t i = 0; i < LOANS; i++) {
            blocks[i] = ends_lend(&ends, SIZE);
        }
        for (size_t i = 0; i < LOANS; i++) {
            write_value(&blocks[i], i % 2);
            ends_free(&ends, &blocks[i]);
        }
        ends_flush(&ends);
        assert_int_equal(rmh_collect(ends.heap), LOANS);
        for (size_t i = 0; i < LOANS; i++) {
            assert_int_equal(blocks[i].words[0], value);
        }
    }
    close_ends();
}

static void free_does_not_wait_when_nothing_is_outstanding(void **state)
{
    open_ends(state, LOANS);
    struct lent block = ends_lend(&ends, SIZE);
    assert_ok(rmh_remote_free(ends.remote, &block.descriptor));
    close_ends();
}

static void free_does_not_wait_on_one_socket(void **state)
{
    const char *transports = getenv("UCX_TLS");
    if (!transports || strcmp(transports, "tcp") != 0) {
        skip();
    }
    open_ends(state, LOANS);
    for (int i = 0; i < 10; i++) {
        struct lent block = ends_lend(&ends, SIZE);
        write_value(&block, false);
        assert_ok(rmh_remote_free(ends.remote, &block.descriptor));
    }
    close_ends();
}

static void repeat_that_comes_after_the_next_loan_is_no_stray(void **state)
{
    open_ends(state, 1);
    struct lent blocks[3];
    bool again[COUNT_OF(blocks)];
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        blocks[i] = ends_lend(&ends, SIZE);
        write_value(&blocks[i], true);
        again[i] = rmh_remote_free(ends.remote, &blocks[i].descriptor) == RMH_ERR_AGAIN;
        while (rmh_collect(ends.heap) == 0) {
            ends_progress(&ends);
        }
    }
    struct lent held = ends_lend(&ends, SIZE);
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        if (again[i]) {
            assert_ok(rmh_remote_free(ends.remote, &blocks[i].descriptor));
        }
    }
    ends_flush(&ends);
    assert_status(rmh_loan_ended(ends.peer, &held.descriptor), RMH_ERR_BUSY);
    close_ends();
}

static void table_can_go_while_frees_wait(void **state)
{
    open_ends(state, LOANS);
    struct lent blocks[8];
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        blocks[i] = ends_lend(&ends, SIZE);
        write_value(&blocks[i], true);
        free_once(&blocks[i]);
    }
    rmh_remote_destroy(ends.remote);
    ends.remote = NULL;
    ends_flush(&ends);
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        assert_int_equal(blocks[i].words[0], value);
    }
    close_ends();
}

static atomic_bool stop;

static void *progress_the_peer(void *unused)
{
    while (!stop) {
        ucp_worker_progress(ends.worker);
        sched_yield();
    }
    return unused;
}

static void another_thread_may_progress_the_worker(void **state)
{
    open_ends(state, LOANS);
    pthread_t thread;
    stop = false;
    require(pthread_create(&thread, NULL, progress_the_peer, NULL) == 0);
    for (size_t i = 0; i < LOANS; i++) {
        struct lent block = ends_lend(&ends, SIZE);
        write_value(&block, false);
        ends_free(&ends, &block);
    }
    stop = true;
    require(pthread_join(thread, NULL) == 0);
    ends_flush(&ends);
    rmh_collect(ends.heap);
    assert_int_equal(counts().loans, 0);
    close_ends();
}

#define ON(memory, test)                                                                           \
    {                                                                                              \
#test " on " #memory, test, NULL, NULL, (void *)(memory)                                   \
    }
#define ON_EACH(test) ON(ALLOCATED, test), ON(OWN_POOLS, test), ON(ALL_OWN, test)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_EACH(free_waits_for_what_has_only_completed),
        ON_EACH(free_follows_the_last_byte_of_a_long_put),
        ON_EACH(frees_have_arrived_after_one_flush),
        ON_EACH(free_does_not_wait_when_nothing_is_outstanding),
        ON(ALLOCATED, free_does_not_wait_on_one_socket),
        ON(ALL_OWN, repeat_that_comes_after_the_next_loan_is_no_stray),
        ON_EACH(table_can_go_while_frees_wait),
        ON_EACH(another_thread_may_progress_the_worker),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
