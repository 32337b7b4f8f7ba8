#include "spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_WORDS = 16
};

typedef struct command {
    size_t count;
    char words[MAX_WORDS][96];
    char *argv[MAX_WORDS + 1];
} command_t;

const char *own_path(void)
{
    static char path[PATH_MAX];
    if (path[0] == '\0' && readlink("/proc/self/exe", path, sizeof path - 1) < 0) {
        fail("cannot read /proc/self/exe: %s", strerror(errno));
    }
    return path;
}

__attribute__((format(printf, 2, 3))) static void add(command_t *command, const char *format, ...)
{
    char *word = command->words[command->count];
    command->argv[command->count++] = word;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(word, sizeof command->words[0], format, arguments);
    va_end(arguments);
}

static void describe(command_t *command, const plan_t *plan)
{
    add(command, "rmh-bench");
    add(command, "run");
    add(command, "--workload=%s", plan->workload->name);
    add(command, "--contender=%s", plan->contender->name);
    add(command, "--threads=%u", plan->threads);
    add(command, "--seed=%" PRIu64, plan->seed);
    if (plan->operations != 0) {
        add(command, "--operations=%" PRIu64, plan->operations);
    } else {
        add(command, "--time=%.9g", plan->seconds);
    }
    if (plan->time_limit != 0) {
        add(command, "--time-limit=%.9g", plan->time_limit);
    }
    if (plan->cold) {
        add(command, "--cold");
    }
    if (plan->memory.max_bytes != 0) {
        add(command, "--max-bytes=%zu", plan->memory.max_bytes);
    }
    if (plan->memory.delay_us != 0) {
        add(command, "--delay-us=%" PRIu64, plan->memory.delay_us);
    }
    if (plan->memory.prefault) {
        add(command, "--prefault");
    }
}

/* Returns the child's standard output. */
static FILE *start(const command_t *command, pid_t *child)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        fail("cannot open a pipe: %s", strerror(errno));
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    int error = posix_spawn(child, own_path(), &actions, NULL, command->argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    FILE *output = fdopen(ends[0], "r");
    if (error != 0 || output == NULL) {
        fail("cannot start %s: %s", own_path(), strerror(error != 0 ? error : errno));
    }
    return output;
}

static void explain(const command_t *command, int status)
{
    fprintf(stderr,
            "rmh-bench: %s in:", WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "failure");
    for (size_t i = 0; i < command->count; i++) {
        fprintf(stderr, " %s", command->argv[i]);
    }
    fputc('\n', stderr);
}

/* A child writes nothing until it has measured. */
static bool answers_in_time(const plan_t *plan, FILE *output)
{
    struct pollfd answer = {.fd = fileno(output), .events = POLLIN};
    int milliseconds = plan->time_limit != 0 ? (int)((plan->time_limit + plan->grace) * 1e3) : -1;
    return poll(&answer, 1, milliseconds) != 0;
}

bool spawn_measure(const plan_t *plan, sample_t *sample)
{
    command_t command = {0};
    describe(&command, plan);
    pid_t child;
    FILE *output = start(&command, &child);
    *sample = (sample_t){0};
    bool answered = answers_in_time(plan, output);
    if (answered) {
        sample_read(sample, output);
    } else {
        kill(child, SIGKILL);
        add_conditions(sample, plan, true);
    }
    fclose(output);

    int status;
    if (waitpid(child, &status, 0) < 0) {
        fail("cannot wait for a measurement: %s", strerror(errno));
    }
    int expected = sample->skipped[0] != '\0' ? EXIT_SKIPPED : 0;
    if (!answered || (WIFEXITED(status) && WEXITSTATUS(status) == expected)) {
        return true;
    }
    explain(&command, status);
    return false;
}
