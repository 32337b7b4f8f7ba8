/* Registering on several threads: who overlaps, and that nothing else changes. */

#include <dlfcn.h>
#include <linux/mempolicy.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/fixture.h"

enum {
    THREADS = 8,
    POOLS = 16,
    NICS = 4,
    PATIENCE_MS = 10000,
};

#define POOL (2 * MIB)

/* Counts the calls that are in a callback. The first ones wait until `awaited` have overlapped. */
typedef struct meeting {
    size_t awaited;
    atomic_size_t inside;
    atomic_size_t most;
    atomic_size_t strangers;       /* calls on a thread that is not the test's */
    atomic_size_t open_to_signals; /* of those */
    atomic_size_t without_a_node;
    rmh_status_t strangers_get;
} meeting_t;

typedef struct bench {
    fake_provider_t fake;
    rmh_provider_t provider;
    rmh_registration_t nics[NICS];
    meeting_t acquiring;
    meeting_t attaching;
    atomic_size_t attached;
    size_t added;
    size_t lengths[256]; /* by id */
} bench_t;

static bench_t bench;
static pthread_t caller;

/* This thread's memory policy, or -1 where it has none to set. */
static int node_policy(void)
{
    int mode;
    return syscall(SYS_get_mempolicy, &mode, NULL, 0L, NULL, 0L) == 0 ? mode : -1;
}

static rmh_status_t attend(meeting_t *meeting)
{
    size_t inside = ++meeting->inside;
    size_t most = meeting->most;
    while (most < inside && !atomic_compare_exchange_weak(&meeting->most, &most, inside)) {
    }
    for (int ms = 0; meeting->most < meeting->awaited && ms < PATIENCE_MS; ms++) {
        usleep(1000);
    }
    usleep(meeting->awaited ? 1000 : 0); /* so that a thread too many would be seen */
    meeting->inside--;
    if (pthread_equal(pthread_self(), caller)) {
        return RMH_OK;
    }
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    meeting->strangers++;
    meeting->without_a_node += node_policy() == MPOL_DEFAULT;
    meeting->open_to_signals += !sigismember(&blocked, SIGTERM);
    return meeting->strangers_get ? rmh_fail(meeting->strangers_get, "not from here", 0) : RMH_OK;
}

static rmh_status_t acquire(void *context, size_t length, rmh_region_t *region)
{
    rmh_status_t status = attend(&bench.acquiring);
    return status == RMH_OK ? bench.fake.provider.acquire(context, length, region) : status;
}

static rmh_status_t attach(const rmh_registration_t *self, const rmh_region_t *region,
                           rmh_keys_t *keys)
{
    (void)region;
    rmh_status_t status = attend(&bench.attaching);
    bench.attached += status == RMH_OK;
    keys->local_key = self->arguments[0];
    return status;
}

static void detach(const rmh_registration_t *self, const rmh_region_t *region,
                   const rmh_keys_t *keys)
{
    (void)self, (void)region, (void)keys;
    bench.attached--;
}

static void on_event(void *context, rmh_event_t event, const rmh_region_t *region)
{
    (void)context;
    if (event == RMH_EVENT_POOL_ADDED) {
        assert_true(pthread_equal(pthread_self(), caller));
        assert_int_equal(region->id, ++bench.added);
        assert_in_range(region->id, 1, COUNT_OF(bench.lengths) - 1);
        bench.lengths[region->id] = region->length;
        for (size_t i = 0; i < region->key_count; i++) {
            assert_int_equal(region->keys[i].local_key, i);
        }
    }
}

/* Starts the bench afresh, and returns `config` on it. */
static rmh_config_t on_bench(rmh_config_t config)
{
    bench = (bench_t){0};
    caller = pthread_self();
    fake_provider_init(&bench.fake);
    bench.provider = bench.fake.provider;
    bench.provider.acquire = acquire;
    for (size_t i = 0; i < NICS; i++) {
        bench.nics[i] = (rmh_registration_t){
            .attach = attach, .detach = detach, .arguments = {i}, .kind = RMH_KIND_USER};
    }
    config.provider = &bench.provider;
    config.registrations = bench.nics;
    config.on_event = on_event;
    config.max_pool_bytes = config.max_pool_bytes ? config.max_pool_bytes : POOL;
    return config;
}

static void close_bench(rmh_heap_t *heap)
{
    heap_close(heap, &bench.fake);
    assert_int_equal(bench.attached, 0);
}

