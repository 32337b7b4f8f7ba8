/* Threads and heaps that come and go in any order. */

#include <ucp/api/ucp.h>

#include "support/blocks.h"
#include "support/fixture.h"
#include "support/random.h"

/* Older than any key of the library's, so that its destructor runs first. */
static pthread_key_t early_key;

typedef struct parting {
    rmh_heap_t *heap;
    void *block;
    bool use_heap_while_alive;
    size_t rounds_to_wait; /* after one round of destructors, the library's has run */
} parting_t;

static void free_from_destructor(void *argument)
{
    parting_t *parting = argument;
    if (parting->rounds_to_wait > 0) {
        parting->rounds_to_wait--;
        require(pthread_setspecific(early_key, parting) == 0);
        return;
    }
    require(rmh_free(parting->heap, parting->block) == RMH_OK);
    require(try_alloc(parting->heap, 4 * KIB, 0, 0) == RMH_OK);
}

static void *live_briefly(void *argument)
{
    parting_t *parting = argument;
    if (parting->use_heap_while_alive) {
        require(try_alloc(parting->heap, 100, 0, 0) == RMH_OK);
        require(try_alloc(parting->heap, 4 * KIB, 0, 0) == RMH_OK);
    }
    require(pthread_setspecific(early_key, parting) == 0);
    return NULL;
}

static void run_short_threads(rmh_heap_t *heap, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        parting_t parting = {
            .heap = heap,
            .block = rmh_alloc(heap, 4 * KIB),
            .use_heap_while_alive = i % 4 < 2,
            .rounds_to_wait = i % 2,
        };
        assert_non_null(parting.block);
        thread_join(thread_start(live_briefly, &parting));
    }
}

static void ended_threads_leave_neither_blocks_nor_metadata_behind(void **state)
{
    (void)state;
    const size_t cap = 8 * MIB;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.initial_bytes = cap, .max_bytes = cap));
    run_short_threads(heap, 100);
    size_t metadata = stats_of(heap).metadata_bytes;
    run_short_threads(heap, 2000);

    rmh_cache_flush(heap);
    rmh_stats_t stats = stats_of(heap);
    assert_int_equal(stats.live_blocks, 0);
    assert_int_equal(stats.cached_bytes, 0);
    assert_in_range(stats.metadata_bytes, 1, metadata);
    assert_int_equal(count_that_fit(heap, 4 * KIB), cap / (4 * KIB));
    heap_close(heap, &fake);
}

/* The sanitizer builds are the judges of leaks and of late accesses here. */
static void threads_may_outlive_the_heap_and_ucx(void **state)
{
    (void)state;
    for (int callers_context = 0; callers_context <= 1; callers_context++) {
        ucp_context_h context = callers_context ? ucx_context_open(true) : NULL;
        rmh_heap_t *heap = ucx_heap_open(context);
        sleeper_t sleepers[4];
        for (size_t i = 0; i < COUNT_OF(sleepers); i++) {
            sleeper_start(&sleepers[i], heap, (size_t)64 << (4 * i));
            assert_ok(rmh_free(heap, sleepers[i].block));
        }
        rmh_cache_flush(heap);
        assert_true(stats_of(heap).cached_bytes > 0);
        assert_ok(rmh_heap_destroy(heap, 0));
        if (context != NULL) {
            ucp_cleanup(context);
        }
        for (size_t i = 0; i < COUNT_OF(sleepers); i++) {
            sleeper_finish(&sleepers[i]);
        }
    }
}

static void threads_may_exit_while_the_heap_is_destroyed(void **state)
{
    (void)state;
    for (size_t round = 0; round < 100; round++) {
        fake_provider_t fake;
        rmh_heap_t *heap = heap_open(&fake, CONFIG());
        sleeper_t sleepers[3];
        for (size_t i = 0; i < COUNT_OF(sleepers); i++) {
            sleeper_start(&sleepers[i], heap, KIB);
        }
        for (size_t i = 0; i < COUNT_OF(sleepers); i++) {
            event_post(&sleepers[i].wake);
        }
        assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
        for (size_t i = 0; i < COUNT_OF(sleepers); i++) {
            thread_join(sleepers[i].thread);
        }
        assert_int_equal(fake.bytes, 0);
    }
}

/* Judged by the provider's records, which do not depend on the heap's own lookups. */
static void assert_next_block_comes_from(rmh_heap_t *heap, const fake_provider_t *fake, size_t size)
{
    void *block = rmh_alloc(heap, size);
    const fake_mapping_t *mapping = fake->mappings;
    while (mapping != NULL && !range_contains(mapping->base, mapping->length, block)) {
        mapping = mapping->next;
    }
    assert_non_null(mapping);
    assert_ok(rmh_free(heap, block));
}

static void *destroy_heap(void *heap)
{
    require(rmh_heap_destroy(heap, 0) == RMH_OK);
    return NULL;
}

