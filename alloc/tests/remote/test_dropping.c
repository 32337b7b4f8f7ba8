/* A free that arrives after its peer was dropped does no harm, with rings from UCX. */
#include "ends.h"
#include "late.h"
#include "support/mappings.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    PAGES = 256
};

static ends_t connect_to(rmh_heap_t *heap, ucp_context_h context)
{
    ends_t ends = ends_open(heap, context, 16);
    ends.endpoint = endpoint_between(ends.worker, ends.owner, UCP_ERR_HANDLING_MODE_NONE);
    ends_introduce(&ends);
    ends_flush(&ends);
    return ends;
}

static void drop(ends_t *ends)
{
    rmh_peer_drop(ends->peer);
    ends->peer = NULL;
}

static void assert_free_changes_no_new_mapping(const ends_t *ends, const struct lent *block)
{
    char *pages[PAGES];
    char *zeros = calloc(1, page_size());
    for (size_t i = 0; i < PAGES; i++) {
        pages[i] =
            mmap(NULL, page_size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    ends_free(ends, block);
    ends_flush(ends);
    for (size_t i = 0; i < PAGES; i++) {
        assert_memory_equal(pages[i], zeros, page_size());
        munmap(pages[i], page_size());
    }
    free(zeros);
}

static void late_free_changes_nothing_even_after_the_heap_has_gone(void **state)
{
    (void)state;
    rmh_heap_t *holder = ucx_heap_open(NULL);
    ucp_context_h context = rmh_heap_ucp_context(holder);
    ends_t ends = connect_to(ucx_heap_open(context), context);
    struct lent first = ends_lend(&ends, 64);
    struct lent second = ends_lend(&ends, 64);
    drop(&ends);
    assert_free_changes_no_new_mapping(&ends, &first);
    assert_ok(rmh_heap_destroy(ends.heap, 0));
    assert_free_changes_no_new_mapping(&ends, &second);
    ends.heap = holder;
    ends_close(&ends);
    assert_ok(rmh_heap_destroy(holder, 0));
}

static void late_free_does_not_undo_the_next_peers(void **state)
{
    (void)state;
    rmh_heap_t *heap = ucx_heap_open(NULL);
    ends_t slow = connect_to(heap, rmh_heap_ucp_context(heap));
    ends_t next = connect_to(heap, rmh_heap_ucp_context(heap));
    drop(&next);
    struct lent blocks[] = {ends_lend(&slow, 64), {0}};
    drop(&slow);
    assert_ok(rmh_peer_add(heap, 16, &next.peer));
    blocks[1] = ends_lend(&next, 64);
    ends_free(&next, &blocks[1]);
    ends_flush(&next);
    ends_free(&slow, &blocks[0]);
    ends_flush(&slow);
    assert_int_equal(rmh_collect(heap), 1);
    ends_close(&slow);
    ends_close(&next);
    assert_ok(rmh_heap_destroy(heap, 0));
}

static void rings_of_any_usual_size_are_shared_where_pools_are(void **state)
{
    (void)state;
    rmh_heap_t *heap = ucx_heap_open(NULL);
    bool shared = mapping_has_flag(must_alloc_block(heap, 1).address, "sh");
    /* A sanitizer may keep the low addresses, without which a large ring cannot be guarded. */
    for (size_t loans = 1; loans <= (RMH_INSTRUMENTED ? 32 : 512) * KIB; loans *= 2) {
        assert_int_equal(mapping_has_flag(ringed_add(heap, loans).entry, "sh"), shared);
    }
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
}

static _Atomic(uint64_t *) target;

static void *keep_writing(void *unused)
{
    for (uint64_t *entry; (entry = atomic_load(&target));) {
        write_late(entry);
    }
    return unused;
}

static void free_may_land_during_the_drop(void **state)
{
    (void)state;
    rmh_heap_t *heap = ucx_heap_open(NULL);
    atomic_store(&target, ringed_add(heap, 16).entry);
    pthread_t writer = thread_start(keep_writing, NULL);
    for (size_t i = 0; i < 500; i++) {
        ringed_t added = ringed_add(heap, i % 2 ? 16 : 4096);
        atomic_store(&target, added.entry);
        rmh_peer_drop(added.peer);
    }
    atomic_store(&target, NULL);
    thread_join(writer);
    assert_ok(rmh_heap_destroy(heap, 0));
}

static void many_peers_leave_nothing_behind(void **state)
{
    (void)state;
    rmh_heap_t *heap = ucx_heap_open(NULL);
    assert_peers_leave_nothing(heap, 900);
    assert_ok(rmh_heap_destroy(heap, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(late_free_changes_nothing_even_after_the_heap_has_gone),
        cmocka_unit_test(late_free_does_not_undo_the_next_peers),
        cmocka_unit_test(rings_of_any_usual_size_are_shared_where_pools_are),
        cmocka_unit_test(free_may_land_during_the_drop),
        cmocka_unit_test(many_peers_leave_nothing_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
