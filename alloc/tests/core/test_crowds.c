/* Many threads and many caches: what they leave behind, and what they are told. */

#include "support/fixture.h"
#include "support/random.h"
#include "support/workers.h"

#include <stdatomic.h>
#include <unistd.h>

enum {
    THREADS = 8,
    SLOTS = 64,
    CACHES = 64 * 35 /* enough for three levels of rosters */
};

struct crowd {
    rmh_heap_t *heap;
    random_t random;
    unsigned steps;
    unsigned size_bits;
    size_t refused_bytes; /* if not 0, each step also asks in vain for this much */
    pthread_barrier_t start;
    atomic_size_t full, again;
};

struct member {
    struct crowd *crowd;
    random_t random;
    pthread_t thread;
};

static void *churn(void *argument)
{
    struct member *member = argument;
    struct crowd *crowd = member->crowd;
    void *blocks[SLOTS] = {0};
    pthread_barrier_wait(&crowd->start);
    for (unsigned step = 0; step < crowd->steps; step++) {
        void **slot = &blocks[random_below(&member->random, SLOTS)];
        require(rmh_free(crowd->heap, *slot) == RMH_OK);
        *slot = rmh_alloc(crowd->heap, random_size(&member->random, crowd->size_bits));
        require(*slot || crowd->refused_bytes != 0);
        if (crowd->refused_bytes != 0 && step % 16 == 0) {
            rmh_status_t status = try_alloc(crowd->heap, crowd->refused_bytes, 0, RMH_NO_WAIT);
            require(status == RMH_ERR_FULL || status == RMH_ERR_AGAIN);
            atomic_fetch_add(status == RMH_ERR_FULL ? &crowd->full : &crowd->again, 1);
        }
    }
    for (size_t i = 0; i < SLOTS; i++) {
        require(rmh_free(crowd->heap, blocks[i]) == RMH_OK);
    }
    return NULL;
}

static void run_crowd(struct crowd *crowd)
{
    struct member members[THREADS];
    pthread_barrier_init(&crowd->start, NULL, THREADS);
    for (size_t i = 0; i < THREADS; i++) {
        members[i] = (struct member){.crowd = crowd, .random = {random_next(&crowd->random)}};
        members[i].thread = thread_start(churn, &members[i]);
    }
    for (size_t i = 0; i < THREADS; i++) {
        thread_join(members[i].thread);
    }
    pthread_barrier_destroy(&crowd->start);
}

static void trim_returns_all_that_a_burst_on_many_threads_took(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    struct crowd crowd = {
        .heap = heap, .random = random_from_environment(), .steps = 10000, .size_bits = 22};
    for (int burst = 0; burst < 2; burst++) {
        run_crowd(&crowd);
        size_t registered = fake.bytes;
        assert_true(registered > 16 * MIB);
        assert_ok(rmh_check(heap));
        assert_int_equal(rmh_trim(heap, 0), registered);
        assert_int_equal(fake.bytes, 0);
    }
    heap_close(heap, &fake);
}

static void threads_that_come_and_go_reuse_shards_and_nodes(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap =
        heap_open(&fake, CONFIG(.max_bytes = 64 * MIB, .flags = RMH_FIXED | RMH_NO_CACHE));
    struct crowd crowd = {
        .heap = heap, .random = random_from_environment(), .steps = 500, .size_bits = 16};
    run_crowd(&crowd);
    size_t first = stats_of(heap).metadata_bytes;
    for (int wave = 0; wave < 50; wave++) {
        run_crowd(&crowd);
    }
    assert_in_range(counter_of(heap, "new_home"), 0, THREADS);
    /* Later waves may overlap more, and reach further into the pool. A page each would be 400. */
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    assert_in_range(stats_of(heap).metadata_bytes, 0, first + 128 * page);
    assert_ok(rmh_check(heap));
    heap_close(heap, &fake);
}

static void busy_threads_do_not_make_a_full_heap_say_again(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_bytes = 256 * MIB, .flags = RMH_FIXED));
    void *ballast = must_alloc_block(heap, 248 * MIB).address;
    struct crowd crowd = {.heap = heap,
                          .random = random_from_environment(),
                          .steps = 20000,
                          .size_bits = 14,
                          .refused_bytes = 32 * MIB};
    run_crowd(&crowd);
    assert_in_range(crowd.again, 0, crowd.full / 10);
    assert_ok(rmh_free(heap, ballast));
    heap_close(heap, &fake);
}

static void use(rmh_cache_t *cache)
{
    rmh_block_t block;
    assert_ok(rmh_cache_alloc(cache, 64, 0, 0, &block));
    assert_ok(rmh_cache_free(cache, block.address));
}

static void trim_reaches_any_of_thousands_of_caches(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.cache_bytes = 64 * KIB));
    random_t random = random_from_environment();
    static rmh_cache_t *caches[CACHES];
    for (size_t i = 0; i < CACHES; i++) {
        assert_ok(rmh_cache_create(heap, &caches[i]));
    }
    for (size_t round = 0; round < 100; round++) {
        use(caches[CACHES - 1 - round]);
        for (size_t i = random_below(&random, 8); i != 0; i--) {
            use(caches[random_below(&random, CACHES)]);
        }
        assert_true(rmh_trim(heap, 0) > 0);
        assert_int_equal(fake.bytes, 0);
    }
    rmh_cache_destroy(caches[100]);
    rmh_cache_t *reused, *fresh;
    assert_ok(rmh_cache_create(heap, &reused));
    assert_ok(rmh_cache_create(heap, &fresh));
    assert_ptr_equal(reused, caches[100]);
    assert_ptr_not_equal(fresh, reused);
    heap_close(heap, &fake);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trim_returns_all_that_a_burst_on_many_threads_took),
        cmocka_unit_test(threads_that_come_and_go_reuse_shards_and_nodes),
        cmocka_unit_test(busy_threads_do_not_make_a_full_heap_say_again),
        cmocka_unit_test(trim_reaches_any_of_thousands_of_caches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
