/* A refused request is in the end served, or told why it cannot be. */
#include "support/blocks.h"
#include "support/fixture.h"
#include "support/peers.h"

#include <string.h>
#include <time.h>

/* Turns of a progress loop that any one request may take. */
enum {
    TURNS_MAX = 8
};

/* Where the heap is in the middle of its own work while the program's code runs. */
enum callout {
    IN_POOL_ADDED,
    IN_POOL_RETIRING,
    IN_ACQUIRE,
    IN_RELEASE,
    CALLOUTS
};

static fake_provider_t fake;
static rmh_provider_t unwatched;
static rmh_heap_t *heap;
static blocks_t blocks;

static struct watch {
    int notices;
    int open_callouts;
    void *to_free_in[CALLOUTS];
    void (*on_notice)(void);
} watch;

static void call_out(enum callout callout)
{
    void *address = watch.to_free_in[callout];
    if (address) {
        watch.to_free_in[callout] = NULL;
        watch.open_callouts++;
        assert_ok(rmh_free(heap, address));
        watch.open_callouts--;
    }
}

static rmh_status_t watched_acquire(void *context, size_t length, rmh_region_t *region)
{
    call_out(IN_ACQUIRE);
    return unwatched.acquire(context, length, region);
}

static void watched_release(void *context, const rmh_region_t *region)
{
    call_out(IN_RELEASE);
    unwatched.release(context, region);
}

static void on_event(void *context, rmh_event_t event, const rmh_region_t *region)
{
    (void)context;
    (void)region;
    if (event != RMH_EVENT_ROOM) {
        call_out(event == RMH_EVENT_POOL_ADDED ? IN_POOL_ADDED : IN_POOL_RETIRING);
        return;
    }
    assert_int_equal(watch.open_callouts, 0);
    watch.notices++;
    if (watch.on_notice) {
        watch.on_notice();
    }
}

static void open_heap(rmh_config_t config)
{
    watch = (struct watch){0};
    blocks = (blocks_t){0};
    fake_provider_init(&fake);
    fake.writable = true; /* for a peer's ring of frees */
    unwatched = fake.provider;
    fake.provider.acquire = watched_acquire;
    fake.provider.release = watched_release;
    config.on_event = on_event;
    heap = heap_open_on(&fake, config);
}

static void close_heap(void)
{
    blocks_free_all(&blocks, heap);
    assert_ok(rmh_check(heap));
    heap_close(heap, &fake);
}

/* Keeps the block. Runs rmh_maintain while the answer is RMH_ERR_AGAIN. */
static rmh_status_t alloc_with_progress(size_t size, unsigned flags)
{
    rmh_status_t status = blocks_alloc(&blocks, heap, size, 0, flags);
    for (int turn = 0; turn < TURNS_MAX && status == RMH_ERR_AGAIN; turn++) {
        rmh_maintain(heap);
        status = blocks_alloc(&blocks, heap, size, 0, flags);
    }
    return status;
}

static void fill_until(rmh_status_t refusal, size_t size)
{
    rmh_status_t status;
    do {
        status = alloc_with_progress(size, 0);
    } while (status == RMH_OK);
    assert_status(status, refusal);
}

/* A cap of 16 MiB, all of it in pools that are too small for LARGE, and all of them full. */
#define LARGE (12 * MIB)
static void open_heap_of_small_pools(uint64_t flags)
{
    open_heap(CONFIG(.max_bytes = 16 * MIB, .flags = flags));
    fill_until(RMH_ERR_FULL, 64 * KIB);
    assert_true(fake.largest_request < LARGE);
}

static void refuse_and_park(size_t size, rmh_status_t refusal)
{
    assert_status(try_alloc(heap, size, 0, 0), refusal);
    assert_ok(rmh_notify_room(heap, size));
    assert_int_equal(watch.notices, 0);
}

/* The notice of room. */

