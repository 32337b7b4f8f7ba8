/* rmh_drain_pool and rmh_walk_pool. */
#include "support/blocks.h"
#include "support/fixture.h"
#include "support/peers.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define POOL (2 * MIB)
#define POOLS(count, ...)                                                                          \
    CONFIG(.initial_bytes = (count)*POOL, .max_bytes = (count)*POOL, .max_pool_bytes = POOL,       \
           __VA_ARGS__)

static rmh_pool_stats_t pool_stats(const rmh_heap_t *heap, uint64_t id)
{
    rmh_pool_stats_t stats = {.struct_size = sizeof stats};
    assert_ok(rmh_heap_pool_stats(heap, id - 1, &stats));
    assert_int_equal(stats.id, id);
    return stats;
}

static int count_block(void *count, const rmh_block_t *block)
{
    (void)block;
    ++*(size_t *)count;
    return 0;
}

static int stop_at_once(void *count, const rmh_block_t *block)
{
    return count_block(count, block) + 1;
}

static size_t blocks_in(const rmh_heap_t *heap, uint64_t id)
{
    size_t count = 0;
    assert_ok(rmh_walk_pool(heap, id, count_block, &count));
    return count;
}

static void bad_arguments_change_nothing(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.headroom_bytes = POOL, .max_bytes = 4 * POOL));
    size_t count = 0;
    assert_status(rmh_drain_pool(NULL, 1), RMH_ERR_INVALID);
    assert_status(rmh_walk_pool(NULL, 1, count_block, &count), RMH_ERR_INVALID);
    assert_status(rmh_walk_pool(heap, 1, NULL, NULL), RMH_ERR_INVALID);
    const uint64_t unknown[] = {0, 2, UINT64_MAX};
    for (size_t i = 0; i < 3; i++) {
        assert_status(rmh_drain_pool(heap, unknown[i]), RMH_ERR_NOT_FOUND);
        assert_status(rmh_walk_pool(heap, unknown[i], count_block, &count), RMH_ERR_NOT_FOUND);
    }
    assert_status(rmh_drain_pool(heap, 1), RMH_ERR_INVALID);
    assert_error_mentions("headroom");
    assert_false(pool_stats(heap, 1).is_draining);
    heap_close(heap, &fake);

    heap = heap_open(&fake, POOLS(1, .flags = RMH_FIXED));
    assert_status(rmh_drain_pool(heap, 1), RMH_ERR_INVALID);
    assert_error_mentions("RMH_FIXED");
    heap_close(heap, &fake);
}

static void forked_child_cannot_drain(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, POOLS(1, ));
    pid_t child = fork();
    if (child == 0) {
        _exit(rmh_drain_pool(heap, 1) != RMH_ERR_UNSUPPORTED || !rmh_alloc(heap, 64));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    heap_close(heap, &fake);
}

/* The pool has holes, slabs with free blocks, blocks in two caches, and live ones freed later. */
static void drain_with_blocks_of(size_t size, uint64_t flags)
{
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, POOLS(3, .flags = flags));
    sleeper_t sleeper;
    sleeper_start(&sleeper, heap, size);
    rmh_block_t last;
    assert_ok(rmh_block_of(heap, sleeper.block, &last));
    uint64_t id = last.region->id;
    blocks_t old = {0};
    assert_status(blocks_fill(&old, heap, size), RMH_ERR_FULL);
    for (size_t i = 0; i < 300; i++) { /* Caches stay shut for a while after a refusal. */
        blocks_free_at(&old, heap, i * 7 % old.count);
        blocks_add(&old, heap, size, 1);
    }
    for (size_t i = 0; i < old.count; i++) {
        blocks_free_at(&old, heap, i);
    }

    assert_status(rmh_drain_pool(heap, id), RMH_ERR_BUSY);
    assert_true(pool_stats(heap, id).is_draining);
    assert_int_equal(blocks_in(heap, id), pool_stats(heap, id).live_blocks);
    assert_ok(rmh_check(heap));
    blocks_t new = {0};
    while (old.count != 0) {
        rmh_block_t *block = &old.items[--old.count];
        assert_ok(old.count % 2 ? rmh_free(heap, block->address)
                                : rmh_free_sized(heap, block->address, size));
        (void)blocks_alloc(&new, heap, size, 0, 0);
    }
    assert_status(blocks_fill(&new, heap, size), RMH_ERR_FULL);
    assert_status(rmh_fits(heap, size, 0), RMH_ERR_FULL);
    for (size_t i = 0; i < new.count; i++) {
        assert_int_not_equal(new.items[i].region->id, id);
    }
    assert_int_equal(blocks_in(heap, id), 1);
    assert_ok(rmh_check(heap));

    assert_ok(rmh_free(heap, last.address));
    assert_int_equal(fake.released, 0);
    assert_ok(rmh_drain_pool(heap, id));
    assert_int_equal(fake.released, 1);
    assert_ok(rmh_drain_pool(heap, id));
    assert_int_equal(blocks_in(heap, id), 0);
    blocks_add(&new, heap, size, 1);
    blocks_free_all(&old, heap);
    blocks_free_all(&new, heap);
    sleeper_finish(&sleeper);
    heap_close(heap, &fake);
}

