/* RMH_NO_MEMBARRIER, in children that the kernel kills at their first interrupting membarrier. */
#include <linux/filter.h>
#include <linux/membarrier.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/fixture.h"

enum {
    NO_SECCOMP = 77,
    THREADS = 3,
    ROUNDS = 300
};

static bool forbid_membarrier(void)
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
    struct sock_fprog program = {COUNT_OF(filter), filter};
    return prctl(PR_SET_DUMPABLE, 0) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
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

static void work(uint64_t flags)
{
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.flags = flags));
    require(try_alloc(heap, KIB, 0, 0) == RMH_OK && rmh_trim(heap, 0) != 0);
    size_t metadata = stats_of(heap).metadata_bytes;
    grow_and_trim(heap);
    require(stats_of(heap).metadata_bytes == metadata);

    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        threads[i] = thread_start(grow_and_trim, heap);
    }
    for (size_t i = 0; i < THREADS; i++) {
        thread_join(threads[i]);
    }
    require(rmh_check(heap) == RMH_OK && rmh_heap_destroy(heap, 0) == RMH_OK);
}

static int wait_status_of_work(uint64_t flags)
{
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        if (!forbid_membarrier()) {
            _exit(NO_SECCOMP);
        }
        work(flags);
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
    assert_int_equal(wait_status_of_work(RMH_NO_MEMBARRIER), 0);
}

static void heap_without_the_flag_does(void **state)
{
    (void)state;
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) != 0) {
        skip();
    }
    int status = wait_status_of_work(0);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(heap_with_the_flag_never_interrupts),
        cmocka_unit_test(heap_without_the_flag_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
