/* Resize, realloc, rmh_fits, and zeroed, sized and batch calls. */
#include "../shelf.h"

#include <string.h>

enum {
    SLOTS = 8,
    MAX_BATCH = 8
};

static void configure(round_t *round, uint64_t *random)
{
    bool large = random_below(random, 2);
    round->min_size = large ? 128 * KIB : 16;
    round->max_size = large ? 2 * MIB : 32 * KIB;
    round->config.max_bytes = random_below(random, 2) ? 32 * MIB : 0;
    round->config.flags = random_below(random, 2) ? RMH_CHECKED : 0;
}

static void check_zeros(const rmh_block_t *block, size_t from, size_t to)
{
    const char *bytes = block->address;
    if (from < to &&
        (bytes[from] != 0 || memcmp(bytes + from, bytes + from + 1, to - from - 1) != 0)) {
        fault("bytes %zu to %zu of the block at %p are not zero", from, to, block->address);
    }
}

static void replace_with_zeroed(worker_t *worker, held_t *held)
{
    rmh_heap_t *heap = worker->round->heap;
    size_t size = random_size(worker);
    checked_free(worker, held);
    rmh_status_t status = rmh_alloc_block(heap, size, 0, RMH_ZERO, &held->block);
    if (status == RMH_OK) {
        check_zeros(&held->block, 0, size);
    }
    book_in(worker, status, size, 0, RMH_ZERO, held);
}

static void resize(worker_t *worker, held_t *held)
{
    size_t size = random_size(worker);
    rmh_block_t old = held->block;
    book_out(worker, held);
    rmh_status_t status = rmh_resize(worker->round->heap, old.address, size, &held->block);
    if (status == RMH_ERR_TOO_BIG) {
        book_refusal(worker, status, size, 0);
    }
    if ((status == RMH_ERR_MUST_MOVE || status == RMH_ERR_TOO_BIG) && size > old.size) {
        held->block = old;
        size = old.size;
    } else {
        expect_status("rmh_resize", status, RMH_OK);
    }
    if (held->block.address != old.address ||
        memcmp(old.address, &held->stamp, sizeof held->stamp) != 0) {
        fault("rmh_resize moved or changed the block at %p", old.address);
    }
    book_in(worker, RMH_OK, size, 0, 0, held);
}

static void reallocate(worker_t *worker, held_t *held)
{
    size_t size = random_size(worker);
    size_t alignment = random_below(&worker->random, 8) ? 0 : 4 * KIB;
    unsigned flags = random_below(&worker->random, 2) ? RMH_ZERO : 0;
    rmh_block_t old = held->block;
    size_t last_kept = (size < old.size ? size : old.size) - 1;
    char mark = (char)(held->stamp | 1);
    book_out(worker, held);
    ((char *)old.address)[0] = mark;
    ((char *)old.address)[last_kept] = mark;
    rmh_status_t status =
        rmh_realloc(worker->round->heap, old.address, size, alignment, flags, &held->block);
    if (status != RMH_OK) {
        book_refusal(worker, status, size + alignment, flags);
        held->block = old;
        size = old.size;
        alignment = 0;
    }
    const char *bytes = held->block.address;
    if (bytes[0] != mark || bytes[last_kept] != mark) {
        fault("rmh_realloc lost the contents of the block at %p", old.address);
    }
    if (flags & RMH_ZERO) {
        check_zeros(&held->block, old.size, size);
    }
    book_in(worker, RMH_OK, size, alignment, flags, held);
}

static void free_sized(worker_t *worker, held_t *held)
{
    rmh_heap_t *heap = worker->round->heap;
    rmh_block_t *block = &held->block;
    expect_status("rmh_free_sized beyond the block",
                  rmh_free_sized(heap, block->address, block->size + 1), RMH_ERR_INVALID);
    book_out(worker, held);
    size_t size = 1 + random_below(&worker->random, block->size);
    expect_status("rmh_free_sized", rmh_free_sized(heap, block->address, size), RMH_OK);
    block->address = NULL;
}

static void pass_batch(worker_t *worker)
{
    rmh_heap_t *heap = worker->round->heap;
    size_t size = random_size(worker);
    size_t count = 1 + random_below(&worker->random, MAX_BATCH);
    void *addresses[MAX_BATCH];
    held_t batch[MAX_BATCH];
    rmh_status_t status = rmh_alloc_batch(heap, size, 0, 0, count, addresses);
    if (status != RMH_OK) {
        book_refusal(worker, status, size * count, 0);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        expect_status("rmh_block_of", rmh_block_of(heap, addresses[i], &batch[i].block), RMH_OK);
        book_in(worker, RMH_OK, size, 0, 0, &batch[i]);
    }
    for (size_t i = 0; i < count; i++) {
        book_out(worker, &batch[i]);
    }
    expect_status("rmh_free_batch", rmh_free_batch(heap, count, addresses), RMH_OK);
}

/* A yes binds the heap only if no other thread can take the room. */
static void ask_then_take(worker_t *worker, held_t *held, bool alone)
{
    size_t size = random_size(worker);
    checked_free(worker, held);
    rmh_status_t answer = rmh_fits(worker->round->heap, size, 0);
    if (answer != RMH_OK) {
        book_refusal(worker, answer, size, RMH_NO_WAIT);
        return;
    }
    rmh_status_t status = checked_alloc(worker, size, 0, RMH_NO_WAIT, held);
    if (alone) {
        expect_status("an alloc that rmh_fits allowed", status, RMH_OK);
    }
}

static void work(worker_t *worker)
{
    while (keep_going(worker)) {
        held_t *held = &shelf_of(worker)->slots[random_below(&worker->random, SLOTS)];
        uint64_t dice = random_below(&worker->random, 7);
        if (!held->block.address) {
            replace_with_zeroed(worker, held);
        } else if (dice < 2) {
            resize(worker, held);
        } else if (dice < 4) {
            reallocate(worker, held);
        } else if (dice == 4) {
            free_sized(worker, held);
        } else if (dice == 5) {
            pass_batch(worker);
        } else {
            ask_then_take(worker, held, worker->round->threads == 1);
        }
    }
}

static void teardown(worker_t *worker)
{
    for (size_t i = 0; i < SLOTS; i++) {
        ask_then_take(worker, &shelf_of(worker)->slots[i], true);
    }
    shelves_teardown(worker);
}

static const scenario_t SCENARIO = {
    .name = "blocks",
    .summary = "Resize, realloc, rmh_fits, and zeroed, sized and batch calls",
    .configure = configure,
    .work = work,
    .setup = shelves_setup,
    .teardown = teardown,
};
REGISTER_SCENARIO(SCENARIO)
