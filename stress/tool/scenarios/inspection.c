/* Statistics, reports, the walk, tracking and tracing, while others churn. */
#include "../shelf.h"
#include "../subject.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    ANCHORS = 16
};

/* Anchors stay live all round, so every view of the heap must show them. */
static struct {
    held_t anchors[ANCHORS];
    size_t requested_bytes;
    int trace;
    char trace_path[32];
    uint64_t heading_lines;
} this_round;

static void configure(round_t *round, uint64_t *random)
{
    round->max_size = KIB << random_below(random, 11);
    round->config.max_pool_bytes = 2 * MIB;
    round->config.flags = random_below(random, 4) ? RMH_TRACK : 0;
    memset(&this_round, 0, sizeof this_round);
    if (round->config.flags && random_below(random, 2)) {
        this_round.trace = memfd_create("trace", MFD_CLOEXEC);
        if (this_round.trace < 0) {
            fault("cannot make a file for a trace: %s", strerror(errno));
        }
        snprintf(this_round.trace_path, sizeof this_round.trace_path, "/proc/self/fd/%d",
                 this_round.trace);
        round->config.trace_path = this_round.trace_path;
    }
}

static uint64_t trace_lines(void)
{
    char text[4096];
    uint64_t lines = 0;
    off_t offset = 0;
    for (ssize_t got; (got = pread(this_round.trace, text, sizeof text, offset)) > 0;) {
        offset += got;
        for (ssize_t i = 0; i < got; i++) {
            lines += text[i] == '\n';
        }
    }
    return lines;
}

static void setup(worker_t *worker)
{
    shelves_setup(worker);
    this_round.heading_lines = worker->round->config.trace_path ? trace_lines() : 0;
    for (size_t i = 0; i < ANCHORS; i++) {
        size_t size = random_size(worker);
        if (checked_alloc(worker, size, 0, 0, &this_round.anchors[i]) == RMH_OK) {
            this_round.requested_bytes += size;
        }
    }
}

typedef struct census {
    size_t blocks;
    size_t bytes;
    unsigned sightings[ANCHORS];
} census_t;

static int visit(void *context, const rmh_block_t *block)
{
    census_t *census = context;
    census->blocks++;
    census->bytes += block->size;
    for (size_t i = 0; i < ANCHORS; i++) {
        const rmh_block_t *anchor = &this_round.anchors[i].block;
        census->sightings[i] += anchor->address == block->address && anchor->size == block->size;
    }
    return 0;
}

static census_t walk(const rmh_heap_t *heap)
{
    census_t census = {0};
    expect_status("rmh_walk", rmh_walk(heap, visit, &census), RMH_OK);
    for (size_t i = 0; i < ANCHORS; i++) {
        void *address = this_round.anchors[i].block.address;
        if (address && census.sightings[i] != 1) {
            fault("the walk visited the live block at %p %u times", address, census.sightings[i]);
        }
    }
    return census;
}

static census_t sum_pools(const rmh_heap_t *heap)
{
    census_t census = {0};
    rmh_pool_stats_t pool = {.struct_size = sizeof pool};
    rmh_status_t status;
    for (uint64_t id = 0; (status = rmh_heap_pool_stats(heap, id, &pool)) == RMH_OK; id = pool.id) {
        if (pool.id <= id) {
            fault("pool %" PRIu64 " was listed after pool %" PRIu64, pool.id, id);
        }
        census.blocks += pool.live_blocks;
        census.bytes += pool.live_bytes;
    }
    expect_status("rmh_heap_pool_stats", status, RMH_ERR_NOT_FOUND);
    return census;
}

static census_t sum_classes(const rmh_heap_t *heap)
{
    census_t census = {0};
    rmh_class_stats_t stats = {.struct_size = sizeof stats};
    do {
        expect_status("rmh_heap_class_stats",
                      rmh_heap_class_stats(heap, stats.block_size + 1, &stats), RMH_OK);
        census.blocks += stats.live_blocks;
        census.bytes += stats.live_bytes;
    } while (stats.block_size != 0);
    return census;
}

