#include "play.h"
#include "harness/deadline.h"
#include "harness/fail.h"
#include "harness/options.h"
#include "harness/output.h"
#include "harness/preload.h"
#include "harness/process.h"

#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    USAGE_POLLS = 32,
    MOST_TIMED_STEPS = 400000
};
static const double ENOUGH_SECONDS = 0.05;

typedef struct player {
    const tape_t *tape;
    const contender_t *contender;
    void *local;
    void **blocks;
    contender_usage_t peak;
} player_t;

static _Noreturn void skip(const char *reason)
{
    output_claim();
    printf("skipped %s\n", reason);
    fflush(stdout);
    _exit(EXIT_SKIPPED);
}

static void play(const player_t *player, size_t from, size_t to)
{
    const contender_t *contender = player->contender;
    for (size_t i = from; i < to; i++) {
        call_t step = player->tape->steps[i];
        void **block = &player->blocks[step.block];
        if (step.frees) {
            contender->free(player->local, *block, step.size);
            continue;
        }
        *block = contender->alloc(player->local, step.size);
        if (*block == NULL) {
            skip("it could not serve every request");
        }
    }
}

static void note_usage(player_t *player)
{
    if (player->contender->usage != NULL) {
        contender_usage_t usage = player->contender->usage();
        if (usage.registered_bytes >= player->peak.registered_bytes) {
            player->peak.registered_bytes = usage.registered_bytes;
        }
        if (usage.metadata_bytes >= player->peak.metadata_bytes) {
            player->peak.metadata_bytes = usage.metadata_bytes;
        }
    }
}

/* Plays up to `to`, looking at the memory in use now and then, and when most is live. */
static void play_watching(player_t *player, size_t to)
{
    size_t peak = player->tape->peak_step + 1;
    for (size_t at = 0; at < to;) {
        size_t next = at + to / USAGE_POLLS + 1;
        next = at < peak && peak < next ? peak : next;
        next = next < to ? next : to;
        play(player, at, next);
        note_usage(player);
        at = next;
    }
}

/* Returns the nanoseconds for an allocation and a free. */
static double time_tape(player_t *player)
{
    const tape_t *tape = player->tape;
    play_watching(player, tape->is_trace ? tape->count : tape->timed_from);
    size_t steps = 0;
    double start = seconds_now();
    double seconds;
    do {
        play(player, tape->timed_from, tape->timed_to);
        steps += tape->timed_to - tape->timed_from;
        seconds = seconds_now() - start;
    } while (tape->is_trace && steps < MOST_TIMED_STEPS && seconds < ENOUGH_SECONDS);
    if (!tape->is_trace) {
        note_usage(player);
        play(player, tape->timed_to, tape->count);
    }
    return seconds * 2e9 / (double)steps;
}

static void take_sample(player_t *player, size_t cap, sample_t *sample)
{
    const contender_t *contender = player->contender;
    source_settings_t memory = {
        .max_bytes = cap,
        .fixed_bytes = cap,
        .expected_bytes = player->tape->peak_bytes,
        .least_size = player->tape->least_size,
        .most_size = player->tape->most_size,
        .opaque = true,
    };
    if (contender->open != NULL) {
        contender->open(&memory);
    }
    player->local = contender->attach != NULL ? contender->attach(0) : NULL;
    if (cap != 0) {
        play_watching(player, player->tape->count);
    } else {
        sample_add(sample, "ns_per_operation", time_tape(player));
    }
    sample_add(sample, "registered_bytes", (double)player->peak.registered_bytes);
    sample_add(sample, "metadata_bytes", (double)player->peak.metadata_bytes);
    if (contender->detach != NULL) {
        contender->detach(player->local);
    }
    if (contender->close != NULL) {
        contender->close();
    }
}

int play_main(int argc, char **argv)
{
    if (argc != 6) {
        refuse(PLAY_COMMAND " is for replay's own use");
    }
    player_t player = {.contender = registry_find(&contenders, argv[3])};
    const char *obstacle = preload_enter(player.contender, argv);
    if (obstacle != NULL) {
        skip(obstacle);
    }
    player.tape = tape_open((int)option_number("the tape", argv[2], 0, INT_MAX));
    player.blocks = zeroed(player.tape->blocks * sizeof(void *));
    long micros = (long)(option_seconds("the time limit", argv[5]) * 1e6) + 1;
    struct itimerval limit = {.it_value = {micros / 1000000, micros % 1000000}};
    signal(SIGALRM, SIG_DFL);
    setitimer(ITIMER_REAL, &limit, NULL);
    sample_t sample = {0};
    take_sample(&player, option_number("the cap", argv[4], 0, SIZE_MAX), &sample);
    free((void *)player.blocks);
    output_claim();
    sample_write(&sample, stdout);
    return EXIT_SUCCESS;
}

outcome_t play_spawn(const tape_t *tape, const contender_t *contender, size_t cap, double seconds,
                     sample_t *sample)
{
    char words[4][64];
    snprintf(words[0], sizeof words[0], "%d", tape->file);
    snprintf(words[1], sizeof words[1], "%s", contender->name);
    snprintf(words[2], sizeof words[2], "%zu", cap);
    snprintf(words[3], sizeof words[3], "%.9g", seconds);
    char *argv[] = {"rmh-bench", PLAY_COMMAND, words[0], words[1], words[2], words[3], NULL};
    pid_t child;
    /* A contender may well complain of a cap that is too small. */
    FILE *output = process_start(argv, cap != 0, &child);
    *sample = (sample_t){0};
    sample_read(sample, output);
    int status = process_finish(child, output);
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM) {
        return TIMED_OUT;
    }
    if (status != 0 && sample->skipped[0] == '\0') {
        /* The report knows a failure by these first words. */
        snprintf(sample->skipped, sizeof sample->skipped, "its process failed: %s",
                 WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "see its message");
    }
    return status == 0 ? PLAYED : SKIPPED;
}
