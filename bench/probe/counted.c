/* Work for callgrind to count. No clock and no race decides any of it, so the counts repeat. */
#include "harness/fail.h"
#include "harness/status.h"
#include "probes.h"
#include "sleepers.h"
#include "stock.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

#define COUNTED __attribute__((noinline))

enum {
    PAIRS = 10000,
    STEADY_OPERATIONS = 65536,
    HANDOFF_BATCH = 128,
    HANDOFF_BLOCKS = 1024,
    SCALE_OPERATIONS = 5000,
    BASE_POOLS = 10,
    UNCACHED_BLOCKS = 128,
    MOST_CACHED_BY_DEFAULT = 64 * KIB,
    AMPLE_CACHE_BYTES = 1024 * MIB
};

static void run_pairs(rmh_heap_t *heap, uint32_t size, bool sized)
{
    for (int i = 0; i < PAIRS; i++) {
        void *block = must_alloc(heap, size);
        require_ok(sized ? rmh_free_sized(heap, block, size) : rmh_free(heap, block));
    }
}

/* A counted function ends in work of its own, since a tail call would take it off the stack. */
COUNTED static void counted_pairs(rmh_heap_t *heap, uint32_t size, bool sized, int *operations)
{
    run_pairs(heap, size, sized);
    *operations += PAIRS;
}

void probe_pair(uint32_t size, bool sized)
{
    stock_t stock = stock_create((shape_t){0});
    const size_t cache_bytes = size > MOST_CACHED_BY_DEFAULT ? AMPLE_CACHE_BYTES : 0;
    stock_open(&stock, (rmh_config_t){.cache_bytes = cache_bytes});
    int operations = 0;
    run_pairs(stock.heap, size, sized);
    counted_pairs(stock.heap, size, sized, &operations);
    printf("operations %d\n", operations);
    stock_destroy(&stock);
}

COUNTED static void counted_churn(stock_t *stock, int count, int *operations)
{
    stock_churn(stock, count);
    *operations += count;
}

static void churn_and_destroy(stock_t *stock, unsigned threads, uint64_t warm_up, int count)
{
    int operations = 0;
    stock_fill(stock);
    sleepers_t *others = sleepers_start(stock, threads - 1);
    stock_churn(stock, warm_up);
    counted_churn(stock, count, &operations);
    sleepers_stop(others);
    rmh_stats_t stats = stock_stats(stock);
    printf("operations %d\nlive_blocks %zu\npools %zu\nregistered_bytes %zu\n", operations,
           stats.live_blocks, stats.pools, stats.registered_bytes);
    stock_destroy(stock);
}

void probe_churn(void)
{
    stock_t stock = stock_create((shape_t){.slots = 4096, .least = 16, .most = KIB});
    stock_open(&stock, (rmh_config_t){0});
    churn_and_destroy(&stock, 1, 4 * STEADY_OPERATIONS, STEADY_OPERATIONS);
}

/* The heap grows as it likes, and has all but stopped by the time that the count starts. */
void probe_uncached(uint32_t least, uint32_t most)
{
    stock_t stock = stock_create((shape_t){.slots = UNCACHED_BLOCKS, .least = least, .most = most});
    stock_open(&stock, (rmh_config_t){.flags = RMH_NO_CACHE});
    churn_and_destroy(&stock, 1, SCALE_OPERATIONS, SCALE_OPERATIONS);
}

/* The two threads take strict turns of one batch, with the stock as the ring between them. */
typedef struct handoff {
    stock_t stock;
    _Atomic uint32_t turn; /* even: the consumer's */
    int operations;
} handoff_t;

static void pass_batches(handoff_t *handoff, bool producer, uint32_t first, uint32_t end)
{
    stock_t *stock = &handoff->stock;
    for (uint32_t at = first; at < end; at += HANDOFF_BATCH) {
        const uint32_t turn = at / HANDOFF_BATCH * 2 + producer;
        /* Acquire: pairs with the other thread's release below. */
        while (atomic_load_explicit(&handoff->turn, memory_order_acquire) != turn) {
            sched_yield();
        }
        for (uint32_t slot = at % HANDOFF_BLOCKS, i = 0; i < HANDOFF_BATCH; slot++, i++) {
            if (producer) {
                stock_fill_slot(stock, slot);
            } else {
                stock_free_slot(stock, slot);
            }
        }
        atomic_store_explicit(&handoff->turn, turn + 1, memory_order_release);
    }
}