static void report(const rmh_heap_t *heap, rmh_format_t format)
{
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    if (!out) {
        fault("the tool itself is out of memory");
    }
    expect_status("rmh_heap_report", rmh_heap_report(heap, out, format), RMH_OK);
    fclose(out);
    long depth = 0;
    for (size_t i = 0; i < length; i++) {
        depth += (text[i] == '{' || text[i] == '[') - (text[i] == '}' || text[i] == ']');
    }
    if (length == 0 || (format == RMH_FORMAT_JSON && depth != 0)) {
        fault("a report of %zu bytes is cut short", length);
    }
    free(text);
}

static void inspect(worker_t *worker)
{
    const rmh_heap_t *heap = worker->round->heap;
    uint64_t dice = random_below(&worker->random, 8);
    if (dice == 0) {
        report(heap, random_below(&worker->random, 2) ? RMH_FORMAT_JSON : RMH_FORMAT_TEXT);
    } else if (dice == 1) {
        sum_pools(heap);
    } else if (dice == 2) {
        sum_classes(heap);
    } else if (dice == 3) {
        subject_stats(worker->subject);
    } else {
        walk(heap);
    }
}

static void work(worker_t *worker)
{
    while (keep_going(worker)) {
        shelf_churn(worker, shelf_of(worker), 32);
        if (worker->index % 4 == 0) {
            inspect(worker);
        } else if (random_below(&worker->random, 16) == 0) {
            shelf_empty(worker, shelf_of(worker));
            rmh_trim(worker->round->heap, 0);
        }
    }
}

static void compare(const worker_t *worker, const char *view, census_t census)
{
    if (census.blocks != worker->live_blocks || census.bytes != worker->live_bytes) {
        fault("%s shows %zu live blocks of %zu bytes, but there are %zu of %zu", view,
              census.blocks, census.bytes, worker->live_blocks, worker->live_bytes);
    }
}

/* Only the anchors are live by now, and `earlier_bytes` were before. */
static void check_tracking(const worker_t *worker, size_t earlier_bytes)
{
    rmh_stats_t stats = subject_stats(worker->subject);
    if (stats.requested_bytes != this_round.requested_bytes) {
        fault("the heap counts %zu requested bytes, but there are %zu", stats.requested_bytes,
              this_round.requested_bytes);
    }
    if (stats.peak_live_bytes < earlier_bytes || stats.peak_registered_bytes < earlier_bytes ||
        stats.peak_requested_bytes < this_round.requested_bytes) {
        fault("a peak in the statistics is below what the heap has held");
    }
}

static void check_trace(const worker_t *worker)
{
    uint64_t rows = trace_lines() - this_round.heading_lines;
    if (rows != worker->operations) {
        fault("the trace has %" PRIu64 " rows for %" PRIu64 " calls", rows, worker->operations);
    }
    close(this_round.trace);
}

static void teardown(worker_t *worker)
{
    const round_t *round = worker->round;
    compare(worker, "the walk", walk(round->heap));
    compare(worker, "the sum of the pools", sum_pools(round->heap));
    compare(worker, "the sum of the classes", sum_classes(round->heap));
    size_t earlier_bytes = worker->live_bytes;
    shelves_teardown(worker);
    if (round->config.flags & RMH_TRACK) {
        check_tracking(worker, earlier_bytes);
    }
    for (size_t i = 0; i < ANCHORS; i++) {
        checked_free(worker, &this_round.anchors[i]);
    }
    if (round->config.trace_path) {
        check_trace(worker);
    }
}

static const scenario_t SCENARIO = {
    .name = "inspection",
    .summary = "Statistics, reports, the walk, tracking and tracing, while others churn",
    .configure = configure,
    .work = work,
    .setup = setup,
    .teardown = teardown,
};
REGISTER_SCENARIO(SCENARIO)
