/* Blocks, batches, vectors and waits share one miss path, and so are served and refused alike. */
#include "support/fixture.h"

#include <sys/mman.h>

enum {
    PIECES = 64,
    ROUNDS = 100
};

static fake_provider_t fake;
static rmh_heap_t *heap;
static rmh_block_t pieces[PIECES];
static size_t count;

/* The ways in which a heap grows for a call. */
static const struct way {
    uint64_t heap_flags;
    unsigned flags;
} WAYS[] = {{0, 0}, {RMH_MAINTAINED, 0}, {0, RMH_NO_WAIT}};

#define FOR_EACH_WAY(way) for (const struct way *(way) = WAYS; (way) < WAYS + 3; (way)++)

/* The first answer that is not "try again", with rmh_maintain between the tries. */
static rmh_status_t settle_vector(size_t size, unsigned flags, size_t capacity)
{
    for (int round = 0; round < ROUNDS; round++) {
        rmh_status_t status = rmh_alloc_vector(heap, size, 0, 0, flags, pieces, capacity, &count);
        if (status != RMH_ERR_AGAIN) {
            return status;
        }
        rmh_maintain(heap);
    }
    return RMH_ERR_AGAIN;
}

static void finish(void)
{
    assert_ok(rmh_check(heap));
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
}

static void vector_beyond_the_providers_limit_is_refused_in_the_end(void **state)
{
    (void)state;
    FOR_EACH_WAY(way)
    {
        for (int recycles = 0; recycles < 2; recycles++) {
            uint64_t flags = way->heap_flags | (recycles ? RMH_RECYCLE_POOLS : 0);
            heap = heap_open(
                &fake, CONFIG(.max_bytes = 128 * MIB, .max_pool_bytes = 16 * MIB, .flags = flags));
            fake.limit_bytes = 72 * MIB;
            assert_status(settle_vector(100 * MIB, way->flags, 16), RMH_ERR_REGISTER);
            fake.limit_bytes = SIZE_MAX;
            rmh_maintain(heap);
            assert_ok(settle_vector(100 * MIB, way->flags, 16));
            finish();
        }
    }
}

static void vector_trades_empty_pools_for_longer_ones(void **state)
{
    (void)state;
    FOR_EACH_WAY(way)
    {
        for (size_t cap = 120 * MIB; cap <= 128 * MIB; cap += 8 * MIB) {
            heap = heap_open(&fake, CONFIG(.max_bytes = cap, .max_pool_bytes = 32 * MIB,
                                           .flags = way->heap_flags | RMH_RECYCLE_POOLS));
            static void *blocks[1024];
            size_t taken = 0;
            while (rmh_reserve(heap, 128 * KIB, 1) == RMH_OK) {
                assert_non_null(blocks[taken++] = rmh_alloc(heap, 128 * KIB));
            }
            assert_ok(rmh_free_batch(heap, taken, blocks));
            assert_ok(settle_vector(120 * MIB, way->flags, 4));
            assert_true(fake.released != 0);
            finish();
        }
    }
}

static void vector_near_the_providers_limit_has_the_holes_and_one_more_pool(void **state)
{
    (void)state;
    FOR_EACH_WAY(way)
    {
        heap = heap_open(&fake, CONFIG(.initial_bytes = 64 * MIB, .flags = way->heap_flags));
        fake.limit_bytes = 96 * MIB;
        void *blocks[32];
        assert_ok(rmh_alloc_batch(heap, 2 * MIB, 0, 0, 32, blocks));
        for (int i = 0; i < 32; i += 2) {
            assert_ok(rmh_free(heap, blocks[i]));
        }
        assert_ok(settle_vector(48 * MIB, way->flags, PIECES));
        finish();
    }
}

/* Pools lie side by side, from `*context` bytes past a 16 MiB boundary. */
static char *arena;

static rmh_status_t acquire_next(void *context, size_t length, rmh_region_t *region)
{
    size_t *offset = context;
    region->base = arena + (-(uintptr_t)arena & (16 * MIB - 1)) + *offset;
    region->length = length;
    *offset += length;
    return RMH_OK;
}

static void release_nothing(void *context, const rmh_region_t *region)
{
    (void)context;
    (void)region;
}