static void pools_overlap_at_creation_and_in_reserve_alone(void **state)
{
    (void)state;
    rmh_config_t config = on_bench(CONFIG(.start_threads = THREADS, .initial_bytes = POOLS * POOL));
    bench.acquiring.awaited = THREADS;
    int policy = node_policy();
    rmh_heap_t *heap = heap_open_with(config);
    assert_int_equal(bench.acquiring.most, THREADS);
    assert_int_equal(bench.acquiring.open_to_signals, 0);
    assert_true(bench.acquiring.without_a_node == 0 || !dlopen("libnuma.so.1", RTLD_LAZY));
    assert_int_equal(node_policy(), policy);
    assert_int_equal(bench.added, POOLS);
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    assert_false(sigismember(&blocked, SIGTERM));

    bench.acquiring.most = 0;
    assert_ok(rmh_reserve(heap, POOL, 10 * POOLS));
    assert_int_equal(bench.acquiring.most, THREADS);
    assert_int_equal(bench.added, 10 * POOLS);

    bench.acquiring.strangers = 0;
    void *addresses[12 * POOLS];
    assert_ok(rmh_alloc_batch(heap, POOL, 0, 0, COUNT_OF(addresses), addresses));
    assert_ok(rmh_free_batch(heap, COUNT_OF(addresses), addresses));
    assert_int_equal(bench.acquiring.strangers, 0);
    close_bench(heap);
}

static void the_default_is_the_callers_thread_and_a_variable_changes_it(void **state)
{
    (void)state;
    const rmh_config_t asked = CONFIG(.initial_bytes = POOLS * POOL, .registration_count = NICS);
    rmh_heap_t *heap = heap_open_with(on_bench(asked));
    assert_int_equal(bench.acquiring.strangers + bench.attaching.strangers, 0);
    close_bench(heap);

    rmh_config_t config = on_bench(asked);
    setenv("RMH_START_THREADS", "8K", 1);
    assert_status(rmh_heap_create(&config, &heap), RMH_ERR_INVALID);
    assert_error_mentions("RMH_START_THREADS");
    setenv("RMH_START_THREADS", "1000", 1);
    bench.acquiring.awaited = POOLS;
    assert_ok(rmh_heap_create(&config, &heap));
    unsetenv("RMH_START_THREADS");
    assert_int_equal(bench.acquiring.most, POOLS);
    close_bench(heap);
}

static void nics_overlap_within_the_setting_and_local_registrations_do_not(void **state)
{
    (void)state;
    static const struct {
        size_t pools, threads, local, most;
    } cases[] = {{1, THREADS, NICS, NICS},
                 {2, THREADS, NICS, THREADS},
                 {POOLS, 3, NICS, 3},
                 {1, THREADS, 1, 2}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        rmh_config_t config =
            on_bench(CONFIG(.start_threads = cases[i].threads,
                            .initial_bytes = cases[i].pools * POOL, .registration_count = NICS));
        if (cases[i].local < NICS) {
            bench.nics[cases[i].local].kind = RMH_KIND_LOCAL;
        }
        bench.attaching.awaited = cases[i].local < NICS ? 1 : cases[i].most;
        rmh_heap_t *heap = heap_open_with(config);
        assert_in_range(bench.attaching.most, bench.attaching.awaited, cases[i].most);
        assert_int_equal(bench.attached, cases[i].pools * NICS);
        close_bench(heap);
    }
}

static void the_pools_do_not_depend_on_the_threads(void **state)
{
    (void)state;
    static const size_t sizes[] = {1000, 40 * KIB, 700 * KIB, POOL};
    const rmh_config_t configs[] = {CONFIG(),
                                    CONFIG(.initial_bytes = 21 * MIB, .headroom_bytes = 5 * MIB),
                                    CONFIG(.max_bytes = 47 * MIB), CONFIG(.max_pools = 25),
                                    CONFIG(.max_pool_bytes = 7 * MIB + 64 * KIB)};
    for (size_t i = 0; i < COUNT_OF(configs) * COUNT_OF(sizes) * 2; i++) {
        size_t size = sizes[i / 2 % COUNT_OF(sizes)];
        static bench_t alone;
        rmh_status_t status[2];
        for (size_t many = 0; many < 2; many++) {
            rmh_config_t config = on_bench(configs[i / 2 / COUNT_OF(sizes)]);
            config.start_threads = many ? THREADS : 1;
            bench.fake.limit_bytes = i % 2 ? 33 * MIB : SIZE_MAX;
            rmh_heap_t *heap = heap_open_with(config);
            status[many] = rmh_reserve(heap, size, 40 * MIB / size);
            close_bench(heap);
            alone = many ? alone : bench;
        }
        assert_status(status[1], status[0]);
        assert_memory_equal(bench.lengths, alone.lengths, sizeof bench.lengths);
    }
}