static void notice_comes_once_recycling_could_serve(void **state)
{
    (void)state;
    const uint64_t flags[] = {0, RMH_NO_CACHE, RMH_NO_MEMBARRIER, RMH_CHECKED};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        open_heap_of_small_pools(RMH_RECYCLE_POOLS | flags[i]);
        refuse_and_park(LARGE, RMH_ERR_FULL);
        while (watch.notices == 0) {
            assert_status(rmh_fits(heap, LARGE, 0), RMH_ERR_FULL);
            assert_true(blocks.count > 0);
            blocks_free_at(&blocks, heap, blocks.count - 1);
        }
        assert_ok(try_alloc(heap, LARGE, 0, 0));
        close_heap();
        assert_int_equal(watch.notices, 1);
    }
}

static void maintain_recycles_for_a_parked_sender(void **state)
{
    (void)state;
    open_heap_of_small_pools(RMH_RECYCLE_POOLS | RMH_MAINTAINED);
    refuse_and_park(LARGE, RMH_ERR_FULL);
    blocks_free_all(&blocks, heap);
    assert_int_equal(watch.notices, 0);
    assert_ok(rmh_maintain(heap));
    assert_int_equal(watch.notices, 1);
    assert_ok(try_alloc(heap, LARGE, 0, 0));
    close_heap();
}

static void sender_that_may_not_wait_is_woken_by_growth_and_not_before(void **state)
{
    (void)state;
    const uint64_t flags[] = {0, RMH_MAINTAINED};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        open_heap(CONFIG(.flags = flags[i]));
        assert_status(try_alloc(heap, LARGE, 0, RMH_NO_WAIT), RMH_ERR_AGAIN);
        assert_ok(rmh_notify_room(heap, LARGE));
        assert_int_equal(watch.notices, 0);
        assert_ok(rmh_maintain(heap));
        assert_int_equal(watch.notices, 1);
        assert_ok(try_alloc(heap, LARGE, 0, RMH_NO_WAIT));
        close_heap();
    }
}

static void notice_comes_when_the_last_peer_lets_go(void **state)
{
    (void)state;
    void (*const let_go[])(rmh_peer_t *) = {peer_catch_up, rmh_peer_drop};
    const uint64_t flags[] = {0, RMH_RECYCLE_POOLS, RMH_MAINTAINED};
    for (size_t i = 0; i < COUNT_OF(let_go) * COUNT_OF(flags); i++) {
        open_heap_of_small_pools(flags[i / 2]);
        rmh_peer_t *first = peer_told_of_pools(heap);
        rmh_peer_t *last = peer_told_of_pools(heap);
        blocks_free_all(&blocks, heap);
        assert_int_equal(rmh_trim(heap, 0), 16 * MIB);
        refuse_and_park(LARGE, RMH_ERR_AGAIN);

        let_go[i % 2](first);
        assert_int_equal(watch.notices, 0);
        let_go[i % 2](last);
        assert_int_equal(watch.notices, 1);
        assert_ok(alloc_with_progress(LARGE, 0));
        close_heap();
    }
}

static void notice_comes_for_room_made_between_refusal_and_asking(void **state)
{
    (void)state;
    open_heap_of_small_pools(RMH_RECYCLE_POOLS);
    assert_status(try_alloc(heap, LARGE, 0, 0), RMH_ERR_FULL);
    blocks_free_all(&blocks, heap);
    assert_ok(rmh_notify_room(heap, LARGE));
    assert_int_equal(watch.notices, 1);
    assert_ok(try_alloc(heap, LARGE, 0, 0));
    close_heap();
}

static void *park_and_trim(void *argument)
{
    require(try_alloc(heap, LARGE, 0, 0) == RMH_ERR_FULL);
    require(rmh_notify_room(heap, LARGE) == RMH_OK);
    rmh_trim(heap, 0);
    return argument;
}

static void notice_comes_after_a_trim_that_answered_someone_else(void **state)
{
    (void)state;
    open_heap_of_small_pools(0);
    blocks_free_all(&blocks, heap);
    assert_status(try_alloc(heap, LARGE, 0, 0), RMH_ERR_FULL);
    thread_join(thread_start(park_and_trim, NULL));
    assert_int_equal(watch.notices, 1);

    assert_ok(rmh_notify_room(heap, LARGE));
    assert_int_equal(watch.notices, 2);
    assert_ok(try_alloc(heap, LARGE, 0, 0));
    close_heap();
}