static void draining_pool_hands_out_nothing(void **state)
{
    (void)state;
    const size_t sizes[] = {192, 5000, 8 * KIB, 68 * KIB};
    const uint64_t flags[] = {0, RMH_NO_CACHE, RMH_NO_MEMBARRIER, RMH_CHECKED | RMH_TRACK};
    for (size_t i = 0; i < 16; i++) {
        drain_with_blocks_of(sizes[i % 4], flags[i / 4]);
    }
}

static uint64_t slow_calls(const rmh_heap_t *heap)
{
    return counter_of(heap, "refill") + counter_of(heap, "uncached_alloc") +
           counter_of(heap, "uncached_free") + counter_of(heap, "cache_drained");
}

static void other_pools_stay_cached_while_a_drain_lasts(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, POOLS(2, ));
    rmh_block_t held = must_alloc_block(heap, 64);
    uint64_t before = 0;
    for (size_t i = 0; i < 1000; i++) {
        before = i == 10 ? slow_calls(heap) : before;
        assert_status(rmh_drain_pool(heap, held.region->id), RMH_ERR_BUSY);
        assert_ok(rmh_maintain(heap));
        assert_ok(try_alloc(heap, 64, 0, 0));
    }
    assert_int_equal(slow_calls(heap), before);
    assert_ok(rmh_free(heap, held.address));
    heap_close(heap, &fake);
}

static void trim_and_maintain_release_it_and_give_notice(void **state)
{
    (void)state;
    for (int by_trim = 0; by_trim < 2; by_trim++) {
        int notices = 0;
        fake_provider_t fake;
        rmh_heap_t *heap =
            heap_open(&fake, POOLS(1, .on_event = count_room_notices, .event_context = &notices));
        rmh_block_t held = must_alloc_block(heap, 64);
        assert_status(rmh_drain_pool(heap, 1), RMH_ERR_BUSY);
        assert_status(try_alloc(heap, 64, 0, 0), RMH_ERR_FULL);
        assert_ok(rmh_notify_room(heap, 64));
        assert_ok(rmh_free(heap, held.address));
        assert_int_equal(notices, 0);
        assert_true(by_trim ? rmh_trim(heap, SIZE_MAX) == POOL : rmh_maintain(heap) == RMH_OK);
        assert_int_equal(fake.released, 1);
        assert_int_equal(notices, 1);
        heap_close(heap, &fake);
    }
}

static void *wait_for_a_block(void *heap)
{
    rmh_block_t block = {0};
    (void)rmh_alloc_wait(heap, MIB, 0, 0, UINT64_C(20000000000), &block);
    return block.address;
}

static void release_serves_a_wait(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, POOLS(1, ));
    rmh_block_t held = must_alloc_block(heap, 64);
    assert_status(rmh_drain_pool(heap, 1), RMH_ERR_BUSY);
    pthread_t waiter = thread_start(wait_for_a_block, heap);
    usleep(20000); /* so that it is probably asleep */
    assert_ok(rmh_free(heap, held.address));
    assert_ok(rmh_drain_pool(heap, 1));
    rmh_block_t got;
    assert_ok(rmh_block_of(heap, thread_join(waiter), &got));
    assert_int_equal(got.region->id, 2);
    assert_ok(rmh_free(heap, got.address));
    heap_close(heap, &fake);
}

static void pool_is_gone_only_when_its_peers_have_answered(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, POOLS(3, ));
    assert_ok(rmh_drain_pool(heap, 2));
    rmh_peer_t *peer = peer_told_of_pools(heap);
    for (size_t i = 0; i < 2; i++) {
        assert_status(rmh_drain_pool(heap, 1), RMH_ERR_AGAIN);
        assert_status(rmh_drain_pool(heap, 3), RMH_ERR_AGAIN);
        assert_ok(rmh_drain_pool(heap, 2));
    }
    assert_int_equal(fake.released, 1);
    peer_catch_up(peer);
    assert_int_equal(fake.released, 3);
    assert_ok(rmh_drain_pool(heap, 1));
    assert_ok(rmh_drain_pool(heap, 3));
    rmh_peer_drop(peer);
    heap_close(heap, &fake);
}

