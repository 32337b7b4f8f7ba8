/* Forking under load. The parent is unharmed, and no child hangs. */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/fixture.h"

/* A sanitizer's own allocator and exit handlers do not survive a fork among threads. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED true
#elif defined(__has_feature)
#define SANITIZED (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#else
#define SANITIZED false
#endif

enum {
    FORKS = 20,
    THREADS = 2,
    HANG_SECONDS = 60,
    MARK = 0x5a
};

static rmh_heap_t *heap;
static char *kept;
static event_t under_way;
static atomic_bool stopping;

static void *use_and_trim(void *unused)
{
    for (size_t size = 64; size <= 4 * MIB; size *= 4) {
        char *block = rmh_alloc(heap, size);
        require(block != NULL);
        block[size - 1] = 1;
        require(rmh_free(heap, block) == RMH_OK);
    }
    rmh_trim(heap, 0);
    return unused;
}

/* A fork during a thread's first call can leave a lock held that liburcu takes in exit(). */
static void *steady_load(void *unused)
{
    use_and_trim(NULL);
    event_post(&under_way);
    while (!atomic_load(&stopping)) {
        use_and_trim(NULL);
    }
    return unused;
}

static void *short_lived_threads(void *unused)
{
    event_post(&under_way);
    while (!atomic_load(&stopping)) {
        thread_join(thread_start(use_and_trim, NULL));
    }
    return unused;
}

/* Also writes to the pools that other threads were adding or trimming. */
static void destroy_inherited_heap(void)
{
    memset(kept, ~MARK, 64 * KIB);
    for (rmh_pool_stats_t pool = {.struct_size = sizeof pool};
         rmh_heap_pool_stats(heap, pool.id, &pool) == RMH_OK;) {
        memset(pool.base, ~MARK, 4 * KIB);
    }
    require(rmh_free(heap, kept) == RMH_OK);
    require(rmh_heap_destroy(heap, RMH_FORCE) == RMH_OK);
}

static void exec_true(void)
{
    execl("/bin/true", "true", (char *)NULL);
}

static void exit_through_handlers(void)
{
    if (SANITIZED) {
        destroy_inherited_heap();
        _exit(0);
    }
    require(atexit(destroy_inherited_heap) == 0);
    exit(0);
}

/* Takes the heap's lock and waits for a grace period. */
static void use_a_new_heap(void)
{
    if (!SANITIZED) {
        fake_provider_t fake;
        rmh_heap_t *own = heap_open(&fake, CONFIG(.cache_bytes = MIB));
        require(try_alloc(own, KIB, 0, 0) == RMH_OK && rmh_trim(own, 0) != 0);
        require(rmh_heap_destroy(own, 0) == RMH_OK);
    }
    _exit(0);
}

static int wait_status_of(void (*child_body)(void))
{
    require(fflush(NULL) == 0);
    pid_t child = fork();
    require(child >= 0);
    if (child == 0) {
        alarm(HANG_SECONDS);
        child_body();
        _exit(1);
    }
    int status;
    require(waitpid(child, &status, 0) == child);
    return status;
}

static void fork_under(void *(*load)(void *), void (*child_body)(void))
{
    kept = rmh_alloc(heap, 64 * KIB);
    require(kept != NULL);
    memset(kept, MARK, 64 * KIB);
    atomic_store(&stopping, false);
    event_init(&under_way);
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        threads[i] = thread_start(load, NULL);
        event_wait(&under_way);
    }
    int status = 0;
    for (int i = 0; i < FORKS && status == 0; i++) {
        status = wait_status_of(child_body);
    }
    atomic_store(&stopping, true);
    for (size_t i = 0; i < THREADS; i++) {
        thread_join(threads[i]);
    }
    assert_int_equal(status, 0);
    assert_int_equal(kept[0], MARK);
    assert_memory_equal(kept, kept + 1, 64 * KIB - 1);
    assert_ok(rmh_free(heap, kept));
    assert_ok(rmh_check(heap));
    assert_ok(rmh_heap_destroy(heap, 0));
}

static void child_execs(void **state)
{
    (void)state;
    heap = ucx_heap_open(NULL);
    fork_under(short_lived_threads, exec_true);
}

static void child_exits_through_a_handler_that_destroys_the_heap(void **state)
{
    (void)state;
    heap = ucx_heap_open(NULL);
    fork_under(steady_load, exit_through_handlers);
}

/* Not on UCX: its hooks on munmap and madvise take a lock that a fork can leave held. */
static void child_finds_no_lock_held(void **state)
{
    (void)state;
    fake_provider_t fake;
    fake_provider_init(&fake);
    fake.writable = true;
    heap = heap_open_on(&fake, CONFIG());
    fork_under(short_lived_threads, use_a_new_heap);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(child_execs),
        cmocka_unit_test(child_exits_through_a_handler_that_destroys_the_heap),
        cmocka_unit_test(child_finds_no_lock_held),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
