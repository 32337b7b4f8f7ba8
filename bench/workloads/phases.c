/*
 * Phases: the mix of sizes keeps changing, and each mix leaves a few blocks behind.
 *
 * A phase allocates its blocks and then frees all but the survivors. Those pin their
 * surroundings through the other phases, until their own comes round again.
 */
#include "workload.h"

#include <stdlib.h>

enum {
    PHASES = 4,
    BLOCKS = 4096, /* of each phase */
    SURVIVOR_STRIDE = 32,
    LEAST_BYTES = 16,
    MOST_BYTES = 32 * KIB
};

static const struct {
    uint32_t least;
    uint32_t most;
} mixes[PHASES] = {{LEAST_BYTES, 256}, {2 * KIB, 8 * KIB}, {256, 2 * KIB}, {8 * KIB, MOST_BYTES}};

typedef struct phase {
    uint32_t sizes[BLOCKS];
    void *blocks[BLOCKS];
} phase_t;

typedef struct schedule {
    phase_t phases[PHASES];
    size_t next;
} schedule_t;

static bool survives(size_t index)
{
    return index % SURVIVOR_STRIDE == 0;
}

static void configure(source_settings_t *memory, unsigned threads)
{
    memory->expected_bytes += (size_t)threads * PHASES * (BLOCKS / SURVIVOR_STRIDE) * MOST_BYTES;
}

static size_t peak_bytes(const schedule_t *schedule)
{
    size_t lasting = 0;
    size_t most_passing = 0;
    for (size_t p = 0; p < PHASES; p++) {
        size_t passing = 0;
        for (size_t i = 0; i < BLOCKS; i++) {
            *(survives(i) ? &lasting : &passing) += schedule->phases[p].sizes[i];
        }
        most_passing = passing > most_passing ? passing : most_passing;
    }
    return lasting + most_passing;
}

static void *prepare(const worker_t *worker)
{
    schedule_t *schedule = zeroed(sizeof *schedule);
    uint64_t random = worker->seed;
    for (size_t p = 0; p < PHASES; p++) {
        phase_t *phase = &schedule->phases[p];
        for (size_t i = 0; i < BLOCKS; i++) {
            phase->sizes[i] = random_between(&random, mixes[p].least, mixes[p].most);
            if (survives(i)) {
                phase->blocks[i] = take_block(allocator_of(worker), phase->sizes[i]);
            }
        }
    }
    worker_count_requested(worker, peak_bytes(schedule));
    return schedule;
}

static void play(phase_t *phase, allocator_t allocator, size_t count, bool prefaulting)
{
    for (size_t i = 0; i < count; i++) {
        if (survives(i)) {
            give_block(allocator, phase->blocks[i], phase->sizes[i]);
        }
        phase->blocks[i] = take_block(allocator, phase->sizes[i]);
    }
    for (size_t i = 0; prefaulting && i < count; i++) {
        touch_every_page(phase->blocks[i], phase->sizes[i]);
    }
    for (size_t i = 0; i < count; i++) {
        if (!survives(i)) {
            give_block(allocator, phase->blocks[i], phase->sizes[i]);
        }
    }
}

static void run(const worker_t *worker, uint64_t operations)
{
    schedule_t *schedule = worker->state;
    while (operations > 0) {
        size_t count = operations < BLOCKS ? operations : BLOCKS;
        play(&schedule->phases[schedule->next++ % PHASES], allocator_of(worker), count,
             worker->prefaulting);
        operations -= count;
    }
}

static void finish(const worker_t *worker)
{
    schedule_t *schedule = worker->state;
    for (size_t p = 0; p < PHASES; p++) {
        const phase_t *phase = &schedule->phases[p];
        for (size_t i = 0; i < BLOCKS; i += SURVIVOR_STRIDE) {
            give_block(allocator_of(worker), phase->blocks[i], phase->sizes[i]);
        }
    }
    free(schedule);
}

static const workload_t phases = {
    .name = "phases",
    .summary = "four mixes from 16 B to 32 KiB in turn; one block in 32 outlives its phase",
    .shape = {.slots = BLOCKS, .least = LEAST_BYTES, .most = MOST_BYTES},
    .warm_up = (uint64_t)PHASES * BLOCKS,
    .prefault = 2 * (uint64_t)PHASES * BLOCKS,
    .cycle = (uint64_t)PHASES * BLOCKS,
    .configure = configure,
    .prepare = prepare,
    .run = run,
    .finish = finish,
};
WORKLOAD(phases)
