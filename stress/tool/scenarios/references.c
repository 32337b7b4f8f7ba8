/* References to one block, taken and dropped by several threads. */
#include "../scenario.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    MAILBOXES = 16
};

typedef struct shared {
    held_t held;
    atomic_uint references;
} shared_t;

/* One that is not empty holds a reference. */
typedef shared_t *_Atomic mailbox_t;

static void configure(round_t *round, uint64_t *random)
{
    round->max_size = KIB << random_below(random, 11);
    round->config.flags = random_below(random, 2) ? RMH_CHECKED : 0;
}

static void setup(worker_t *worker)
{
    worker->round->state = must_calloc(MAILBOXES, sizeof(mailbox_t));
}

static void drop(worker_t *worker, shared_t *shared)
{
    if (!shared) {
        return;
    }
    void *address = shared->held.block.address;
    check_stamps(&shared->held);
    if (--shared->references == 0) {
        book_out(worker, &shared->held);
        free(shared);
    }
    expect_status("the free of a reference", rmh_free(worker->round->heap, address), RMH_OK);
}

/* Posts a new reference, and returns the one that it has displaced. */
static shared_t *share(worker_t *worker, shared_t *shared)
{
    rmh_heap_t *heap = worker->round->heap;
    const rmh_block_t *block = &shared->held.block;
    char *inside = (char *)block->address + random_below(&worker->random, block->size);
    rmh_block_t found;
    expect_status("rmh_retain", rmh_retain(heap, inside, &found), RMH_OK);
    if (found.address != block->address || found.size != block->size) {
        fault("rmh_retain of %p does not find the block at %p", (void *)inside, block->address);
    }
    if (random_below(&worker->random, 16) == 0) {
        expect_status("rmh_resize of a shared block", rmh_resize(heap, block->address, 1, &found),
                      RMH_ERR_BUSY);
    }
    shared->references++;
    mailbox_t *mailboxes = worker->round->state;
    return atomic_exchange(&mailboxes[random_below(&worker->random, MAILBOXES)], shared);
}

static shared_t *create(worker_t *worker)
{
    held_t held;
    if (checked_alloc(worker, random_size(worker), 0, 0, &held) != RMH_OK) {
        return NULL;
    }
    shared_t *shared = must_calloc(1, sizeof *shared);
    shared->held = held;
    shared->references = 1;
    return shared;
}

static void work(worker_t *worker)
{
    while (keep_going(worker)) {
        shared_t *mine = create(worker);
        for (unsigned hop = 0; mine && hop < 4; hop++) {
            drop(worker, share(worker, mine));
            shared_t *next = share(worker, mine);
            drop(worker, mine);
            mine = next;
        }
        drop(worker, mine);
    }
}

static void teardown(worker_t *worker)
{
    mailbox_t *mailboxes = worker->round->state;
    for (size_t i = 0; i < MAILBOXES; i++) {
        drop(worker, mailboxes[i]);
    }
    free(worker->round->state);
}

static const scenario_t SCENARIO = {
    .name = "references",
    .summary = "References to one block, taken and dropped by several threads",
    .configure = configure,
    .work = work,
    .setup = setup,
    .teardown = teardown,
};
REGISTER_SCENARIO(SCENARIO)
