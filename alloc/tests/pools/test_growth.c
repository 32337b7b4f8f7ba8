/* Growth: rare, no obstacle to other threads, and harmless when it fails. */

#include <sched.h>

#include "support/blocks.h"
#include "support/fixture.h"
#include "support/random.h"

enum {
    CROWD = 16
};

typedef struct runner {
    rmh_heap_t *heap;
    pthread_barrier_t *start;
    size_t size;
    size_t wanted;
    blocks_t blocks;
} runner_t;

static void *run_until_done_or_full(void *argument)
{
    runner_t *runner = argument;
    pthread_barrier_wait(runner->start);
    rmh_status_t status = RMH_OK;
    while (runner->blocks.count < runner->wanted && status != RMH_ERR_FULL) {
        status = blocks_alloc(&runner->blocks, runner->heap, runner->size, 0, 0);
        require(status == RMH_OK || status == RMH_ERR_FULL || status == RMH_ERR_AGAIN);
        sched_yield();
    }
    return NULL;
}

/* Gives other threads the time to pile up behind each registration. */
static void dawdle(rmh_region_t *region)
{
    (void)region;
    for (size_t i = 0; i < CROWD; i++) {
        sched_yield();
    }
}

/* Lets `threads` ask a tiny heap for 64 MiB between them, and counts the registrations. */
static size_t registrations_in_a_rush(size_t threads, size_t size, size_t cap)
{
    const size_t total = 64 * MIB;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.initial_bytes = size, .max_bytes = cap));
    fake.spoil = dawdle;
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, (unsigned)threads);
    runner_t runners[CROWD];
    pthread_t ids[CROWD];
    for (size_t i = 0; i < threads; i++) {
        runners[i] = (runner_t){
            .heap = heap, .start = &start, .size = size, .wanted = total / size / threads};
        ids[i] = thread_start(run_until_done_or_full, &runners[i]);
    }
    blocks_t all = {0};
    for (size_t i = 0; i < threads; i++) {
        thread_join(ids[i]);
        blocks_take(&all, &runners[i].blocks);
    }
    pthread_barrier_destroy(&start);

    assert_true(blocks_sort_and_check_disjoint(&all));
    assert_int_equal(all.count, (cap != 0 ? cap : total) / size);
    assert_true(cap == 0 || fake.peak_bytes <= cap);
    blocks_free_all(&all, heap);
    heap_close(heap, &fake);
    return fake.acquired;
}

static void threads_that_run_out_together_do_not_stampede(void **state)
{
    (void)state;
    static const size_t sizes[] = {16 * KIB, MIB};
    static const size_t caps[] = {0, 2 * MIB, 24 * MIB};
    for (size_t s = 0; s < COUNT_OF(sizes); s++) {
        for (size_t c = 0; c < COUNT_OF(caps); c++) {
            size_t alone = registrations_in_a_rush(1, sizes[s], caps[c]);
            size_t together = registrations_in_a_rush(CROWD, sizes[s], caps[c]);
            assert_in_range(together, 1, 2 * alone);
        }
    }
}

static void *alloc_16_mib(void *heap)
{
    return rmh_alloc(heap, 16 * MIB);
}

/* Returns a thread that stays inside the provider until `resume` is posted. */
static pthread_t stall_a_registration(rmh_heap_t *heap, fake_provider_t *fake)
{
    atomic_store(&fake->stall_next, true);
    pthread_t grower = thread_start(alloc_16_mib, heap);
    event_wait(&fake->stalled);
    return grower;
}

static void finish_the_registration(rmh_heap_t *heap, fake_provider_t *fake, pthread_t grower)
{
    event_post(&fake->resume);
    void *block = thread_join(grower);
    assert_non_null(block);
    assert_ok(rmh_free(heap, block));
}

