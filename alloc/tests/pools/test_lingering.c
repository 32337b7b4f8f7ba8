/* Pools that are retired, but stay registered because a peer has their key. */
#include "support/fixture.h"

#include <rmaheap_remote.h>

/* A peer that has been told of `count` pools of 2 MiB, all of them empty. */
static rmh_peer_t *peer_of_empty_pools(rmh_heap_t *heap, size_t count)
{
    void *blocks[8];
    rmh_peer_t *peer;
    char news[RMH_NEWS_BYTES];
    size_t length;
    assert_ok(rmh_alloc_batch(heap, 2 * MIB, 0, 0, count, blocks));
    assert_ok(rmh_peer_add(heap, 0, &peer));
    assert_ok(rmh_peer_news(peer, news, sizeof news, &length));
    assert_ok(rmh_free_batch(heap, count, blocks));
    return peer;
}

static void range_around_a_lingering_pool_cannot_be_adopted(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    rmh_peer_t *peer = peer_of_empty_pools(heap, 1);
    assert_int_equal(rmh_trim(heap, 0), 2 * MIB);

    rmh_region_t range = {
        .base = fake.mappings->base - 2 * MIB, .length = 6 * MIB, .memory_type = 1};
    assert_status(rmh_adopt(heap, &range, RMH_REGISTERED), RMH_ERR_INVALID);
    assert_error_mentions("overlaps");
    rmh_peer_drop(peer);
    heap_close(heap, &fake);
}

static void lingering_pool_has_no_address_to_allocate_at(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_block_t block;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    rmh_peer_t *peer = peer_of_empty_pools(heap, 1);
    assert_int_equal(rmh_trim(heap, 0), 2 * MIB);

    assert_status(rmh_alloc_at(heap, fake.mappings->base, 1, &block), RMH_ERR_NOT_FOUND);
    rmh_peer_drop(peer);
    heap_close(heap, &fake);
}

static void recycling_retires_no_more_than_the_request_needs(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_bytes = 16 * MIB, .flags = RMH_RECYCLE_POOLS));
    rmh_peer_t *peer = peer_of_empty_pools(heap, 8);

    assert_status(try_alloc(heap, 10 * MIB, 0, 0), RMH_ERR_AGAIN);
    assert_int_equal(stats_of(heap).registered_bytes, 4 * MIB);
    assert_ok(try_alloc(heap, 64, 0, 0));
    rmh_peer_drop(peer);
    assert_ok(try_alloc(heap, 10 * MIB, 0, 0));
    heap_close(heap, &fake);
}

static void room_made_just_before_asking_is_announced_to_each_asker(void **state)
{
    (void)state;
    int notices = 0;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_bytes = 2 * MIB, .on_event = count_room_notices,
                                               .event_context = &notices));
    rmh_peer_t *peer = peer_of_empty_pools(heap, 1);
    rmh_trim(heap, 0);
    assert_status(try_alloc(heap, MIB, 0, 0), RMH_ERR_AGAIN);

    rmh_peer_drop(peer);
    assert_ok(rmh_notify_room(heap, MIB));
    assert_int_equal(notices, 1);
    assert_ok(rmh_notify_room(heap, MIB));
    assert_int_equal(notices, 2);
    heap_close(heap, &fake);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(range_around_a_lingering_pool_cannot_be_adopted),
        cmocka_unit_test(lingering_pool_has_no_address_to_allocate_at),
        cmocka_unit_test(recycling_retires_no_more_than_the_request_needs),
        cmocka_unit_test(room_made_just_before_asking_is_announced_to_each_asker),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
