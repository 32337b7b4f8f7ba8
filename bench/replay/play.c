#include "play.h"
#include "harness/deadline.h"
#include "harness/fail.h"
#include "harness/options.h"
#include "harness/output.h"
#include "harness/preload.h"
#include "harness/process.h"
#include "harness/skip.h"

#include <limits.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LEAST_ALIGNMENT = 16, /* of any contender's blocks */
    USAGE_POLLS = 32,
    STRETCH_STEPS = 200000, /* of a churn, between two looks at the clock */
    TRACE_STEPS = 2000,     /* at least, likewise */
    PATIENCE = 8            /* a churn is cut short after this many times the tape's seconds */
};

typedef struct player {
    const tape_t *tape;
    const contender_t *contender;
    void *local;
    void **blocks;
    double time_limit;
    contender_usage_t peak;
    size_t reached; /* the step at which it stopped */
    size_t timed_steps;
    double timed_seconds;
} player_t;

/* What a contender with no call for alignment must allocate, to have an aligned block inside. */
static size_t padded(size_t size, size_t alignment)
{
    return alignment > LEAST_ALIGNMENT ? size + alignment - LEAST_ALIGNMENT : size;
}

static void play_aligned(const player_t *player, size_t from, size_t to)
{
    const contender_t *contender = player->contender;
    for (size_t i = from; i < to; i++) {
        call_t step = player->tape->steps[i];
        void **block = &player->blocks[step.block];
        size_t alignment = tape_alignment(player->tape, step);
        bool aligns = alignment > 1 && contender->alloc_aligned != NULL;
        size_t size = aligns ? step.size : padded(step.size, alignment);
        if (step.frees) {
            (aligns ? contender->free_aligned : contender->free)(player->local, *block, size);
            continue;
        }
        *block = aligns ? contender->alloc_aligned(player->local, size, alignment)
                        : contender->alloc(player->local, size);
        if (*block == NULL) {
            skip_sample("it could not serve every request");
        }
    }
}

static void play(const player_t *player, size_t from, size_t to)
{
    if (player->tape->most_alignment > 1) {
        play_aligned(player, from, to);
        return;
    }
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
            skip_sample("it could not serve every request");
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
    size_t peak = player->tape->peak.step + 1;
    for (size_t at = 0; at < to;) {
        size_t next = at + to / USAGE_POLLS + 1;
        next = at < peak && peak < next ? peak : next;
        next = next < to ? next : to;
        play(player, at, next);
        note_usage(player);
        at = next;
    }
}

static void play_timed(player_t *player, size_t from, size_t to, size_t passes)
{
    double start = seconds_now();
    for (size_t pass = 0; pass < passes; pass++) {
        play(player, from, to);
    }
    player->timed_seconds += seconds_now() - start;
    player->timed_steps += passes * (to - from);
}

static void time_trace(player_t *player)
{
    const tape_t *tape = player->tape;
    play_watching(player, tape->count);
    do {
        play_timed(player, 0, tape->count, TRACE_STEPS / tape->count + 1);
    } while (player->timed_seconds < tape->seconds);
}

/* All contenders play the whole churn, but for one so slow that it would hold up the race. */
static void time_churn(player_t *player)
{
    const tape_t *tape = player->tape;
    double enough = fmax(tape->seconds, fmin(PATIENCE * tape->seconds, player->time_limit / 4));
    size_t peak = tape->peak.step + 1;
    size_t at = tape->timed_from;
    play_watching(player, at);
    do {
        size_t next =
            tape->timed_to - at < 2 * (size_t)STRETCH_STEPS ? tape->timed_to : at + STRETCH_STEPS;
        if (at < peak && peak < next) {
            play_timed(player, at, peak, 1);
            at = peak;
        }
        if (at == peak) {
            note_usage(player);
        }
        play_timed(player, at, next, 1);
        at = next;
    } while (at < tape->timed_to && player->timed_seconds < enough);
    note_usage(player);
    player->reached = at;
}

/* Memory is that of the first pass, so that it does not depend on the machine's speed. */
static void time_histogram(player_t *player)
{
    const tape_t *tape = player->tape;
    time_churn(player);
    while (player->timed_seconds < tape->seconds) {
        play(player, tape->timed_to, tape->count);
        play(player, 0, tape->timed_from);
        play_timed(player, tape->timed_from, tape->timed_to, 1);
    }
}

static void report(const player_t *player, sample_t *sample)
{
    const tape_t *tape = player->tape;
    if (player->timed_steps != 0) {
        sample_add(sample, "ns_per_operation",
                   player->timed_seconds * 2e9 / (double)player->timed_steps);
        sample_add(sample, "seconds", player->timed_seconds);
    }
    peak_t peak = player->reached < tape->timed_to ? tape_peak(tape, player->reached) : tape->peak;
    sample_add(sample, "requested_bytes", (double)peak.requested_bytes);
    sample_add(sample, "rounded_bytes", (double)peak.rounded_bytes);
    sample_add(sample, "cut_short", player->reached < tape->timed_to);
    sample_add(sample, "registered_bytes", (double)player->peak.registered_bytes);
    sample_add(sample, "metadata_bytes", (double)player->peak.metadata_bytes);
}

static void leave(const player_t *player)
{
    if (player->contender->detach != NULL) {
        player->contender->detach(player->local);
    }
    if (player->contender->close != NULL) {
        player->contender->close();
    }
}

static void take_sample(player_t *player, size_t cap, sample_t *sample)
{
    const contender_t *contender = player->contender;
    source_settings_t memory = {
        .max_bytes = cap,
        .fixed_bytes = cap,
        .expected_bytes = player->tape->peak.rounded_bytes,
        .least_size = player->tape->least_size,
        .most_size = padded(player->tape->most_size, player->tape->most_alignment),
        .opaque = true,
    };
    if (contender->open != NULL) {
        contender->open(&memory);
    }
    player->local = contender->attach != NULL ? contender->attach(0) : NULL;
    player->reached = player->tape->count;
    if (cap != 0) {
        play_watching(player, player->tape->count);
    } else if (player->tape->is_trace) {
        time_trace(player);
    } else {
        time_histogram(player);
    }
    report(player, sample);
}

int play_main(int argc, char **argv)
{
    if (argc != 6) {
        refuse(PLAY_COMMAND " is for replay's own use");
    }
    player_t player = {.contender = registry_find(&contenders, argv[3])};
    const char *obstacle = preload_enter(player.contender, argv);
    if (obstacle != NULL) {
        skip_sample(obstacle);
    }
    player.tape = tape_open((int)option_number("the tape", argv[2], 0, INT_MAX));
    player.blocks = zeroed(player.tape->blocks * sizeof(void *));
    player.time_limit = option_seconds("the time limit", argv[5]);
    long micros = (long)(player.time_limit * 1e6) + 1;
    struct itimerval limit = {.it_value = {micros / 1000000, micros % 1000000}};
    signal(SIGALRM, SIG_DFL);
    setitimer(ITIMER_REAL, &limit, NULL);
    sample_t sample = {0};
    take_sample(&player, option_number("the cap", argv[4], 0, SIZE_MAX), &sample);
    output_claim();
    sample_write(&sample, stdout);
    if (player.reached < player.tape->count) {
        /* Freeing millions of blocks takes longer than the sample, and measures nothing. */
        fflush(stdout);
        _exit(EXIT_SUCCESS);
    }
    leave(&player);
    free((void *)player.blocks);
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