/* A call that waited for the stalled thread would never return. */
static void stalled_registration_holds_up_no_other_thread(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.initial_bytes = 8 * MIB));
    size_t initial_pools = fake.acquired;
    pthread_t grower = stall_a_registration(heap, &fake);

    for (size_t size = 1; size <= MIB; size *= 16) {
        assert_ok(try_alloc(heap, size, 0, 0));
        assert_ok(try_alloc(heap, size, 0, RMH_NO_WAIT));
    }
    assert_status(try_alloc(heap, 16 * MIB, 0, RMH_NO_WAIT), RMH_ERR_AGAIN);
    assert_int_equal(fake.attempts, initial_pools);

    assert_ok(try_alloc(heap, 16 * MIB, 0, 0));
    assert_int_equal(fake.acquired, initial_pools + 1);

    finish_the_registration(heap, &fake, grower);
    heap_close(heap, &fake);
}

static void budget_held_by_a_stalled_registration_means_again_not_full(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_bytes = 16 * MIB));
    pthread_t grower = stall_a_registration(heap, &fake);
    assert_status(try_alloc(heap, MIB, 0, RMH_NO_WAIT), RMH_ERR_AGAIN);
    finish_the_registration(heap, &fake, grower);
    assert_ok(try_alloc(heap, MIB, 0, RMH_NO_WAIT));
    heap_close(heap, &fake);
}

static void no_wait_never_registers(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    assert_status(try_alloc(heap, 64, 0, RMH_NO_WAIT), RMH_ERR_AGAIN);
    assert_status(try_alloc(heap, 8 * MIB, 0, RMH_NO_WAIT), RMH_ERR_AGAIN);
    assert_int_equal(fake.attempts, 0);
    heap_close(heap, &fake);
}

static void failed_registration_loses_nothing_and_later_ones_succeed(void **state)
{
    (void)state;
    const size_t cap = 32 * MIB;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_bytes = cap));
    fake.limit_bytes = 0;
    assert_status(try_alloc(heap, 4 * KIB, 0, 0), RMH_ERR_REGISTER);
    size_t metadata = stats_of(heap).metadata_bytes;

    for (size_t i = 0; i < 100; i++) {
        size_t attempts = fake.attempts;
        assert_status(try_alloc(heap, i % 2 == 0 ? 4 * KIB : 3 * MIB, 0, 0), RMH_ERR_REGISTER);
        assert_error_mentions("regist");
        assert_int_equal(fake.attempts - attempts, 1);
    }
    rmh_stats_t stats = stats_of(heap);
    assert_int_equal(stats.registered_bytes, 0);
    assert_int_equal(stats.registrations, 0);
    assert_in_range(stats.metadata_bytes, metadata, metadata + 4 * page_size());

    fake.limit_bytes = SIZE_MAX;
    assert_int_equal(count_that_fit(heap, MIB), cap / MIB);
    heap_close(heap, &fake);
}

static void refused_pool_shrinks_until_the_limit_is_used_up(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    fake.limit_bytes = 21 * MIB;
    blocks_t blocks = {0};
    assert_status(blocks_fill(&blocks, heap, MIB), RMH_ERR_REGISTER);
    assert_int_equal(blocks.count, 21);
    blocks_free_all(&blocks, heap);
    heap_close(heap, &fake);
}

static void growing_to_64_gib_takes_few_registrations_and_churn_takes_none(void **state)
{
    (void)state;
    const size_t size = 2 * MIB;
    random_t random = random_from_environment();
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.initial_bytes = 2 * MIB));
    assert_int_equal(fake.bytes, 2 * MIB);
    blocks_t blocks = {0};
    blocks_add(&blocks, heap, size, 64 * GIB / size);
    assert_in_range(fake.attempts, 1, 96);

    size_t attempts = fake.attempts;
    for (size_t round = 0; round < 50; round++) {
        for (size_t i = 0; i < 40; i++) {
            blocks_free_at(&blocks, heap, random_below(&random, blocks.count));
        }
        blocks_add(&blocks, heap, size, 40);
    }
    assert_int_equal(fake.attempts, attempts);
    assert_true(blocks_sort_and_check_disjoint(&blocks));
    blocks_free_all(&blocks, heap);
    heap_close(heap, &fake);
}