static void trim_that_makes_too_little_room_gives_no_notice(void **state)
{
    (void)state;
    open_heap_of_small_pools(0);
    blocks_free_all(&blocks, heap);
    refuse_and_park(16 * MIB, RMH_ERR_FULL);
    assert_true(rmh_trim(heap, 1) > 0);
    assert_int_equal(watch.notices, 0);
    rmh_trim(heap, 0);
    assert_int_equal(watch.notices, 1);
    close_heap();
}

/* on_event() fails the test if the notice comes inside the callout. */
static void room_made_in_a_pool_event_or_provider_call_is_announced_afterwards(void **state)
{
    (void)state;
    for (int callout = 0; callout < CALLOUTS; callout++) {
        open_heap(CONFIG(.initial_bytes = 4 * MIB, .max_bytes = 6 * MIB));
        watch.to_free_in[callout] = must_alloc_block(heap, 4 * MIB).address;
        refuse_and_park(4 * MIB, RMH_ERR_FULL);

        blocks_add(&blocks, heap, 2 * MIB, 1);
        assert_int_equal(watch.notices, callout == IN_POOL_ADDED || callout == IN_ACQUIRE);
        blocks_free_all(&blocks, heap);
        assert_int_equal(rmh_trim(heap, 4 * MIB), 2 * MIB);
        assert_int_equal(watch.notices, 1);
        close_heap();
    }
}

static void expect_all_loans_back_and_a_plain_answer(void)
{
    assert_status(try_alloc(heap, 8 * MIB, 0, RMH_NO_WAIT), RMH_ERR_FULL);
    assert_status(rmh_fits(heap, 8 * MIB, 0), RMH_ERR_FULL);
    assert_ok(try_alloc(heap, 4 * MIB, 0, RMH_NO_WAIT));
}

static void notice_from_dropping_a_peer_finds_the_drop_complete(void **state)
{
    (void)state;
    open_heap(CONFIG(.initial_bytes = 10 * MIB, .max_bytes = 10 * MIB));
    blocks_add(&blocks, heap, 5 * MIB, 1);
    void *lent[2];
    assert_ok(rmh_alloc_batch(heap, 2 * MIB, 0, 0, COUNT_OF(lent), lent));
    rmh_peer_t *peer;
    assert_ok(rmh_peer_add(heap, COUNT_OF(lent), &peer));
    for (size_t i = 0; i < COUNT_OF(lent); i++) {
        rmh_descriptor_t descriptor;
        assert_ok(rmh_lend(peer, lent[i], 2 * MIB, &descriptor));
    }
    refuse_and_park(2 * MIB, RMH_ERR_FULL);

    watch.on_notice = expect_all_loans_back_and_a_plain_answer;
    rmh_peer_drop(peer);
    assert_int_equal(watch.notices, 1);
    close_heap();
}

static void fail_a_call(void)
{
    assert_status(rmh_free(heap, &watch), RMH_ERR_NOT_FOUND);
}

static void failure_inside_the_notice_leaves_the_last_error_alone(void **state)
{
    (void)state;
    open_heap_of_small_pools(RMH_RECYCLE_POOLS);
    refuse_and_park(LARGE, RMH_ERR_FULL);
    watch.on_notice = fail_a_call;
    blocks_free_all(&blocks, heap);
    assert_int_equal(watch.notices, 1);
    assert_error_mentions("cannot allocate 12 MiB");
    close_heap();
}

/* Maintained heaps. */