static void recreated_heap_inherits_no_cached_block(void **state)
{
    (void)state;
    fake_provider_t steady_fake;
    fake_provider_t fake;
    rmh_heap_t *steady = heap_open(&steady_fake, CONFIG());
    for (size_t round = 0; round < 60; round++) {
        rmh_heap_t *heap = heap_open(&fake, CONFIG());
        for (size_t size = 64; size <= MIB; size *= 4) {
            assert_next_block_comes_from(heap, &fake, size);
            assert_next_block_comes_from(steady, &steady_fake, size);
            assert_next_block_comes_from(heap, &fake, size);
        }
        if (round % 2 == 0) {
            destroy_heap(heap);
        } else {
            thread_join(thread_start(destroy_heap, heap));
        }
        assert_int_equal(fake.bytes, 0);
    }
    heap_close(steady, &steady_fake);
}

static void one_thread_may_use_many_heaps(void **state)
{
    (void)state;
    enum {
        HEAPS = 150
    };
    static fake_provider_t fakes[HEAPS];
    rmh_heap_t *heaps[HEAPS];
    random_t random = random_from_environment();
    for (size_t i = 0; i < HEAPS; i++) {
        heaps[i] = heap_open(&fakes[i], CONFIG());
    }
    for (size_t step = 0; step < 5000; step++) {
        size_t i = random_below(&random, HEAPS);
        assert_next_block_comes_from(heaps[i], &fakes[i], random_size(&random, 12));
    }
    for (size_t i = 0; i < HEAPS; i++) {
        heap_close(heaps[i], &fakes[i]);
    }
}

typedef struct trader {
    rmh_heap_t *heap;
    _Atomic(uintptr_t *) *shelf;
    random_t random;
} trader_t;

enum {
    SHELF_SLOTS = 32
};

/* Puts signed blocks on a shared shelf, and frees whichever block was there. */
static void *trade_blocks(void *argument)
{
    trader_t *trader = argument;
    for (size_t step = 1; step <= 10000; step++) {
        uintptr_t *mine = rmh_alloc(trader->heap, random_size(&trader->random, 20));
        require(mine != NULL);
        size_t slot = random_below(&trader->random, SHELF_SLOTS);
        *mine = (uintptr_t)mine + slot;
        uintptr_t *theirs = atomic_exchange(&trader->shelf[slot], mine);
        require(theirs == NULL || *theirs == (uintptr_t)theirs + slot);
        require(rmh_free(trader->heap, theirs) == RMH_OK);
        if (step % 500 == 0) {
            rmh_trim(trader->heap, 0);
            require(stats_of(trader->heap).registrations > 0);
        }
    }
    return NULL;
}

static void blocks_change_threads_while_the_heap_grows_and_is_trimmed(void **state)
{
    (void)state;
    random_t random = random_from_environment();
    fake_provider_t fake;
    fake_provider_init(&fake);
    fake.writable = true;
    rmh_heap_t *heap = heap_open_on(&fake, CONFIG());
    _Atomic(uintptr_t *) shelf[SHELF_SLOTS] = {NULL};
    trader_t traders[4];
    pthread_t ids[COUNT_OF(traders)];
    for (size_t i = 0; i < COUNT_OF(traders); i++) {
        traders[i] = (trader_t){.heap = heap, .shelf = shelf, .random = {random_next(&random)}};
        ids[i] = thread_start(trade_blocks, &traders[i]);
    }
    for (size_t i = 0; i < COUNT_OF(traders); i++) {
        thread_join(ids[i]);
    }
    for (size_t slot = 0; slot < SHELF_SLOTS; slot++) {
        assert_ok(rmh_free(heap, atomic_load(&shelf[slot])));
    }
    rmh_trim(heap, 0);
    assert_int_equal(fake.bytes, 0);
    heap_close(heap, &fake);
}

static void *reserve_between_frees(void *heap)
{
    for (size_t i = 0; i < 200000; i++) {
        require(try_alloc(heap, 512 * KIB, 0, 0) != RMH_ERR_FULL);
        require(rmh_reserve(heap, MIB, 16) != RMH_ERR_FULL);
    }
    return NULL;
}

static void reserve_is_never_told_that_a_roomy_heap_is_full(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, (rmh_config_t){.struct_size = sizeof(rmh_config_t),
                                                       .initial_bytes = 64 * MIB,
                                                       .max_bytes = 64 * MIB,
                                                       .flags = RMH_FIXED});
    pthread_t ids[4];
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        ids[i] = thread_start(reserve_between_frees, heap);
    }
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        thread_join(ids[i]);
    }
    heap_close(heap, &fake);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ended_threads_leave_neither_blocks_nor_metadata_behind),
        cmocka_unit_test(threads_may_outlive_the_heap_and_ucx),
        cmocka_unit_test(threads_may_exit_while_the_heap_is_destroyed),
        cmocka_unit_test(recreated_heap_inherits_no_cached_block),
        cmocka_unit_test(one_thread_may_use_many_heaps),
        cmocka_unit_test(blocks_change_threads_while_the_heap_grows_and_is_trimmed),
        cmocka_unit_test(reserve_is_never_told_that_a_roomy_heap_is_full),
    };
    require(pthread_key_create(&early_key, free_from_destructor) == 0);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