static void small_request_to_a_huge_heap_registers_at_most_4_gib(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    blocks_t blocks = {0};
    blocks_add(&blocks, heap, 16 * GIB, 8);
    size_t before = fake.bytes;
    blocks_add(&blocks, heap, 2 * MIB, 1);
    assert_in_range(fake.bytes - before, 2 * MIB, 4 * GIB);
    blocks_free_all(&blocks, heap);
    heap_close(heap, &fake);
}

static void heap_learns_a_limit_on_one_registration_and_that_it_has_gone(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    fake.call_limit_bytes = 64 * MIB;
    blocks_t blocks = {0};
    blocks_add(&blocks, heap, 4 * MIB, 8 * GIB / (4 * MIB));
    assert_in_range(fake.attempts - fake.acquired, 1, fake.acquired / 4);

    fake.call_limit_bytes = SIZE_MAX;
    size_t before = fake.acquired;
    blocks_add(&blocks, heap, 4 * MIB, 4 * GIB / (4 * MIB));
    assert_in_range(fake.acquired - before, 1, 16 + 6);
    blocks_free_all(&blocks, heap);
    heap_close(heap, &fake);
}

static void heap_is_created_from_pools_as_short_as_the_provider_needs(void **state)
{
    (void)state;
    fake_provider_t fake;
    fake_provider_init(&fake);
    fake.call_limit_bytes = GIB;
    rmh_heap_t *heap = heap_open_on(&fake, CONFIG(.max_bytes = 8 * GIB, .flags = RMH_FIXED));
    assert_int_equal(fake.acquired, 8);
    assert_int_equal(count_that_fit(heap, GIB), 8);
    assert_status(try_alloc(heap, GIB + 1, 0, 0), RMH_ERR_TOO_BIG);
    heap_close(heap, &fake);

    rmh_config_t config = CONFIG(.provider = &fake.provider, .flags = RMH_IGNORE_ENV,
                                 .initial_bytes = 8 * GIB, .max_pools = 7);
    assert_status(rmh_heap_create(&config, &heap), RMH_ERR_REGISTER);
    config.max_pools = 0;
    fake.limit_bytes = 7 * GIB;
    assert_status(rmh_heap_create(&config, &heap), RMH_ERR_REGISTER);
    assert_error_mentions("8 GiB");
    assert_int_equal(fake.bytes, 0);
}

/* A put evicts the oldest blocks, three at most. Returns how many puts are refused even so. */
static size_t giant_puts_refused(uint64_t flags, random_t random, size_t puts)
{
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_bytes = 16 * GIB, .flags = flags));
    void *queue[32];
    size_t oldest = 0;
    size_t end = 0;
    for (size_t put = 0; put < puts; put++) {
        size_t size = 640 * MIB + random_below(&random, 1280 * MIB);
        void *block = rmh_alloc(heap, size);
        for (size_t evicted = 0; !block && evicted < 3 && oldest < end; evicted++) {
            assert_ok(rmh_free(heap, queue[oldest++ % COUNT_OF(queue)]));
            block = rmh_alloc(heap, size);
        }
        if (block) {
            queue[end++ % COUNT_OF(queue)] = block;
        }
    }
    while (oldest < end) {
        assert_ok(rmh_free(heap, queue[oldest++ % COUNT_OF(queue)]));
    }
    heap_close(heap, &fake);
    return puts - end;
}

static void grown_heap_holds_giant_blocks_nearly_as_well_as_a_fixed_one(void **state)
{
    (void)state;
    const size_t heaps = 16;
    const size_t puts = 500;
    random_t random = random_from_environment();
    size_t grown = 0;
    size_t fixed = 0;
    for (size_t i = 0; i < heaps; i++) {
        (void)random_below(&random, 2);
        grown += giant_puts_refused(0, random, puts);
        fixed += giant_puts_refused(RMH_FIXED, random, puts);
    }
    assert_in_range(grown, 0, fixed + heaps * puts * 6 / 100);
}

static size_t next_step(blocks_t *blocks, rmh_heap_t *heap, const fake_provider_t *fake)
{
    size_t before = fake->bytes;
    while (fake->bytes == before) {
        blocks_add(blocks, heap, 256 * KIB, 1);
    }
    return fake->bytes - before;
}