static void maintain_grows_for_the_whole_of_a_refused_batch(void **state)
{
    (void)state;
    static void *addresses[20000];
    const struct {
        size_t size, count, max_pool_bytes;
    } batches[] = {
        {KIB, 20000, 0},      {3000, 20000, 0},  {64 * KIB, 2048, 0},
        {64 * KIB, 20000, 0}, {5 * MIB, 100, 0}, {3 * MIB, 40, 8 * MIB},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(batches); i++) {
        size_t size = batches[i / 2].size;
        size_t count = batches[i / 2].count;
        open_heap(CONFIG(.flags = i % 2 ? RMH_MAINTAINED : 0, .initial_bytes = 8 * MIB,
                         .spare_bytes = 2 * MIB, .max_pool_bytes = batches[i / 2].max_pool_bytes));
        assert_status(rmh_alloc_batch(heap, size, 0, RMH_NO_WAIT, count, addresses), RMH_ERR_AGAIN);
        assert_ok(rmh_maintain(heap));
        assert_ok(rmh_alloc_batch(heap, size, 0, RMH_NO_WAIT, count, addresses));
        assert_ok(rmh_free_batch(heap, count, addresses));
        close_heap();
    }
}

static rmh_status_t try_batch_with_progress(size_t size, size_t count)
{
    void *addresses[64];
    assert_true(count <= COUNT_OF(addresses));
    rmh_status_t status = rmh_alloc_batch(heap, size, 0, 0, count, addresses);
    for (int turn = 0; turn < TURNS_MAX && status == RMH_ERR_AGAIN; turn++) {
        rmh_maintain(heap);
        status = rmh_alloc_batch(heap, size, 0, 0, count, addresses);
    }
    if (status == RMH_OK) {
        assert_ok(rmh_free_batch(heap, count, addresses));
    }
    return status;
}

static void maintained_batch_that_cannot_be_served_is_told_why(void **state)
{
    (void)state;
    open_heap(CONFIG(.flags = RMH_MAINTAINED, .max_bytes = 32 * MIB));
    assert_ok(alloc_with_progress(8 * MIB, 0));
    assert_status(try_batch_with_progress(MIB, 25), RMH_ERR_FULL);
    assert_ok(try_batch_with_progress(MIB, 24));
    close_heap();

    open_heap(CONFIG(.flags = RMH_MAINTAINED));
    fake.limit_bytes = 32 * MIB;
    assert_status(try_batch_with_progress(MIB, 64), RMH_ERR_REGISTER);
    assert_ok(try_batch_with_progress(MIB, 16));
    close_heap();
}

static void hopeless_request_gets_the_providers_status_and_starves_nobody(void **state)
{
    (void)state;
    const rmh_status_t refusals[] = {RMH_ERR_REGISTER, RMH_ERR_NO_MEMORY};
    for (size_t i = 0; i < 2 * COUNT_OF(refusals); i++) {
        open_heap(CONFIG(.flags = RMH_MAINTAINED, .spare_bytes = i % 2 ? 4 * MIB : 0));
        fake.limit_bytes = 256 * MIB;
        fake.refusal = refusals[i / 2];
        assert_status(alloc_with_progress(GIB, 0), fake.refusal);
        while (blocks.count < 128) {
            assert_status(try_alloc(heap, GIB, 0, 0), fake.refusal);
            assert_status(try_alloc(heap, 2 * GIB, 0, 0), fake.refusal);
            if (blocks_alloc(&blocks, heap, MIB, 0, 0) != RMH_OK) {
                rmh_maintain(heap);
                assert_ok(blocks_alloc(&blocks, heap, MIB, 0, 0));
            }
        }
        close_heap();
    }
}

static void parked_sender_is_served_although_a_larger_request_is_hopeless(void **state)
{
    (void)state;
    open_heap(CONFIG(.flags = RMH_MAINTAINED));
    fake.limit_bytes = 256 * MIB;
    refuse_and_park(LARGE, RMH_ERR_AGAIN);
    for (int turn = 0; turn < TURNS_MAX && watch.notices == 0; turn++) {
        assert_int_not_equal(try_alloc(heap, GIB, 0, 0), RMH_OK);
        rmh_maintain(heap);
    }
    assert_int_equal(watch.notices, 1);
    assert_ok(alloc_with_progress(LARGE, 0));
    close_heap();
}

