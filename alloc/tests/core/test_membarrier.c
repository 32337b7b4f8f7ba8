/* Heaps without membarrier, in children whose seccomp filter refuses the call or kills them. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/membarrier.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/blocks.h"
#include "support/fixture.h"

enum {
    NO_SECCOMP = 77,
    THREADS = 3,
    ROUNDS = 300
};

static bool install(struct sock_fprog program)
{
    return prctl(PR_SET_DUMPABLE, 0) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

static bool kill_at_interrupting_membarrier(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K,
                 MEMBARRIER_CMD_PRIVATE_EXPEDITED | MEMBARRIER_CMD_GLOBAL, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    return install((struct sock_fprog){COUNT_OF(filter), filter});
}

static bool refuse_membarrier(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    return install((struct sock_fprog){COUNT_OF(filter), filter});
}

static void *grow_and_trim(void *heap)
{
    for (int round = 0; round < ROUNDS; round++) {
        require(try_alloc(heap, KIB, 0, 0) == RMH_OK);
        require(try_alloc(heap, 5 * MIB, 0, 0) == RMH_OK);
        rmh_trim(heap, 0);
    }
    return NULL;
}

static void take_from_a_sleeper(uint64_t flags)
{
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.flags = flags, .max_bytes = 8 * MIB));
    sleeper_t sleeper;
    sleeper_start(&sleeper, heap, KIB);
    require(rmh_free(heap, sleeper.block) == RMH_OK);
    require(count_that_fit(heap, 4 * KIB) == 8 * MIB / (4 * KIB));
    sleeper_finish(&sleeper);
    require(rmh_heap_destroy(heap, 0) == RMH_OK);
}

static void work(uint64_t flags)
{
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.flags = flags));
    require(try_alloc(heap, KIB, 0, 0) == RMH_OK && rmh_trim(heap, 0) != 0);
    grow_and_trim(heap);
    /* The rest of the metadata is in whole pages, so this shows that no retired pool still waits.
     */
    require(stats_of(heap).metadata_bytes % (4 * KIB) == 0);

    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        threads[i] = thread_start(grow_and_trim, heap);
    }
    for (size_t i = 0; i < THREADS; i++) {
        thread_join(threads[i]);
    }
    require(rmh_check(heap) == RMH_OK && rmh_heap_destroy(heap, 0) == RMH_OK);
    take_from_a_sleeper(flags);
}

/* As in a container: liburcu, too, finds the filter there when it is loaded. */
static void work_in_a_new_program(uint64_t flags)
{
    require(flags == 0);
    execl("/proc/self/exe", "test_membarrier", "work", (char *)NULL);
    _exit(EXIT_FAILURE);
}

static int wait_status(bool (*filter)(void), void (*body)(uint64_t), uint64_t flags)
{
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        if (!filter()) {
            _exit(NO_SECCOMP);
        }
        body(flags);
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    if (WIFEXITED(status) && WEXITSTATUS(status) == NO_SECCOMP) {
        skip();
    }
    return status;
}

static void heap_with_the_flag_never_interrupts(void **state)
{
    (void)state;
    assert_int_equal(wait_status(kill_at_interrupting_membarrier, work, RMH_NO_MEMBARRIER), 0);
}

static void heap_without_the_flag_does(void **state)
{
    (void)state;
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) != 0) {
        skip();
    }
    int status = wait_status(kill_at_interrupting_membarrier, work, 0);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS);
}

static void heap_with_the_flag_works_where_it_is_refused(void **state)
{
    (void)state;
    assert_int_equal(wait_status(refuse_membarrier, work, RMH_NO_MEMBARRIER), 0);
}

static void any_heap_works_where_it_was_refused_from_the_start(void **state)
{
    (void)state;
    assert_int_equal(wait_status(refuse_membarrier, work_in_a_new_program, 0), 0);
}

/* liburcu was loaded before the filter, and would abort in a grace period. */
static void any_heap_works_where_it_was_refused_before_creation(void **state)
{
    (void)state;
    assert_int_equal(wait_status(refuse_membarrier, work, 0), 0);
}

int main(int count, char **arguments)
{
    (void)arguments;
    if (count > 1) {
        require(syscall(SYS_membarrier, MEMBARRIER_CMD_QUERY, 0, 0) == -1 && errno == EPERM);
        work(0);
        return 0;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(heap_with_the_flag_never_interrupts),
        cmocka_unit_test(heap_without_the_flag_does),
        cmocka_unit_test(heap_with_the_flag_works_where_it_is_refused),
        cmocka_unit_test(any_heap_works_where_it_was_refused_from_the_start),
        cmocka_unit_test(any_heap_works_where_it_was_refused_before_creation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
