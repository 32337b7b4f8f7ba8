/*
 * A full heap, as a cache keeps it: to store a block, a thread frees random blocks of its own
 * until the allocation succeeds.
 *
 * A thread that is refused with nothing left to free drops the request. Times are per block stored.
 */
#include "workload.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    VICTIMS = 32749, /* a prime, so that sizes and victims never fall into step */
    CENSUS_PERIOD = 61
};

typedef struct held {
    void *block;
    size_t size;
} held_t;

/* Of the latest round. */
typedef struct tally {
    uint64_t asked;
    uint64_t dropped;
    uint64_t refusals;
    uint64_t censuses;
    double census_bytes;
} tally_t;

typedef struct shelf {
    size_t next_size;
    size_t next_victim;
    size_t bytes;
    size_t count;
    size_t room;
    uint32_t sizes[SCRIPT_STEPS];
    uint32_t victims[VICTIMS]; /* fractions of 2^32 */
    held_t held[];
} shelf_t;

static struct {
    _Alignas(128) _Atomic size_t bytes; /* what the thread held after its latest request */
    tally_t tally;
} accounts[MAX_THREADS];

static size_t cap;

static uint32_t next_size(shelf_t *shelf)
{
    return shelf->sizes[shelf->next_size++ % SCRIPT_STEPS];
}

static bool try_to_store(shelf_t *shelf, allocator_t allocator, size_t size)
{
    void *block = allocator.alloc(allocator.local, size);
    if (block == NULL) {
        return false;
    }
    if (shelf->count == shelf->room) {
        fail("the contender handed out more than its cap");
    }
    shelf->held[shelf->count++] = (held_t){block, size};
    shelf->bytes += size;
    return true;
}

static void evict(shelf_t *shelf, allocator_t allocator)
{
    held_t *victim =
        &shelf->held[shelf->victims[shelf->next_victim] * (uint64_t)shelf->count >> 32];
    shelf->next_victim = shelf->next_victim + 1 < VICTIMS ? shelf->next_victim + 1 : 0;
    give_block(allocator, victim->block, victim->size);
    shelf->bytes -= victim->size;
    *victim = shelf->held[--shelf->count];
}

/* Each thread starts with most of an equal share, or the first to run would take the whole heap. */
static void *prepare(const worker_t *worker)
{
    const workload_t *workload = worker->workload;
    const size_t room = workload->cap / workload->shape.least;
    shelf_t *shelf = zeroed(sizeof *shelf + room * sizeof(held_t));
    shelf->room = room;
    uint64_t random = worker->seed;
    for (size_t i = 0; i < SCRIPT_STEPS; i++) {
        shelf->sizes[i] = random_size(&random, workload->shape);
    }
    for (size_t i = 0; i < VICTIMS; i++) {
        shelf->victims[i] = random_between(&random, 0, UINT32_MAX);
    }
    const size_t share = workload->cap / worker->threads / 4 * 3;
    while (shelf->bytes < share && try_to_store(shelf, allocator_of(worker), next_size(shelf))) {
    }
    atomic_store(&accounts[worker->index].bytes, shelf->bytes);
    return shelf;
}

static void take_census(tally_t *tally, unsigned threads)
{
    size_t bytes = 0;
    for (unsigned i = 0; i < threads; i++) {
        bytes += atomic_load(&accounts[i].bytes);
    }
    tally->censuses++;
    tally->census_bytes += (double)bytes;
}

static void run(const worker_t *worker, uint64_t operations)
{
    shelf_t *shelf = worker->state;
    const allocator_t allocator = allocator_of(worker);
    tally_t tally = {.asked = operations};
    for (uint64_t i = 0; i < operations; i++) {
        const size_t size = next_size(shelf);
        while (!try_to_store(shelf, allocator, size)) {
            tally.refusals++;
            if (shelf->count == 0) {
                tally.dropped++;
                break;
            }
            evict(shelf, allocator);
        }
        /* Relaxed: take_census() reads this figure and nothing that it would order. */
        atomic_store_explicit(&accounts[worker->index].bytes, shelf->bytes, memory_order_relaxed);
        if (i % CENSUS_PERIOD == 0) {
            take_census(&tally, worker->threads);
        }
    }
    accounts[worker->index].tally = tally;
}

static void finish(const worker_t *worker)
{
    shelf_t *shelf = worker->state;
    while (shelf->count > 0) {
        evict(shelf, allocator_of(worker));
    }
    free(shelf);
    if (worker->index == 0) {
        cap = worker->workload->cap;
    }
}

static void report(sample_t *sample)
{
    tally_t all = {0};
    for (size_t i = 0; i < MAX_THREADS; i++) {
        all.asked += accounts[i].tally.asked;
        all.dropped += accounts[i].tally.dropped;
        all.refusals += accounts[i].tally.refusals;
        all.censuses += accounts[i].tally.censuses;
        all.census_bytes += accounts[i].tally.census_bytes;
    }
    if (all.asked == 0) {
        return; /* the time ran out first */
    }
    if (all.dropped == all.asked) {
        fail("the contender stored no block");
    }
    const double stored = (double)(all.asked - all.dropped);
    sample_scale(sample, "ns_per_operation", (double)all.asked / stored);
    sample_add(sample, "occupancy", all.census_bytes / (double)all.censuses / (double)cap);
    sample_add(sample, "refusals_per_operation", (double)all.refusals / stored);
    sample_add(sample, "dropped", (double)all.dropped);
}

static const workload_t full_medium = {
    .name = "full-medium",
    .summary = "server: under a cap of 2 GiB, store 16 to 256 KiB, log-uniform, "
               "freeing random blocks until each fits",
    .is_server = true,
    .cap = (size_t)2 << 30,
    .shape = {.least = 16 * KIB, .most = 256 * KIB, .log_uniform = true},
    .warm_up = SCRIPT_STEPS / 8,
    .prepare = prepare,
    .run = run,
    .finish = finish,
    .report = report,
};
WORKLOAD(full_medium)

static const workload_t full_large = {
    .name = "full-large",
    .summary = "server: under a cap of 8 GiB, store 64 KiB to 4 MiB, log-uniform, "
               "freeing random blocks until each fits",
    .is_server = true,
    .cap = (size_t)8 << 30,
    .shape = {.least = 64 * KIB, .most = 4 * MIB, .log_uniform = true},
    .warm_up = SCRIPT_STEPS / 8,
    .prepare = prepare,
    .run = run,
    .finish = finish,
    .report = report,
};
WORKLOAD(full_large)

static const workload_t full_values = {
    .name = "full-values",
    .summary = "server: under a cap of 32 GiB, store 1 to 64 MiB, log-uniform, "
               "freeing random blocks until each fits",
    .is_server = true,
    .cap = (size_t)32 << 30,
    .shape = {.least = MIB, .most = 64 * MIB, .log_uniform = true},
    .warm_up = SCRIPT_STEPS / 8,
    .prepare = prepare,
    .run = run,
    .finish = finish,
    .report = report,
};
WORKLOAD(full_values)