static void smaller_request_is_told_why_while_a_larger_one_is_parked(void **state)
{
    (void)state;
    open_heap(CONFIG(.flags = RMH_MAINTAINED));
    fake.limit_bytes = MIB;
    refuse_and_park(LARGE, RMH_ERR_AGAIN);
    assert_status(alloc_with_progress(2 * MIB, 0), RMH_ERR_REGISTER);
    close_heap();
}

static void refused_size_is_served_once_the_provider_recovers(void **state)
{
    (void)state;
    open_heap(CONFIG(.flags = RMH_MAINTAINED));
    fake.limit_bytes = 8 * MIB;
    assert_status(alloc_with_progress(LARGE, 0), RMH_ERR_REGISTER);
    fake.limit_bytes = SIZE_MAX;
    /* The heap may pause before it asks again. The bound only ends a test that would hang. */
    for (int turn = 0; try_alloc(heap, LARGE, 0, 0) != RMH_OK; turn++) {
        assert_true(turn < 10000);
        rmh_maintain(heap);
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    close_heap();
}

static void spare_is_kept_in_runs_that_the_requests_can_use(void **state)
{
    (void)state;
    const size_t sizes[] = {3 * MIB, 17 * MIB, 36 * MIB, 100 * MIB + 4 * KIB};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        open_heap(CONFIG(.flags = RMH_MAINTAINED, .spare_bytes = 256 * MIB));
        assert_ok(alloc_with_progress(sizes[i], 0));
        while (blocks.count < 200) {
            assert_ok(rmh_maintain(heap));
            assert_ok(blocks_alloc(&blocks, heap, sizes[i], 0, 0));
        }
        assert_true(fake.bytes < 2 * blocks.count * sizes[i] + 512 * MIB);
        close_heap();
    }
}

/* Recycling at the provider's limit. */

static void open_emptied_heap_at_the_providers_limit(uint64_t flags)
{
    open_heap(CONFIG(.flags = flags));
    fake.limit_bytes = 128 * MIB;
    fill_until(RMH_ERR_REGISTER, 64 * KIB);
    blocks_free_all(&blocks, heap);
    assert_true(stats_of(heap).largest_fit_bytes < 100 * MIB);
}

static void alloc_recycles_at_the_providers_limit(void **state)
{
    (void)state;
    open_emptied_heap_at_the_providers_limit(RMH_RECYCLE_POOLS);
    assert_ok(try_alloc(heap, 100 * MIB, 0, 0));
    close_heap();
}

static void reserve_recycles_at_the_providers_limit(void **state)
{
    (void)state;
    open_emptied_heap_at_the_providers_limit(RMH_RECYCLE_POOLS);
    assert_ok(rmh_reserve(heap, 100 * MIB, 1));
    assert_ok(try_alloc(heap, 100 * MIB, 0, RMH_NO_WAIT));
    close_heap();
}

static void maintain_recycles_at_the_providers_limit(void **state)
{
    (void)state;
    open_emptied_heap_at_the_providers_limit(RMH_RECYCLE_POOLS | RMH_MAINTAINED);
    assert_int_not_equal(try_alloc(heap, 100 * MIB, 0, 0), RMH_OK);
    assert_ok(rmh_maintain(heap));
    assert_ok(try_alloc(heap, 100 * MIB, 0, 0));
    close_heap();
}

static void reserve_does_not_recycle_its_own_pools_for_ever(void **state)
{
    (void)state;
    open_heap(CONFIG(.flags = RMH_RECYCLE_POOLS, .max_pools = 2));
    fake.limit_bytes = 8 * MIB;
    assert_int_not_equal(rmh_reserve(heap, MIB, 12), RMH_OK);
    close_heap();
}

static void batch_beyond_the_providers_limit_is_told_why_although_pools_are_empty(void **state)
{
    (void)state;
    open_heap(CONFIG(.flags = RMH_RECYCLE_POOLS | RMH_MAINTAINED));
    fake.limit_bytes = 8 * MIB;
    assert_status(try_batch_with_progress(MIB, 12), RMH_ERR_REGISTER);
    close_heap();
}

