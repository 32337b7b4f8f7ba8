/*
 * Small blocks in a heap that is nearly full of others, and the same in a heap with no cap.
 *
 * The two differ in nothing else, so their ratio is the price of being near the cap.
 */
#include "churn.h"

enum {
    CAP_BYTES_PER_THREAD = 512 * MIB,
    BALLAST_BYTES = MIB,
    BALLAST_BLOCKS = (CAP_BYTES_PER_THREAD / BALLAST_BYTES * 95 + 99) / 100
};

#define SMALL_SHAPE                                                                                \
    {                                                                                              \
        .slots = 4096, .least = 16, .most = KIB                                                    \
    }

static void *ballast[MAX_THREADS][BALLAST_BLOCKS];

static void configure(source_settings_t *memory, unsigned threads)
{
    impose_cap(memory, "nearly-full", (size_t)threads * CAP_BYTES_PER_THREAD);
    memory->expected_bytes = memory->max_bytes;
    memory->most_size = BALLAST_BYTES;
}

static void *prepare(const worker_t *worker)
{
    for (size_t i = 0; i < BALLAST_BLOCKS; i++) {
        ballast[worker->index][i] = take_untouched(allocator_of(worker), BALLAST_BYTES);
    }
    worker_count_requested(worker, (size_t)BALLAST_BLOCKS * BALLAST_BYTES);
    return churn_prepare(worker);
}

static void finish(const worker_t *worker)
{
    churn_finish(worker);
    for (size_t i = 0; i < BALLAST_BLOCKS; i++) {
        give_block(allocator_of(worker), ballast[worker->index][i], BALLAST_BYTES);
    }
}

static const workload_t nearly_full = {
    .name = "nearly-full",
    .summary = "server: small, under a cap of 512 MiB a thread that blocks of 1 MiB fill to 95%",
    .is_server = true,
    .shape = SMALL_SHAPE,
    .warm_up = 4 * SCRIPT_STEPS,
    .configure = configure,
    .prepare = prepare,
    .run = churn_round,
    .finish = finish,
};
WORKLOAD(nearly_full)

static const workload_t nearly_empty = {
    .name = "nearly-empty",
    .summary = "server: small, with no cap and no other blocks; the control for nearly-full",
    .is_server = true,
    .shape = SMALL_SHAPE,
    .warm_up = 4 * SCRIPT_STEPS,
    .prepare = churn_prepare,
    .run = churn_round,
    .finish = churn_finish,
};
WORKLOAD(nearly_empty)
