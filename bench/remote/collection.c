/* What the owner pays for blocks that a peer frees. The peer's own time is not counted. */
#include "costs.h"
#include "harness/stopwatch.h"

enum {
    CYCLES = 2
};

static uint64_t lend_batches(const lending_t *design, size_t batches)
{
    uint64_t owner_ns = 0;
    uint64_t start = stopwatch_ns();
    for (size_t i = 0; i < batches; i++) {
        design->lend();
        owner_ns += stopwatch_ns() - start;
        design->give_back();
        start = stopwatch_ns();
        design->collect_if_due();
    }
    return owner_ns + stopwatch_ns() - start;
}

/*
 * A design that collects when its bytes have doubled does so once per `live` frees. Only whole
 * cycles of that length are timed, after those in which its memory and its threshold settle.
 */
static double time_blocks(const lending_t *design, size_t live, double seconds)
{
    size_t batches = CYCLES * (live / LENDING_BATCH + 1);
    lend_batches(design, batches);
    uint64_t owner_ns = 0;
    size_t blocks = 0;
    uint64_t end = stopwatch_ns() + (uint64_t)(seconds * 1e9);
    do {
        owner_ns += lend_batches(design, batches);
        blocks += batches * LENDING_BATCH;
    } while (stopwatch_ns() < end);
    return (double)owner_ns / (double)blocks;
}

static uint64_t time_pass(const lending_t *design)
{
    design->lend();
    design->give_back();
    uint64_t start = stopwatch_ns();
    design->collect();
    return stopwatch_ns() - start;
}

static double time_passes(const lending_t *design, double seconds)
{
    time_pass(design);
    uint64_t owner_ns = 0;
    size_t passes = 0;
    uint64_t end = stopwatch_ns() + (uint64_t)(seconds * 1e9);
    do {
        owner_ns += time_pass(design);
        passes++;
    } while (stopwatch_ns() < end);
    return (double)owner_ns / (double)passes;
}

collection_costs_t measure_collection(const lending_t *design, size_t live, double seconds)
{
    collection_costs_t costs;
    design->open(live);
    costs.pass_ns = time_passes(design, seconds);
    costs.block_ns = time_blocks(design, live, seconds);
    costs.registered_bytes = design->registered_bytes();
    design->close();
    return costs;
}