static void heap_near_its_peak_takes_short_steps_but_only_so_many(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.initial_bytes = 2 * GIB, .flags = RMH_NO_CACHE));
    blocks_t blocks = {0};
    assert_in_range(next_step(&blocks, heap, &fake), GIB / 8, GIB / 6);
    size_t short_steps = 0;
    for (size_t round = 0; round < 36; round++) {
        blocks_free_at(&blocks, heap, 0);
        size_t before = fake.bytes;
        short_steps += next_step(&blocks, heap, &fake) < before / 40;
    }
    assert_int_equal(short_steps, 32);
    blocks_free_all(&blocks, heap);
    heap_close(heap, &fake);
}

static void reserved_blocks_need_no_further_registration(void **state)
{
    (void)state;
    static const size_t sizes[] = {0, 200, 5000, 100 * KIB, 300 * KIB, 3 * MIB + 1};
    const size_t count = 500;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        fake_provider_t fake;
        rmh_heap_t *heap = heap_open(&fake, CONFIG());
        blocks_t blocks = {0};
        blocks_add(&blocks, heap, sizes[i], 7);
        assert_ok(rmh_reserve(heap, sizes[i], count));
        assert_int_equal(stats_of(heap).live_blocks, 7);

        size_t attempts = fake.attempts;
        assert_ok(rmh_reserve(heap, sizes[i], count));
        for (size_t taken = 0; taken < count; taken++) {
            assert_ok(blocks_alloc(&blocks, heap, sizes[i], 0, RMH_NO_WAIT));
        }
        assert_int_equal(fake.attempts, attempts);
        blocks_free_all(&blocks, heap);
        heap_close(heap, &fake);
    }
}

static void reserve_says_why_it_cannot(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_bytes = 8 * MIB));
    assert_ok(rmh_reserve(heap, MIB, 0));
    assert_status(rmh_reserve(heap, 9 * MIB, 1), RMH_ERR_TOO_BIG);
    assert_status(rmh_reserve(heap, MIB, 9), RMH_ERR_TOO_BIG);
    assert_status(rmh_reserve(heap, MIB, SIZE_MAX / MIB + 2), RMH_ERR_TOO_BIG);
    assert_int_equal(fake.attempts, 0);

    fake.limit_bytes = 0;
    assert_status(rmh_reserve(heap, MIB, 1), RMH_ERR_REGISTER);
    fake.limit_bytes = SIZE_MAX;

    void *held = rmh_alloc(heap, MIB);
    assert_status(rmh_reserve(heap, MIB, 8), RMH_ERR_FULL);
    assert_ok(rmh_reserve(heap, MIB, 7));
    assert_ok(rmh_free(heap, held));
    heap_close(heap, &fake);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_that_run_out_together_do_not_stampede),
        cmocka_unit_test(stalled_registration_holds_up_no_other_thread),
        cmocka_unit_test(budget_held_by_a_stalled_registration_means_again_not_full),
        cmocka_unit_test(no_wait_never_registers),
        cmocka_unit_test(failed_registration_loses_nothing_and_later_ones_succeed),
        cmocka_unit_test(refused_pool_shrinks_until_the_limit_is_used_up),
        cmocka_unit_test(growing_to_64_gib_takes_few_registrations_and_churn_takes_none),
        cmocka_unit_test(small_request_to_a_huge_heap_registers_at_most_4_gib),
        cmocka_unit_test(heap_learns_a_limit_on_one_registration_and_that_it_has_gone),
        cmocka_unit_test(heap_is_created_from_pools_as_short_as_the_provider_needs),
        cmocka_unit_test(grown_heap_holds_giant_blocks_nearly_as_well_as_a_fixed_one),
        cmocka_unit_test(heap_near_its_peak_takes_short_steps_but_only_so_many),
        cmocka_unit_test(reserved_blocks_need_no_further_registration),
        cmocka_unit_test(reserve_says_why_it_cannot),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