static void a_helpers_failure_is_the_callers_and_leaks_nothing(void **state)
{
    (void)state;
    for (int in_nic = 0; in_nic < 2; in_nic++) {
        meeting_t *failing = in_nic ? &bench.attaching : &bench.acquiring;
        size_t bytes = in_nic ? POOL : NICS * POOL;
        rmh_config_t config =
            on_bench(CONFIG(.start_threads = NICS, .initial_bytes = bytes, .max_bytes = bytes,
                            .registration_count = NICS, .flags = RMH_IGNORE_ENV));
        *failing = (meeting_t){.awaited = NICS, .strangers_get = RMH_ERR_IO};
        rmh_heap_t *heap;
        assert_status(rmh_heap_create(&config, &heap), RMH_ERR_IO);
        assert_error_mentions("not from here");
        assert_int_equal(bench.fake.bytes + bench.attached, 0);

        config.initial_bytes = bench.added = 0;
        failing->most = 0;
        assert_ok(rmh_heap_create(&config, &heap));
        assert_status(rmh_reserve(heap, POOL, bytes / POOL), RMH_ERR_IO);
        assert_error_mentions("not from here");
        failing->strangers_get = RMH_OK;
        assert_ok(rmh_reserve(heap, POOL, bytes / POOL)); /* The whole cap is free again. */
        close_bench(heap);
    }
}

static void *same_base;

static void give_the_same_range(rmh_region_t *region)
{
    region->base = same_base;
}

static void a_range_given_twice_in_one_round_is_refused(void **state)
{
    (void)state;
    rmh_config_t config = on_bench(CONFIG(.start_threads = 2, .initial_bytes = 2 * POOL,
                                          .registration_count = 1, .flags = RMH_IGNORE_ENV));
    same_base = mmap(NULL, POOL, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    bench.fake.spoil = give_the_same_range;
    rmh_heap_t *heap;
    assert_status(rmh_heap_create(&config, &heap), RMH_ERR_INVALID);
    assert_error_mentions("overlaps");
    assert_int_equal(bench.fake.bytes + bench.attached, 0);
    munmap(same_base, POOL);
}

static long faults_of(int who)
{
    struct rusage usage;
    assert_int_equal(getrusage(who, &usage), 0);
    return usage.ru_minflt;
}

/* A busy machine may let the caller finish before a helper runs, so it has several tries. */
static void one_pool_is_prefaulted_by_several_threads(void **state)
{
    (void)state;
    if (RMH_EMULATED) {
        skip(); /* an emulator ignores MADV_POPULATE_WRITE */
    }
    const size_t length = 130 * MIB;
    long by_helpers = 0;
    long by_caller = 1;
    for (int tries = 0; tries < 20 && by_helpers < by_caller / 2 + 1; tries++) {
        long caller_before = faults_of(RUSAGE_THREAD);
        long all_before = faults_of(RUSAGE_SELF);
        rmh_heap_t *heap =
            heap_open_with(CONFIG(.start_threads = THREADS, .initial_bytes = length,
                                  .placement = RMH_PLACE_PREFAULT, .flags = RMH_NO_UCX));
        by_caller = faults_of(RUSAGE_THREAD) - caller_before;
        by_helpers = faults_of(RUSAGE_SELF) - all_before - by_caller;
        rmh_block_t all = must_alloc_block(heap, length);
        assert_true(all.region->placement & RMH_PLACE_PREFAULT);
        static unsigned char resident[130 * MIB / (4 * KIB)];
        assert_int_equal(mincore(all.address, length, resident), 0);
        for (size_t page = 0; page < length / page_size(); page++) {
            assert_true(resident[page] & 1);
        }
        assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
        if (by_caller == 0) {
            skip(); /* This kernel counts no faults. */
        }
    }
    assert_true(by_helpers > by_caller / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pools_overlap_at_creation_and_in_reserve_alone),
        cmocka_unit_test(the_default_is_the_callers_thread_and_a_variable_changes_it),
        cmocka_unit_test(nics_overlap_within_the_setting_and_local_registrations_do_not),
        cmocka_unit_test(the_pools_do_not_depend_on_the_threads),
        cmocka_unit_test(a_helpers_failure_is_the_callers_and_leaks_nothing),
        cmocka_unit_test(a_range_given_twice_in_one_round_is_refused),
        cmocka_unit_test(one_pool_is_prefaulted_by_several_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
