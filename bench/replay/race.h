/* A race: contenders take turns at one tape, so a change in the machine's load falls on all. */
#ifndef BENCH_REPLAY_RACE_H
#define BENCH_REPLAY_RACE_H

#include "harness/summary.h"
#include "play.h"

enum {
    MAX_LAPS = 100
};

typedef struct lane {
    const contender_t *contender;
    outcome_t outcome;
    sample_t sample; /* the latest */
    double times[MAX_LAPS];
    double seconds[MAX_LAPS]; /* that were timed */
    size_t count;
    bool cut_short; /* some repetition played only the start of the churn */
    summary_t time;
    size_t registered_bytes, metadata_bytes; /* the most in any repetition */
    size_t requested_bytes, rounded_bytes;   /* likewise */
    size_t smallest_cap;                     /* 0 if none was found */
} lane_t;

typedef struct race {
    const char *path;
    input_t input;
    const tape_t *tape;
    size_t repetitions;
    double time_limit;
    bool find_cap;
    lane_t lanes[REGISTRY_ENTRIES];
    size_t count;
    const lane_t *best; /* the lowest median; NULL if no allocator finished */
} race_t;

void race_run(race_t *race);

/* Whether the noise leaves it open that `lane` is as fast as the best, which it is not itself. */
bool race_is_tie(const race_t *race, const lane_t *lane);

#endif