static void hopeless_parked_sender_does_not_recycle_the_pool_made_for_another(void **state)
{
    (void)state;
    open_heap(CONFIG(.flags = RMH_RECYCLE_POOLS | RMH_MAINTAINED));
    fake.limit_bytes = 8 * MIB;
    refuse_and_park(LARGE, RMH_ERR_AGAIN);
    assert_ok(alloc_with_progress(4 * MIB, 0));
    close_heap();
}

static void no_call_recycles_unless_the_heap_allows_it(void **state)
{
    (void)state;
    const uint64_t flags[] = {0, RMH_MAINTAINED};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        open_emptied_heap_at_the_providers_limit(flags[i]);
        assert_status(alloc_with_progress(100 * MIB, 0), RMH_ERR_REGISTER);
        assert_status(rmh_reserve(heap, 100 * MIB, 1), RMH_ERR_REGISTER);
        assert_int_equal(fake.released, 0);
        close_heap();
    }
}

/* At the cap. */

static void emptied_heap_serves_a_quarter_of_its_cap_up_to_a_gibibyte(void **state)
{
    (void)state;
    const size_t caps[] = {8 * MIB, 100 * MIB, 129 * MIB, 256 * MIB, 512 * MIB};
    const uint64_t flags[] = {0, RMH_MAINTAINED};
    for (size_t i = 0; i < 2 * COUNT_OF(caps); i++) {
        size_t cap = caps[i / 2] * (i % 2 ? 10 : 1);
        const size_t sizes[] = {cap > 256 * MIB ? 256 * KIB : 64 * KIB, MIB, MIB + 300 * KIB};
        for (size_t j = 0; j < COUNT_OF(sizes) * COUNT_OF(flags); j++) {
            open_heap(CONFIG(.max_bytes = cap, .flags = flags[j % 2]));
            fill_until(RMH_ERR_FULL, sizes[j / 2]);
            blocks_free_all(&blocks, heap);
            if (try_alloc(heap, cap / 4 < GIB ? cap / 4 : GIB, 0, 0) != RMH_OK) {
                fail_msg("cap %zu, flags %d, filled with blocks of %zu: %s", cap, (int)flags[j % 2],
                         sizes[j / 2], rmh_last_error());
            }
            close_heap();
        }
    }
}

static void expect_one_answer(size_t size, rmh_status_t answer)
{
    void *address;
    assert_status(try_alloc(heap, size, 0, 0), answer);
    assert_status(try_alloc(heap, size, 0, RMH_NO_WAIT), answer);
    assert_status(rmh_alloc_batch(heap, size, 0, 0, 1, &address), answer);
    assert_status(rmh_fits(heap, size, 0), answer);
    assert_status(rmh_reserve(heap, size, 1), answer);
}

static void answer_is_again_while_retired_pools_wait_for_a_peer(void **state)
{
    (void)state;
    const uint64_t flags[] = {0, RMH_RECYCLE_POOLS, RMH_RECYCLE_POOLS | RMH_MAINTAINED};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        open_heap_of_small_pools(flags[i]);
        rmh_peer_t *peer = peer_told_of_pools(heap);
        blocks_free_all(&blocks, heap);
        if (!(flags[i] & RMH_RECYCLE_POOLS)) {
            rmh_trim(heap, 0);
        }
        assert_status(alloc_with_progress(LARGE, 0), RMH_ERR_AGAIN);
        assert_error_mentions("peer");
        expect_one_answer(LARGE, RMH_ERR_AGAIN);
        peer_catch_up(peer);
        assert_ok(alloc_with_progress(LARGE, 0));
        close_heap();
    }
}

static void answer_is_full_if_the_pools_that_wait_would_not_suffice(void **state)
{
    (void)state;
    open_heap(CONFIG(.initial_bytes = 12 * MIB, .max_bytes = 16 * MIB));
    blocks_add(&blocks, heap, 12 * MIB, 1);
    assert_ok(try_alloc(heap, 4 * MIB, 0, 0));
    peer_told_of_pools(heap);
    assert_int_equal(rmh_trim(heap, 0), 4 * MIB);
    expect_one_answer(4 * MIB, RMH_ERR_AGAIN);
    expect_one_answer(5 * MIB, RMH_ERR_FULL);
    blocks_free_all(&blocks, heap);
    assert_ok(rmh_heap_destroy(heap, 0));
}