COUNTED static void counted_batches(handoff_t *handoff, bool producer)
{
    pass_batches(handoff, producer, 2 * STEADY_OPERATIONS, 3 * STEADY_OPERATIONS);
    if (producer) {
        handoff->operations += STEADY_OPERATIONS;
    }
}

static void take_part(handoff_t *handoff, bool producer)
{
    pass_batches(handoff, producer, 0, 2 * STEADY_OPERATIONS);
    counted_batches(handoff, producer);
}

/* It outlasts the count, since a thread's end empties its cache. */
static void *consume(void *argument)
{
    handoff_t *handoff = argument;
    take_part(handoff, false);
    while (atomic_load(&handoff->turn) % 2 != 0) {
        sched_yield();
    }
    return NULL;
}

void probe_handoff(void)
{
    const shape_t shape = {.slots = HANDOFF_BLOCKS, .least = 64, .most = KIB};
    handoff_t handoff = {.stock = stock_create(shape)};
    stock_open(&handoff.stock, (rmh_config_t){0});
    stock_fill(&handoff.stock);
    pthread_t consumer;
    int error = pthread_create(&consumer, NULL, consume, &handoff);
    if (error != 0) {
        fail("cannot start a thread: %s", strerror(error));
    }
    take_part(&handoff, true);
    pthread_join(consumer, NULL);
    printf("operations %d\n", handoff.operations);
    stock_destroy(&handoff.stock);
}

/* The blocks fill about two thirds of the heap, so a search from the start meets full pools. */
typedef struct mix {
    const char *name;
    shape_t shape;
    size_t pool_bytes;
    size_t cache_bytes;
    uint64_t flags;
} mix_t;

static mix_t find_mix(const char *name)
{
    static const mix_t mixes[] = {
        {"cached", {.slots = 16384, .least = 16, .most = KIB}, 1280 * KIB, 0, 0},
        {"slabs", {.slots = 4096, .least = KIB, .most = 64 * KIB}, 20 * MIB, 64 * KIB, 0},
        {"pages", {.slots = 2048, .least = 4 * KIB, .most = 256 * KIB}, 40 * MIB, 0, RMH_NO_CACHE},
        {"runs", {.slots = 384, .least = 4 * MIB + 1, .most = 8 * MIB}, 320 * MIB, 64 * KIB, 0},
    };
    for (size_t i = 0; i < sizeof mixes / sizeof *mixes; i++) {
        if (strcmp(name, mixes[i].name) == 0) {
            return mixes[i];
        }
    }
    fail("there is no mix '%s'; use cached, slabs, pages or runs", name);
}

void probe_scale(const char *mix_name, const char *tenfold)
{
    mix_t mix = find_mix(mix_name);
    size_t pools = BASE_POOLS;
    unsigned threads = 1;
    size_t ballast_bytes = 0; /* one idle block in each pool */
    if (strcmp(tenfold, "blocks") == 0) {
        mix.shape.slots *= 10;
        mix.pool_bytes *= 10;
    } else if (strcmp(tenfold, "pools") == 0) {
        pools *= 10;
        mix.pool_bytes /= 10;
    } else if (strcmp(tenfold, "heap") == 0) {
        ballast_bytes = 9 * mix.pool_bytes;
        mix.pool_bytes *= 10;
    } else if (strcmp(tenfold, "threads") == 0) {
        threads *= 10;
    } else if (strcmp(tenfold, "base") != 0) {
        fail("there is no scale '%s'; use base, blocks, pools, heap or threads", tenfold);
    }
    stock_t stock = stock_create(mix.shape);
    stock_open(&stock, (rmh_config_t){.initial_bytes = pools * mix.pool_bytes,
                                      .max_pool_bytes = mix.pool_bytes,
                                      .cache_bytes = mix.cache_bytes,
                                      .flags = mix.flags});
    for (size_t i = 0; ballast_bytes != 0 && i < pools; i++) {
        must_alloc(stock.heap, ballast_bytes);
    }
    churn_and_destroy(&stock, threads, 2 * (uint64_t)mix.shape.slots, SCALE_OPERATIONS);
}
