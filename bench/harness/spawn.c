#include "spawn.h"
#include "process.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/wait.h>

enum {
    MAX_WORDS = 16
};

typedef struct command {
    size_t count;
    char words[MAX_WORDS][96];
    char *argv[MAX_WORDS + 1];
} command_t;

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
    if (plan->memory.cache_bytes != 0 && plan->contender->sizes_cache) {
        add(command, "--cache-bytes=%zu", plan->memory.cache_bytes);
    }
    if (plan->memory.prefault) {
        add(command, "--prefault");
    }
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
    double seconds = plan_prefault_seconds(plan) + plan->time_limit + plan->grace;
    int milliseconds = plan->time_limit != 0 ? (int)(seconds * 1e3) : -1;
    return poll(&answer, 1, milliseconds) != 0;
}

bool spawn_measure(const plan_t *plan, sample_t *sample)
{
    command_t command = {0};
    describe(&command, plan);
    pid_t child;
    FILE *output = process_start(command.argv, false, &child);
    *sample = (sample_t){0};
    bool answered = answers_in_time(plan, output);
    if (answered) {
        sample_read(sample, output);
    } else {
        kill(child, SIGKILL);
        add_conditions(sample, plan, true);
    }
    int status = process_finish(child, output);
    int expected = sample->skipped[0] != '\0' ? EXIT_SKIPPED : 0;
    if (!answered || (WIFEXITED(status) && WEXITSTATUS(status) == expected)) {
        return true;
    }
    explain(&command, status);
    return false;
}
