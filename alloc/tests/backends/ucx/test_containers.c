/* Heaps in a container, where /dev/shm is small and System V memory is limited or unused. */
#include "support/container.h"
#include "support/endpoint.h"
#include "support/fixture.h"
#include "support/lone_rank.h"
#include "support/mappings.h"
#include "support/workers.h"

#include <rmaheap_symmetric.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEPT_FREE (32 * MIB)

/* Defines a test whose body runs in a container. */
#define CONTAINED(name, transports)                                                                \
    static void name##_body(void);                                                                 \
    static void name(void **state)                                                                 \
    {                                                                                              \
        (void)state;                                                                               \
        container_run(transports, name##_body);                                                    \
    }                                                                                              \
    static void name##_body(void)

static size_t free_in(const char *directory)
{
    struct statvfs system;
    require(statvfs(directory, &system) == 0);
    return system.f_bavail * system.f_frsize;
}

/* From here on the process dies if UCX starts to write a pool to a file. */
static void forbid_files(void)
{
    require(setrlimit(RLIMIT_FSIZE, &(struct rlimit){MIB, MIB}) == 0);
}

static bool is_shared(const void *address)
{
    return mapping_has_flag(address, "sh");
}

static rmh_heap_t *heap_with_pools_of(size_t bytes)
{
    return heap_open_with(CONFIG(.max_pool_bytes = bytes));
}

static void open_four_workers(ucp_context_h context)
{
    for (int i = 0; i < 4; i++) {
        worker_open(context);
    }
}

/* A length that the kernel gives no one, whatever kind of memory it is. */
static size_t twice_the_machine(void)
{
    struct sysinfo machine;
    require(sysinfo(&machine) == 0);
    size_t length = (2 * (machine.totalram + machine.totalswap) * machine.mem_unit / GIB + 1) * GIB;
    if (length > 1024 * GIB || mmap(NULL, length, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED) {
        container_skip("this machine would grant the largest block");
    }
    return length;
}

static rmh_symmetric_t *symmetric_open(size_t max_bytes)
{
    rmh_symmetric_config_t config = LONE_RANK(.max_bytes = max_bytes);
    rmh_symmetric_t *symmetric;
    assert_ok(rmh_symmetric_create(&config, &symmetric));
    return symmetric;
}

CONTAINED(impossible_request_is_refused_without_a_write, "self,sysv,posix")
{
    size_t length = twice_the_machine();
    rmh_heap_t *heap = heap_open_with(CONFIG());
    forbid_files();
    assert_status(try_alloc(heap, length, 0, 0), RMH_ERR_NO_MEMORY);
    assert_error_mentions("/dev/shm has 32 MiB to spare");
    assert_error_mentions("ask for less");
    assert_ok(try_alloc(heap, MIB, 0, 0));
}

CONTAINED(impossible_symmetric_growth_is_refused_without_a_write, "self,sysv,posix")
{
    size_t length = twice_the_machine();
    rmh_symmetric_t *symmetric = symmetric_open(length);
    forbid_files();
    assert_status(rmh_symmetric_grow(symmetric, length), RMH_ERR_NO_MEMORY);
    assert_error_mentions("/dev/shm");
    assert_ok(rmh_symmetric_grow(symmetric, MIB));
    assert_ok(rmh_symmetric_destroy(symmetric, 0));
}

CONTAINED(system_v_serves_pools_larger_than_dev_shm, "self,sysv,posix")
{
    forbid_files();
    void *block = must_alloc_block(heap_open_with(CONFIG()), 256 * MIB).address;
    assert_true(is_shared(block));
    assert_true(mapping_bytes(block, "Rss:") < 16 * MIB);
}

CONTAINED(dev_shm_serves_what_system_v_refuses_while_it_has_room, "self,sysv,posix")
{
    container_write("/proc/sys/kernel/shmmax", "8388608");
    rmh_heap_t *heap = heap_with_pools_of(32 * MIB);
    assert_true(is_shared(must_alloc_block(heap, 32 * MIB).address));
    assert_false(is_shared(must_alloc_block(heap, 32 * MIB).address));
    open_four_workers(rmh_heap_ucp_context(heap));
}

CONTAINED(lazy_pool_larger_than_dev_shm_stays_untouched, "self,posix")
{
    forbid_files();
    rmh_heap_t *heap = heap_open_with(CONFIG(.placement = RMH_PLACE_LAZY));
    must_alloc_block(heap, 256 * MIB);
    assert_true(stats_of(heap).placement_obtained & RMH_PLACE_LAZY);
}

CONTAINED(growing_heap_leaves_room_for_workers, "self,posix")
{
    rmh_heap_t *heap = heap_open_with(CONFIG());
    assert_true(is_shared(must_alloc_block(heap, MIB).address));
    for (int i = 0; i < 128; i++) {
        must_alloc_block(heap, MIB);
    }
    open_four_workers(rmh_heap_ucp_context(heap));
}

CONTAINED(rings_leave_room_for_workers, "self,posix")
{
    rmh_heap_t *heap = heap_open_with(CONFIG());
    for (int i = 0; i < 32; i++) {
        rmh_peer_t *peer;
        assert_ok(rmh_peer_add(heap, 256 * KIB, &peer));
    }
    open_four_workers(rmh_heap_ucp_context(heap));
}

CONTAINED(symmetric_heap_leaves_room_for_workers, "self,posix")
{
    rmh_symmetric_t *symmetric = symmetric_open(0);
    for (int i = 0; i < 10; i++) {
        assert_ok(rmh_symmetric_grow(symmetric, 8 * MIB));
    }
    for (int i = 0; i < 10; i++) {
        rmh_block_t block;
        assert_ok(rmh_symmetric_alloc(symmetric, 8 * MIB, 0, RMH_ZERO, &block));
    }
    assert_true(free_in("/dev/shm") >= KEPT_FREE);
    assert_ok(rmh_symmetric_destroy(symmetric, RMH_FORCE));
}

enum {
    GROWERS = 6
};

/* In memory that forked growers share too. */
struct race {
    pthread_barrier_t barrier;
    _Atomic int shared_pools;
};

static struct race *race_open(void)
{
    struct race *race =
        mmap(NULL, sizeof *race, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(race != MAP_FAILED);
    pthread_barrierattr_t attributes;
    pthread_barrierattr_init(&attributes);
    pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    require(pthread_barrier_init(&race->barrier, &attributes, GROWERS) == 0);
    return race;
}

static void *grow_with_the_others(void *opaque)
{
    struct race *race = opaque;
    rmh_config_t config = CONFIG(.max_pool_bytes = 12 * MIB, .flags = RMH_IGNORE_ENV);
    rmh_heap_t *heap;
    require(rmh_heap_create(&config, &heap) == RMH_OK);
    pthread_barrier_wait(&race->barrier);
    void *block = rmh_alloc(heap, 12 * MIB);
    require(block && free_in("/dev/shm") >= KEPT_FREE);
    pthread_barrier_wait(&race->barrier);
    return block;
}

static int shared_pools_after_threads_race(void)
{
    struct race *race = race_open();
    pthread_t threads[GROWERS];
    void *blocks[GROWERS];
    for (int i = 0; i < GROWERS; i++) {
        threads[i] = thread_start(grow_with_the_others, race);
    }
    for (int i = 0; i < GROWERS; i++) {
        blocks[i] = thread_join(threads[i]);
    }
    for (int i = 0; i < GROWERS; i++) {
        race->shared_pools += is_shared(blocks[i]);
    }
    return race->shared_pools;
}

CONTAINED(threads_that_grow_at_once_take_what_is_spare_and_no_more, "self,posix")
{
    assert_int_equal(shared_pools_after_threads_race(), 2);
}

CONTAINED(threads_do_not_count_on_the_same_system_v_memory, "self,sysv,posix")
{
    char pages[32];
    snprintf(pages, sizeof pages, "%zu", 16 * MIB / (size_t)sysconf(_SC_PAGESIZE));
    container_write("/proc/sys/kernel/shmall", pages);
    assert_int_equal(shared_pools_after_threads_race(), 3);
}

CONTAINED(processes_that_grow_at_once_take_what_is_spare_and_no_more, "self,posix")
{
    struct race *race = race_open();
    for (int i = 0; i < GROWERS; i++) {
        if (fork() == 0) {
            alarm(30); /* the others wait at the barrier if one fails */
            race->shared_pools += is_shared(grow_with_the_others(race));
            _exit(EXIT_SUCCESS);
        }
    }
    for (int i = 0; i < GROWERS; i++) {
        int status;
        assert_true(wait(&status) > 0 && status == 0);
    }
    assert_int_equal(race->shared_pools, 2);
}

CONTAINED(order_of_allocators_is_followed, "self,sysv,posix")
{
    setenv("UCX_ALLOC_PRIO", "md:posix,md:sysv,mmap", 1);
    forbid_files();
    must_alloc_block(heap_open_with(CONFIG()), 128 * MIB);
}

CONTAINED(another_directory_is_judged_by_its_own_room, "self,posix")
{
    require(mkdir("/dev/shm/other", 0700) == 0);
    container_mount("/dev/shm/other", 36 * MIB);
    setenv("UCX_POSIX_DIR", "/dev/shm/other", 1);
    must_alloc_block(heap_with_pools_of(8 * MIB), 8 * MIB);
    assert_true(free_in("/dev/shm/other") >= KEPT_FREE);
}

CONTAINED(pool_beyond_the_memory_limit_is_not_written, "self,posix")
{
    rmh_heap_t *heap = heap_open_with(CONFIG());
    container_mount("/proc", MIB);
    require(mkdir("/proc/self", 0700) == 0);
    container_write("/proc/self/cgroup", "0::/\n");
    container_write("/proc/self/mountinfo", "1 0 0:1 / /proc rw - cgroup2 cgroup2 rw\n");
    container_write("/proc/memory.max", "16777216\n");
    forbid_files();
    must_alloc_block(heap, 32 * MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(impossible_request_is_refused_without_a_write),
        cmocka_unit_test(impossible_symmetric_growth_is_refused_without_a_write),
        cmocka_unit_test(system_v_serves_pools_larger_than_dev_shm),
        cmocka_unit_test(dev_shm_serves_what_system_v_refuses_while_it_has_room),
        cmocka_unit_test(lazy_pool_larger_than_dev_shm_stays_untouched),
        cmocka_unit_test(growing_heap_leaves_room_for_workers),
        cmocka_unit_test(rings_leave_room_for_workers),
        cmocka_unit_test(symmetric_heap_leaves_room_for_workers),
        cmocka_unit_test(threads_that_grow_at_once_take_what_is_spare_and_no_more),
        cmocka_unit_test(threads_do_not_count_on_the_same_system_v_memory),
        cmocka_unit_test(processes_that_grow_at_once_take_what_is_spare_and_no_more),
        cmocka_unit_test(order_of_allocators_is_followed),
        cmocka_unit_test(another_directory_is_judged_by_its_own_room),
        cmocka_unit_test(pool_beyond_the_memory_limit_is_not_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
