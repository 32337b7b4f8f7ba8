/*
 * The check that every contender passes: live blocks never share a byte, and a
 * contender that registers memory finds one key for the whole of each block.
 *
 * All threads draw on one set of slots, so blocks are also freed across threads.
 */
#include "workload.h"

#include <pthread.h>

enum {
    SLOTS = 256,
    DOUBLINGS = 16
};

typedef struct held {
    char *start;
    size_t size; /* 0 for no block */
} held_t;

/* Every block in `slots` is live. The contender is never called under the lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static held_t slots[SLOTS];

static bool overlaps(held_t a, held_t b)
{
    return (uintptr_t)a.start < (uintptr_t)b.start + b.size &&
           (uintptr_t)b.start < (uintptr_t)a.start + a.size;
}

static held_t exchange(size_t slot, held_t block)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < SLOTS; i++) {
        if (overlaps(block, slots[i])) {
            fail("two live blocks overlap: %zu bytes at %p and %zu bytes at %p", block.size,
                 (void *)block.start, slots[i].size, (void *)slots[i].start);
        }
    }
    held_t old = slots[slot];
    slots[slot] = block;
    pthread_mutex_unlock(&lock);
    return old;
}

static void check_key(const worker_t *worker, held_t block)
{
    const contender_t *contender = worker->contender;
    const rmh_region_t *region = contender->region_of(worker->local, block.start);
    if (region == NULL || region->memh == NULL || region->rkey_length == 0 ||
        region != contender->region_of(worker->local, block.start + block.size - 1) ||
        (uintptr_t)block.start < (uintptr_t)region->base ||
        (uintptr_t)block.start + block.size > (uintptr_t)region->base + region->length) {
        fail("no one key covers the %zu bytes at %p", block.size, (void *)block.start);
    }
}

static void release(const worker_t *worker, held_t block)
{
    if (block.size != 0) {
        give_block(allocator_of(worker), block.start, block.size);
    }
}

static void run(const worker_t *worker, uint64_t operations)
{
    uint64_t random = worker->seed;
    for (; operations > 0; operations--) {
        uint32_t most = 64U << random_between(&random, 0, DOUBLINGS);
        held_t block = {.size = random_between(&random, 1, most)};
        block.start = take_block(allocator_of(worker), block.size);
        if (worker->contender->kind == CONTENDER_REGISTERED) {
            check_key(worker, block);
        }
        release(worker, exchange(random_between(&random, 0, SLOTS - 1), block));
    }
}

static void finish(const worker_t *worker)
{
    for (size_t slot = worker->index; slot < SLOTS; slot += worker->threads) {
        release(worker, exchange(slot, (held_t){0}));
    }
}

static const workload_t overlap = {
    .name = "overlap",
    .summary = "check that blocks of 1 B to 4 MiB never overlap, and that their keys are right",
    .needs = CONTENDER_PLAIN,
    .shares_blocks = true,
    .is_check = true,
    .run = run,
    .finish = finish,
};
WORKLOAD(overlap)
