/* rmh-stress. The scenarios run in a child process, so that a crash or a hang can be reported. */
#include "clock.h"
#include "report.h"
#include "runner.h"
#include "support/stdout.h"
#include "tally.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* For use once the child has ended. The first fault stands. */
#define FAIL_RUN(...)                                                                              \
    (void)(atomic_exchange(&tally->faulted, true) ||                                               \
           snprintf(tally->fault, sizeof tally->fault, __VA_ARGS__))

static void prepare_child(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGPIPE, SIG_IGN);
    stdout_give_up();
}

static void show_progress(const options_t *options, double seconds)
{
    const scenario_t *scenario = tally->scenario;
    fprintf(stderr, "\r%.0f of %g s, %" PRIu64 " operations; %s, threads: %u\033[K", seconds,
            options->duration, tally->all.operations, scenario ? scenario->name : "starting",
            tally->threads);
}

static void supervise(const options_t *options, pid_t child, double start)
{
    bool on_terminal = isatty(STDERR_FILENO);
    uint64_t rounds = 0;
    double round_start = start;
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        if (rounds != tally->all.rounds) {
            rounds = tally->all.rounds;
            round_start = seconds_now();
        } else if (seconds_now() - round_start > options->timeout) {
            kill(child, SIGKILL);
            waitpid(child, &status, 0);
            FAIL_RUN("hung: a round did not end within %g s", options->timeout);
            break;
        }
        if (on_terminal) {
            show_progress(options, seconds_now() - start);
        }
        sleep_seconds(0.05);
    }
    if (on_terminal) {
        fputs("\r\033[K", stderr);
    }
    if (WIFSIGNALED(status)) {
        FAIL_RUN("crashed: %s", strsignal(WTERMSIG(status)));
    } else if (status != 0) {
        FAIL_RUN("crashed: exit status %d", WEXITSTATUS(status));
    }
}

static void check_coverage(const options_t *options)
{
    tally->scenario = NULL; /* no one round is to blame */
    uint64_t wanted = options->min_operations ? options->min_operations : 1;
    if (tally->all.operations < wanted) {
        FAIL_RUN("too few operations: %" PRIu64 " of %" PRIu64, tally->all.operations, wanted);
    }
    for (size_t i = 0; options->require_paths && i < MAX_PATHS && tally->paths[i].name; i++) {
        if (tally->paths[i].count == 0) {
            FAIL_RUN("the slow path %s never ran", tally->paths[i].name);
        }
    }
}

int main(int argc, char **argv)
{
    if (!stdout_claim()) {
        perror("rmh-stress: cannot write to standard output");
        return EXIT_FAILURE;
    }
    options_t options = options_parse(argc, argv);
    if (options.peer) {
        prepare_child();
        return options.peer->peer(STDIN_FILENO);
    }
    tally_create();
    signal(SIGCHLD, SIG_DFL);
    double start = seconds_now();
    pid_t child = fork();
    if (child == 0) {
        prepare_child();
        run_all(&options);
        return EXIT_SUCCESS;
    }
    if (child < 0) {
        FAIL_RUN("cannot fork: %s", strerror(errno));
    } else {
        supervise(&options, child, start);
    }
    if (!tally->faulted) {
        check_coverage(&options);
    }
    report(&options, seconds_now() - start);
    return tally->faulted || ferror(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
