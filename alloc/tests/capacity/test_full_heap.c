/* A heap at its cap, or at its provider's limit, as a cache keeps it all day. */

#include "support/blocks.h"
#include "support/fixture.h"
#include "support/random.h"

#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void evict_until_stored(blocks_t *blocks, rmh_heap_t *heap, random_t *random,
                               size_t *refusals)
{
    size_t size = 4 * KIB * random_size(random, 8);
    while (blocks_alloc(blocks, heap, size, 0, 0) != RMH_OK) {
        blocks_free_at(blocks, heap, random_below(random, blocks->count));
        ++*refusals;
    }
}

static void sleepers_are_drained_once_and_then_left_alone(void **state)
{
    (void)state;
    random_t random = random_from_environment();
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_bytes = 256 * MIB));
    static sleeper_t sleepers[150];
    for (size_t i = 0; i < COUNT_OF(sleepers); i++) {
        sleeper_start(&sleepers[i], heap, KIB);
    }
    blocks_t blocks = {0};
    size_t refusals = 0;
    while (refusals < 10000) {
        evict_until_stored(&blocks, heap, &random, &refusals);
    }
    assert_int_equal(counter_of(heap, "cache_drained"), COUNT_OF(sleepers));
    assert_true(stats_of(heap).live_bytes > fake.bytes / 4 * 3);
    for (size_t i = 0; i < COUNT_OF(sleepers); i++) {
        assert_ok(rmh_free(heap, sleepers[i].block));
        sleeper_finish(&sleepers[i]);
    }
    blocks_free_all(&blocks, heap);
    heap_close(heap, &fake);
}

/* In a child that the kernel kills at any system call but read, write and exit. */
static long refuse_without_system_calls(void)
{
    static void *blocks[4096];
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_bytes = COUNT_OF(blocks) * 16 * KIB));
    rmh_cache_t *other;
    rmh_block_t block;
    require(rmh_cache_create(heap, &other) == RMH_OK);
    require(rmh_cache_alloc(other, 16 * KIB, 0, 0, &block) == RMH_OK);
    require(rmh_cache_free(other, block.address) == RMH_OK);
    size_t count = 0;
    while (count < COUNT_OF(blocks) && (blocks[count] = rmh_alloc(heap, 16 * KIB))) {
        count++;
    }
    require(rmh_alloc_block(heap, 8 * MIB, 0, 0, &block) == RMH_ERR_FULL);
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) != 0) {
        return 77;
    }
    for (size_t i = 0; i < count; i += 2) {
        bool freed =
            (i % 4 ? rmh_cache_free(other, blocks[i]) : rmh_free(heap, blocks[i])) == RMH_OK;
        if (!freed || rmh_alloc_block(heap, 8 * MIB, 0, 0, &block) != RMH_ERR_FULL ||
            rmh_alloc_block(heap, 8 * MIB, 0, 0, &block) != RMH_ERR_FULL) {
            return 1;
        }
    }
    return 0;
}

static void refusals_after_the_first_make_no_system_call(void **state)
{
    (void)state;
    if (RMH_SANITIZED) {
        skip(); /* Sanitizers make calls of their own. */
    }
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        syscall(SYS_exit, refuse_without_system_calls());
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    if (WIFEXITED(status) && WEXITSTATUS(status) == 77) {
        skip();
    }
    assert_int_equal(status, 0);
}

static void caches_open_again_once_there_is_room(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_bytes = 8 * MIB));
    assert_int_equal(count_that_fit(heap, MIB), 8);
    for (int i = 0; i < 10000; i++) {
        assert_ok(try_alloc(heap, 16 * KIB, 0, 0));
    }
    assert_in_range(counter_of(heap, "uncached_alloc"), 100, 600);
    heap_close(heap, &fake);
}

static void provider_is_asked_once_per_refusal_and_its_recovery_noticed(void **state)
{
    (void)state;
    random_t random = random_from_environment();
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    fake.limit_bytes = 500 * MIB;
    blocks_t blocks = {0};
    assert_status(blocks_fill(&blocks, heap, 4 * KIB), RMH_ERR_REGISTER);
    size_t attempts = fake.attempts;
    size_t refusals = 0;
    for (int i = 0; i < 10; i++) {
        evict_until_stored(&blocks, heap, &random, &refusals);
    }
    assert_int_equal(fake.attempts - attempts, refusals);

    fake.limit_bytes = SIZE_MAX;
    size_t acquired = fake.acquired;
    blocks_add(&blocks, heap, 8 * MIB, 5);
    assert_int_equal(fake.acquired - acquired, 2);
    blocks_free_all(&blocks, heap);
    heap_close(heap, &fake);
}

struct race {
    rmh_heap_t *heap;
    size_t size;
    atomic_int left;
};

static void *take_share(void *argument)
{
    struct race *race = argument;
    while (race->left-- > 0) {
        require(rmh_alloc(race->heap, race->size));
    }
    return NULL;
}

static void racing_threads_get_all_that_was_reserved(void **state)
{
    (void)state;
    for (int round = 0; round < 60; round++) {
        fake_provider_t fake;
        struct race race = {.size = 64 * KIB << round % 4 * 3, .left = 256};
        race.heap = heap_open(&fake, CONFIG(.max_bytes = 256 * race.size));
        assert_ok(rmh_reserve(race.heap, race.size, 256));
        pthread_t threads[3];
        for (size_t i = 0; i < COUNT_OF(threads); i++) {
            threads[i] = thread_start(take_share, &race);
        }
        for (size_t i = 0; i < COUNT_OF(threads); i++) {
            thread_join(threads[i]);
        }
        assert_int_equal(stats_of(race.heap).live_blocks, 256);
        assert_ok(rmh_heap_destroy(race.heap, RMH_FORCE));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refusals_after_the_first_make_no_system_call),
        cmocka_unit_test(sleepers_are_drained_once_and_then_left_alone),
        cmocka_unit_test(caches_open_again_once_there_is_room),
        cmocka_unit_test(provider_is_asked_once_per_refusal_and_its_recovery_noticed),
        cmocka_unit_test(racing_threads_get_all_that_was_reserved),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