static void batch_that_no_heap_under_the_cap_could_hold_is_too_big(void **state)
{
    (void)state;
    static void *addresses[1 << 17];
    const struct {
        rmh_config_t config;
        size_t size, most;
    } cases[] = {
        {CONFIG(.max_bytes = 8 * MIB), MIB, 8},
        {CONFIG(.max_bytes = 8 * MIB), MIB + 1, 7},
        {CONFIG(.max_bytes = 8 * MIB), 65, 8 * MIB / 128},
        {CONFIG(.max_bytes = 8 * MIB, .headroom_bytes = 2 * MIB), MIB, 6},
        {CONFIG(.max_bytes = 15 * MIB, .max_pool_bytes = 6 * MIB), 3 * MIB, 5},
        {CONFIG(.max_pools = 2, .max_pool_bytes = 4 * MIB), 2 * MIB, 4},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        size_t size = cases[i].size;
        size_t most = cases[i].most;
        open_heap(cases[i].config);
        size_t attempts = fake.attempts;
        assert_status(rmh_alloc_batch(heap, size, 0, 0, most + 1, addresses), RMH_ERR_TOO_BIG);
        assert_status(rmh_reserve(heap, size, most + 1), RMH_ERR_TOO_BIG);
        assert_int_equal(fake.attempts, attempts);
        assert_int_not_equal(rmh_alloc_batch(heap, size, 0, RMH_NO_WAIT, most, addresses),
                             RMH_ERR_TOO_BIG);
        close_heap();
    }
}

static void batch_that_single_allocations_could_fill_is_not_too_big(void **state)
{
    (void)state;
    void *addresses[5];
    open_heap(CONFIG(.max_bytes = 16 * MIB, .max_pool_bytes = 4 * MIB));
    size_t count = count_that_fit(heap, 3 * MIB);
    assert_in_range(count, 4, COUNT_OF(addresses));
    assert_ok(rmh_reserve(heap, 3 * MIB, count));
    assert_ok(rmh_alloc_batch(heap, 3 * MIB, 0, 0, count, addresses));
    assert_ok(rmh_free_batch(heap, count, addresses));
    close_heap();
}

/* The message for "full". */

enum remedy {
    FREEING = 1 << 0,
    TRIMMING = 1 << 1,
    HIGHER_CAP = 1 << 2,
};

static void expect_full(size_t size, const char *live, const char *longest, unsigned remedies)
{
    static const char *const REMEDIES[] = {"free blocks", "rmh_trim", "raise max_bytes"};
    for (int asking = 0; asking < 2; asking++) {
        assert_status(asking ? rmh_fits(heap, size, 0) : try_alloc(heap, size, 0, 0), RMH_ERR_FULL);
        assert_error_mentions(live);
        assert_error_mentions(longest);
        for (size_t i = 0; i < COUNT_OF(REMEDIES); i++) {
            bool helps = remedies >> i & 1;
            if (helps != (strstr(rmh_last_error(), REMEDIES[i]) != NULL)) {
                fail_msg("\"%s\" is %s: %s", REMEDIES[i], helps ? "missing" : "no help",
                         rmh_last_error());
            }
        }
    }
}

static void full_message_gives_the_live_bytes_and_the_longest_free_run(void **state)
{
    (void)state;
    open_heap(CONFIG(.initial_bytes = 16 * MIB, .max_bytes = 16 * MIB));
    blocks_add(&blocks, heap, 2 * MIB, 8);
    assert_true(blocks_sort_and_check_disjoint(&blocks));
    blocks_free_at(&blocks, heap, 5);
    blocks_free_at(&blocks, heap, 2);
    blocks_free_at(&blocks, heap, 1);
    expect_full(5 * MIB, "10 MiB in use", "longest free run is 4 MiB", FREEING | HIGHER_CAP);
    close_heap();
}