static void open_placed(size_t first_offset, rmh_config_t config)
{
    static size_t offset;
    static const rmh_provider_t provider = {.struct_size = sizeof provider,
                                            .context = &offset,
                                            .acquire = acquire_next,
                                            .release = release_nothing};
    if (!arena) {
        arena = mmap(NULL, 128 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert_true(arena != MAP_FAILED);
    }
    offset = first_offset;
    config.provider = &provider;
    heap = heap_open_with(config);
}

static void aligned_vector_is_served_by_pools_that_are_aligned(void **state)
{
    (void)state;
    for (int fixed = 0; fixed < 2; fixed++) {
        open_placed(0, CONFIG(.initial_bytes = 64 * MIB, .max_bytes = 64 * MIB,
                              .max_pool_bytes = 8 * MIB, .flags = fixed ? RMH_FIXED : 0));
        assert_ok(rmh_alloc_vector(heap, 32 * MIB, 2 * MIB, 0, 0, pieces, 4, &count));
        assert_ok(rmh_alloc_vector(heap, 32 * MIB, 2 * MIB, 0, 0, pieces, 4, &count));
        /* Frees would serve both of these. */
        assert_status(try_alloc(heap, 8 * MIB, 2 * MIB, 0), RMH_ERR_FULL);
        assert_status(rmh_alloc_vector(heap, 32 * MIB, 2 * MIB, 0, 0, pieces, 4, &count),
                      RMH_ERR_FULL);
        finish();
    }
}

static void alignment_that_the_empty_fixed_heap_cannot_give_is_too_big(void **state)
{
    (void)state;
    open_placed(page_size(), CONFIG(.max_bytes = 64 * MIB, .flags = RMH_FIXED));
    void *addresses[4];
    assert_status(try_alloc(heap, 60 * MIB, 16 * MIB, 0), RMH_ERR_TOO_BIG);
    assert_error_mentions("alignment");
    assert_status(rmh_fits(heap, 60 * MIB, 16 * MIB), RMH_ERR_TOO_BIG);
    assert_status(rmh_alloc_wait(heap, 60 * MIB, 16 * MIB, 0, RMH_FOREVER, pieces),
                  RMH_ERR_TOO_BIG);
    assert_status(rmh_alloc_batch(heap, 16 * MIB, 16 * MIB, 0, 4, addresses), RMH_ERR_TOO_BIG);
    assert_status(rmh_alloc_vector(heap, 60 * MIB, 16 * MIB, 0, 0, pieces, 8, &count),
                  RMH_ERR_TOO_BIG);
    assert_ok(rmh_alloc_batch(heap, 16 * MIB, 16 * MIB, 0, 3, addresses));
    finish();
}

static void maintenance_grows_for_a_batch_with_its_alignment(void **state)
{
    (void)state;
    void *addresses[20];
    heap = heap_open(
        &fake, CONFIG(.max_bytes = 30 * MIB, .max_pool_bytes = 3 * MIB, .flags = RMH_MAINTAINED));
    assert_status(rmh_alloc_batch(heap, 900 * KIB, MIB, 0, 20, addresses), RMH_ERR_AGAIN);
    assert_ok(rmh_maintain(heap));
    assert_ok(rmh_alloc_batch(heap, 900 * KIB, MIB, 0, 20, addresses));
    finish();
}

static void batch_does_not_spend_max_pools_on_short_pools(void **state)
{
    (void)state;
    void *addresses[21];
    heap = heap_open(&fake, CONFIG(.max_pools = 2));
    assert_ok(rmh_alloc_batch(heap, 6 * MIB, 0, 0, 21, addresses));
    finish();
}

static void refusal_of_many_blocks_names_their_number(void **state)
{
    (void)state;
    void *addresses[37];
    heap = heap_open(&fake, CONFIG(.max_bytes = 128 * MIB, .flags = RMH_FIXED));
    must_alloc_block(heap, 64 * MIB);
    assert_status(rmh_alloc_batch(heap, 3 * MIB, 0, 0, 37, addresses), RMH_ERR_FULL);
    assert_error_mentions("37 blocks");
    assert_status(rmh_reserve(heap, 3 * MIB, 36), RMH_ERR_FULL);
    assert_error_mentions("36 blocks");
    finish();

    heap = heap_open(&fake, CONFIG());
    assert_status(rmh_alloc_batch(heap, 3 * MIB, 0, RMH_NO_WAIT, 37, addresses), RMH_ERR_AGAIN);
    assert_error_mentions("37 blocks");
    finish();
}

static void fixed_heap_does_not_support_adopting(void **state)
{
    (void)state;
    heap = heap_open(&fake, CONFIG(.max_bytes = 16 * MIB, .flags = RMH_FIXED));
    rmh_region_t range = {.base = (void *)GIB, .length = 4 * MIB};
    assert_status(rmh_adopt(heap, &range, RMH_REGISTERED), RMH_ERR_UNSUPPORTED);
    assert_error_mentions("RMH_FIXED");
    finish();
}

static void *allocate_the_cap(void *unused)
{
    (void)unused;
    return rmh_alloc(heap, 8 * MIB);
}

static void wait_keeps_its_timeout_behind_another_threads_registration(void **state)
{
    (void)state;
    heap = heap_open(&fake, CONFIG(.max_bytes = 8 * MIB));
    fake.stall_next = true;
    pthread_t thread = thread_start(allocate_the_cap, NULL);
    event_wait(&fake.stalled);
    assert_status(rmh_alloc_wait(heap, MIB, 0, 0, 0, pieces), RMH_ERR_AGAIN);
    assert_int_equal(counter_of(heap, "growth_wait"), 0);
    /* The pauses grow, and a dozen of them outlast a millisecond. */
    assert_status(rmh_alloc_wait(heap, MIB, 0, 0, 1000000, pieces), RMH_ERR_AGAIN);
    rmh_stop_waiting(heap);
    assert_status(rmh_alloc_wait(heap, MIB, 0, 0, RMH_FOREVER, pieces), RMH_ERR_AGAIN);
    assert_in_range(counter_of(heap, "growth_wait"), 0, 12);
    event_post(&fake.resume);
    assert_non_null(thread_join(thread));
    finish();
}

static rmh_status_t inner_status;
static int refusals_left;

/* Refuses a wait's first try, so that its next one is made from the queue. */
static rmh_status_t acquire_late(void *context, size_t length, rmh_region_t *region)
{
    return refusals_left-- > 0 ? RMH_ERR_REGISTER : acquire_next(context, length, region);
}

static void wait_on_room(void *context, rmh_event_t event, const rmh_region_t *region)
{
    (void)context;
    (void)region;
    rmh_block_t block;
    if (event == RMH_EVENT_ROOM) {
        inner_status = rmh_alloc_wait(heap, 128 * KIB, 0, 0, 2000000000, &block);
    }
}

static void wait_in_a_callback_does_not_queue_behind_its_own_thread(void **state)
{
    (void)state;
    open_placed(0, CONFIG()); /* for the arena */
    finish();
    size_t offset = 0;
    rmh_provider_t provider = {.struct_size = sizeof provider,
                               .context = &offset,
                               .acquire = acquire_late,
                               .release = release_nothing};
    heap = heap_open_with(CONFIG(.provider = &provider, .on_event = wait_on_room));
    refusals_left = ROUNDS;
    assert_status(try_alloc(heap, 128 * KIB, 0, 0), RMH_ERR_REGISTER);
    assert_ok(rmh_notify_room(heap, 128 * KIB));
    refusals_left = 1; /* After a refusal, each try asks the provider once. */
    inner_status = RMH_ERR_INVALID;
    assert_ok(rmh_alloc_wait(heap, MIB, 0, 0, RMH_FOREVER, pieces));
    assert_ok(inner_status);
    finish();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(vector_beyond_the_providers_limit_is_refused_in_the_end),
        cmocka_unit_test(vector_trades_empty_pools_for_longer_ones),
        cmocka_unit_test(vector_near_the_providers_limit_has_the_holes_and_one_more_pool),
        cmocka_unit_test(aligned_vector_is_served_by_pools_that_are_aligned),
        cmocka_unit_test(alignment_that_the_empty_fixed_heap_cannot_give_is_too_big),
        cmocka_unit_test(maintenance_grows_for_a_batch_with_its_alignment),
        cmocka_unit_test(batch_does_not_spend_max_pools_on_short_pools),
        cmocka_unit_test(refusal_of_many_blocks_names_their_number),
        cmocka_unit_test(fixed_heap_does_not_support_adopting),
        cmocka_unit_test(wait_keeps_its_timeout_behind_another_threads_registration),
        cmocka_unit_test(wait_in_a_callback_does_not_queue_behind_its_own_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
