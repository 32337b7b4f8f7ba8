/* The one-shot notice that a block would fit again. */

#include "support/blocks.h"
#include "support/fixture.h"

static fake_provider_t fake;
static rmh_heap_t *heap;
static blocks_t blocks; /* by address */
static atomic_uint notices;

static void count_notice(void *context, rmh_event_t event, const rmh_region_t *region)
{
    if (event == RMH_EVENT_ROOM) {
        require(context == &notices && region == NULL);
        notices++;
    }
}

static void open_full_heap(size_t size, uint64_t flags)
{
    notices = 0;
    heap = heap_open(&fake, CONFIG(.initial_bytes = 2 * MIB, .max_bytes = 2 * MIB, .flags = flags,
                                   .on_event = count_notice, .event_context = &notices));
    assert_status(blocks_fill(&blocks, heap, size), RMH_ERR_FULL);
    assert_true(blocks_sort_and_check_disjoint(&blocks));
}

static void free_last(void)
{
    blocks_free_at(&blocks, heap, blocks.count - 1);
}

static void close_after_notices(unsigned expected)
{
    blocks_free_all(&blocks, heap);
    assert_int_equal(notices, expected);
    heap_close(heap, &fake);
}

static void notice_comes_once_and_only_when_the_size_fits(void **state)
{
    (void)state;
    const uint64_t flags[] = {0, RMH_NO_CACHE, RMH_NO_MEMBARRIER, RMH_CHECKED};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        open_full_heap(64 * KIB, flags[i]);
        assert_ok(rmh_notify_room(heap, 2 * MIB));
        while (blocks.count > 0) {
            assert_int_equal(notices, 0);
            free_last();
        }
        assert_int_equal(notices, 1);
        assert_ok(try_alloc(heap, 2 * MIB, 0, RMH_NO_WAIT));
        close_after_notices(1);
    }
}

static void pending_requests_share_a_notice_for_the_smallest(void **state)
{
    (void)state;
    open_full_heap(KIB, 0);
    assert_ok(rmh_notify_room(heap, MIB));
    assert_ok(rmh_notify_room(heap, KIB));
    assert_ok(rmh_notify_room(heap, 2 * MIB));
    assert_int_equal(notices, 0);
    free_last();
    assert_int_equal(notices, 1);
    close_after_notices(1);
}

static event_t freed;
static event_t resume;

static void *free_twice_with_pauses(void *argument)
{
    /* A cache opens only once its thread has had room for a while. */
    for (int i = 0; i < 1000; i++) {
        free_last();
        require(blocks_alloc(&blocks, heap, KIB, 0, 0) == RMH_OK);
    }
    for (int i = 0; i < 2; i++) {
        free_last();
        event_post(&freed);
        event_wait(&resume);
    }
    return argument;
}

static void room_in_the_cache_of_another_thread_is_noticed(void **state)
{
    (void)state;
    open_full_heap(KIB, 0);
    event_init(&freed);
    event_init(&resume);
    pthread_t thread = thread_start(free_twice_with_pauses, NULL);
    event_wait(&freed);
    assert_int_equal(stats_of(heap).cached_bytes, KIB);
    assert_ok(rmh_notify_room(heap, KIB));
    assert_int_equal(notices, 1);

    blocks_add(&blocks, heap, KIB, 1);
    assert_ok(rmh_notify_room(heap, KIB));
    assert_int_equal(notices, 1);
    event_post(&resume);
    event_wait(&freed);
    assert_int_equal(notices, 2);
    event_post(&resume);
    thread_join(thread);
    close_after_notices(2);
}

static void room_freed_through_a_handle_is_noticed(void **state)
{
    (void)state;
    open_full_heap(KIB, 0);
    rmh_cache_t *cache;
    assert_ok(rmh_notify_room(heap, KIB));
    assert_ok(rmh_cache_create(heap, &cache));
    assert_ok(rmh_cache_free(cache, blocks.items[--blocks.count].address));
    assert_int_equal(notices, 1);
    close_after_notices(1);
}

static void room_from_shrinking_a_block_is_noticed(void **state)
{
    (void)state;
    open_full_heap(2 * MIB, 0);
    rmh_block_t block;
    assert_ok(rmh_notify_room(heap, MIB));
    assert_ok(rmh_resize(heap, blocks.items[0].address, MIB, &block));
    assert_int_equal(notices, 1);
    close_after_notices(1);
}

static void notice_that_could_never_come_is_refused(void **state)
{
    (void)state;
    open_full_heap(MIB, 0);
    assert_status(rmh_notify_room(NULL, 64), RMH_ERR_INVALID);
    assert_status(rmh_notify_room(heap, 2 * MIB + 1), RMH_ERR_TOO_BIG);
    assert_status(rmh_notify_room(heap, SIZE_MAX), RMH_ERR_TOO_BIG);
    close_after_notices(0);

    heap = heap_open(&fake, CONFIG());
    assert_status(rmh_notify_room(heap, 64), RMH_ERR_INVALID);
    assert_error_mentions("on_event");
    heap_close(heap, &fake);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(notice_comes_once_and_only_when_the_size_fits),
        cmocka_unit_test(pending_requests_share_a_notice_for_the_smallest),
        cmocka_unit_test(room_in_the_cache_of_another_thread_is_noticed),
        cmocka_unit_test(room_freed_through_a_handle_is_noticed),
        cmocka_unit_test(room_from_shrinking_a_block_is_noticed),
        cmocka_unit_test(notice_that_could_never_come_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
