/* Playing a tape to one contender, always in a process of its own. Blocks are never touched. */
#ifndef BENCH_REPLAY_PLAY_H
#define BENCH_REPLAY_PLAY_H

#include "contenders/contender.h"
#include "harness/sample.h"
#include "tape.h"

#define PLAY_COMMAND "replay-sample"

typedef enum outcome {
    PLAYED,
    SKIPPED, /* the sample says why */
    TIMED_OUT
} outcome_t;

/* With a `cap`, the heap is fixed at that size, and nothing is timed. */
outcome_t play_spawn(const tape_t *tape, const contender_t *contender, size_t cap, double seconds,
                     sample_t *sample);

/* What play_spawn() starts: rmh-bench PLAY_COMMAND TAPE CONTENDER CAP SECONDS. */
int play_main(int argc, char **argv);

#endif