static void adopted_range_comes_back_and_can_be_adopted_again(void **state)
{
    (void)state;
    rmh_heap_t *heap = heap_open_with(CONFIG(.flags = RMH_NO_UCX | RMH_ADOPTED_ONLY));
    rmh_region_t range = {
        .base = mmap(NULL, POOL, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
        .length = POOL};
    for (uint64_t id = 1; id <= 2; id++) {
        assert_ok(rmh_adopt(heap, &range, id == 1 ? RMH_REGISTERED : 0));
        char *block = must_alloc_block(heap, 100).address;
        *block = (char)id;
        assert_status(rmh_drain_pool(heap, id), RMH_ERR_BUSY);
        assert_status(try_alloc(heap, 100, 0, 0), RMH_ERR_FULL);
        assert_ok(rmh_free(heap, block));
        assert_int_equal(rmh_used_bytes(heap), 0);
        assert_ok(rmh_drain_pool(heap, id));
        assert_int_equal(stats_of(heap).registered_bytes, 0);
        assert_int_equal(*block, id);
    }
    assert_ok(rmh_heap_destroy(heap, 0));
    munmap(range.base, POOL);
}

static void blocks_do_not_grow_there_and_realloc_moves_them(void **state)
{
    (void)state;
    rmh_heap_t *heap = heap_open_with(POOLS(2, .flags = RMH_NO_UCX));
    rmh_block_t block = must_alloc_block(heap, 256 * KIB);
    char *address = block.address;
    uint64_t id = block.region->id;
    *address = 'x';
    assert_status(rmh_drain_pool(heap, id), RMH_ERR_BUSY);
    assert_status(rmh_resize(heap, address, 512 * KIB, &block), RMH_ERR_MUST_MOVE);
    assert_ok(rmh_resize(heap, address, 192 * KIB, &block));

    void *filler = must_alloc_block(heap, POOL).address;
    assert_status(rmh_realloc(heap, address, 256 * KIB, 0, 0, &block), RMH_ERR_FULL);
    assert_ok(rmh_realloc(heap, address, 128 * KIB, 0, 0, &block));
    assert_ptr_equal(block.address, address);
    assert_ok(rmh_free(heap, filler));
    assert_ok(rmh_realloc(heap, address, 128 * KIB, 0, 0, &block));
    assert_int_equal(*(char *)block.address, 'x');
    assert_ok(rmh_drain_pool(heap, id));
    assert_ok(rmh_free(heap, block.address));
    assert_ok(rmh_heap_destroy(heap, 0));
}

static void eviction_passes_over_it(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, POOLS(2, ));
    rmh_block_t draining = must_alloc_block(heap, POOL);
    rmh_block_t other = must_alloc_block(heap, POOL);
    assert_ok(rmh_set_tag(heap, draining.address, 1));
    assert_ok(rmh_set_tag(heap, other.address, 2));
    assert_status(rmh_drain_pool(heap, draining.region->id), RMH_ERR_BUSY);
    rmh_eviction_t request = {.struct_size = sizeof request, .size = MIB, .near = draining.address};
    rmh_victim_t victim;
    size_t count;
    assert_ok(rmh_find_victims(heap, &request, &victim, 1, &count));
    assert_int_equal(count, 1);
    assert_int_equal(victim.tag, 2);
    assert_ok(rmh_free(heap, draining.address));
    assert_ok(rmh_free(heap, other.address));
    heap_close(heap, &fake);
}

static int free_block(void *heap, const rmh_block_t *block)
{
    return rmh_free(heap, block->address) != RMH_OK;
}

static void many_pools_are_emptied_by_their_walks(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, POOLS(300, ));
    while (rmh_alloc(heap, 2 * KIB)) {
    }
    size_t count = 0;
    assert_ok(rmh_walk_pool(heap, 7, stop_at_once, &count));
    assert_int_equal(count, 1);
    for (uint64_t id = 1; id <= 300; id++) {
        assert_status(rmh_drain_pool(heap, id), RMH_ERR_BUSY);
        assert_ok(rmh_walk_pool(heap, id, free_block, heap));
        assert_ok(rmh_drain_pool(heap, id));
        assert_int_equal(fake.released, id);
    }
    heap_close(heap, &fake);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_arguments_change_nothing),
        cmocka_unit_test(forked_child_cannot_drain),
        cmocka_unit_test(draining_pool_hands_out_nothing),
        cmocka_unit_test(other_pools_stay_cached_while_a_drain_lasts),
        cmocka_unit_test(trim_and_maintain_release_it_and_give_notice),
        cmocka_unit_test(release_serves_a_wait),
        cmocka_unit_test(pool_is_gone_only_when_its_peers_have_answered),
        cmocka_unit_test(adopted_range_comes_back_and_can_be_adopted_again),
        cmocka_unit_test(blocks_do_not_grow_there_and_realloc_moves_them),
        cmocka_unit_test(eviction_passes_over_it),
        cmocka_unit_test(many_pools_are_emptied_by_their_walks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