static void full_message_of_an_empty_heap_advises_trimming_and_not_freeing(void **state)
{
    (void)state;
    open_heap(CONFIG(.initial_bytes = 8 * MIB, .max_bytes = 16 * MIB));
    expect_full(LARGE, " in use", "longest free run is 8 MiB", TRIMMING | HIGHER_CAP);
    rmh_trim(heap, 0);
    assert_ok(try_alloc(heap, LARGE, 0, 0));
    close_heap();
}

static void full_message_advises_no_higher_cap_where_that_is_not_the_limit(void **state)
{
    (void)state;
    const rmh_config_t configs[] = {
        CONFIG(.max_bytes = GIB, .max_pools = 1, .initial_bytes = 8 * MIB),
        CONFIG(.max_pools = 1, .initial_bytes = 8 * MIB),
    };
    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        open_heap(configs[i]);
        blocks_add(&blocks, heap, 6 * MIB, 1);
        expect_full(4 * MIB, "6 MiB in use", "longest free run is 2 MiB", FREEING);
        assert_error_mentions("max_pools");
        close_heap();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(notice_comes_once_recycling_could_serve),
        cmocka_unit_test(maintain_recycles_for_a_parked_sender),
        cmocka_unit_test(sender_that_may_not_wait_is_woken_by_growth_and_not_before),
        cmocka_unit_test(notice_comes_when_the_last_peer_lets_go),
        cmocka_unit_test(notice_comes_for_room_made_between_refusal_and_asking),
        cmocka_unit_test(notice_comes_after_a_trim_that_answered_someone_else),
        cmocka_unit_test(trim_that_makes_too_little_room_gives_no_notice),
        cmocka_unit_test(room_made_in_a_pool_event_or_provider_call_is_announced_afterwards),
        cmocka_unit_test(notice_from_dropping_a_peer_finds_the_drop_complete),
        cmocka_unit_test(failure_inside_the_notice_leaves_the_last_error_alone),
        cmocka_unit_test(maintain_grows_for_the_whole_of_a_refused_batch),
        cmocka_unit_test(maintained_batch_that_cannot_be_served_is_told_why),
        cmocka_unit_test(hopeless_request_gets_the_providers_status_and_starves_nobody),
        cmocka_unit_test(parked_sender_is_served_although_a_larger_request_is_hopeless),
        cmocka_unit_test(smaller_request_is_told_why_while_a_larger_one_is_parked),
        cmocka_unit_test(refused_size_is_served_once_the_provider_recovers),
        cmocka_unit_test(spare_is_kept_in_runs_that_the_requests_can_use),
        cmocka_unit_test(alloc_recycles_at_the_providers_limit),
        cmocka_unit_test(reserve_recycles_at_the_providers_limit),
        cmocka_unit_test(maintain_recycles_at_the_providers_limit),
        cmocka_unit_test(reserve_does_not_recycle_its_own_pools_for_ever),
        cmocka_unit_test(batch_beyond_the_providers_limit_is_told_why_although_pools_are_empty),
        cmocka_unit_test(hopeless_parked_sender_does_not_recycle_the_pool_made_for_another),
        cmocka_unit_test(no_call_recycles_unless_the_heap_allows_it),
        cmocka_unit_test(emptied_heap_serves_a_quarter_of_its_cap_up_to_a_gibibyte),
        cmocka_unit_test(answer_is_again_while_retired_pools_wait_for_a_peer),
        cmocka_unit_test(answer_is_full_if_the_pools_that_wait_would_not_suffice),
        cmocka_unit_test(batch_that_no_heap_under_the_cap_could_hold_is_too_big),
        cmocka_unit_test(batch_that_single_allocations_could_fill_is_not_too_big),
        cmocka_unit_test(full_message_gives_the_live_bytes_and_the_longest_free_run),
        cmocka_unit_test(full_message_of_an_empty_heap_advises_trimming_and_not_freeing),
        cmocka_unit_test(full_message_advises_no_higher_cap_where_that_is_not_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
