/* The process forks under load, and the child execs or exits. */
#include "../shelf.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void configure(round_t *round, uint64_t *random)
{
    round->max_size = KIB << random_below(random, 7);
    round->config.max_pool_bytes = MIB;
}

__attribute__((noreturn)) static void be_child(bool execs)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (!execs) {
        _exit(EXIT_SUCCESS);
    }
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (nowhere >= 0 && dup2(nowhere, STDOUT_FILENO) >= 0) {
        execl("/proc/self/exe", "rmh-stress", "--list", (char *)NULL);
    }
    _exit(EXIT_FAILURE);
}

/* A signal restarts a fork, so the timer that preempts this thread is held back meanwhile. */
static pid_t start_child(bool execs)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pid_t child = fork();
    if (child == 0) {
        be_child(execs);
    }
    if (child < 0) {
        fault("cannot fork: %s", strerror(errno));
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return child;
}

static void join_child(pid_t child)
{
    int status = 0;
    if (waitpid(child, &status, 0) != child || status != 0) {
        fault("a forked child ended with wait status %#x", (unsigned)status);
    }
}

static void work(worker_t *worker)
{
    while (keep_going(worker)) {
        pid_t child = worker->index == 0 ? start_child(random_below(&worker->random, 8) == 0) : 0;
        shelf_churn(worker, shelf_of(worker), 64);
        if (random_below(&worker->random, 8) == 0) {
            shelf_empty(worker, shelf_of(worker));
            rmh_trim(worker->round->heap, 0);
        }
        if (child) {
            join_child(child);
        }
    }
}

static const scenario_t SCENARIO = {
    .name = "fork",
    .summary = "The process forks under load, and the child execs or exits",
    .configure = configure,
    .work = work,
    .setup = shelves_setup,
    .teardown = shelves_teardown,
};
REGISTER_SCENARIO(SCENARIO)
