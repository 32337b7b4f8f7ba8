/* rmaheap's loans, freed through the library's own calls. The owner collects after every batch. */
#include "harness/fail.h"
#include "harness/status.h"
#include "lending.h"
#include "pairing.h"

static pairing_t pairing;
static size_t live_blocks;
static rmh_descriptor_t batch[LENDING_BATCH];

static void *touched_block(void)
{
    char *block = rmh_alloc(pairing.heap, LENDING_BLOCK_BYTES);
    if (block == NULL) {
        fail_with_last_error();
    }
    *block = 1;
    return block;
}

static void open_heap(size_t live)
{
    pairing_open(&pairing, 0, LENDING_BATCH);
    for (live_blocks = 0; live_blocks < live; live_blocks++) {
        touched_block();
    }
}

static void close_heap(void)
{
    pairing_close(&pairing, live_blocks);
}

static void lend(void)
{
    for (size_t i = 0; i < LENDING_BATCH; i++) {
        require_ok(rmh_lend(pairing.peer, touched_block(), LENDING_BLOCK_BYTES, &batch[i]));
    }
}

static void give_back(void)
{
    pairing_tell_news(&pairing);
    for (size_t i = 0; i < LENDING_BATCH; i++) {
        rmh_status_t status;
        while ((status = rmh_remote_free(pairing.remote, &batch[i])) == RMH_ERR_AGAIN) {
            pairing_progress(&pairing);
        }
        require_ok(status);
    }
    pairing_flush(&pairing);
}

static void collect(void)
{
    size_t count = rmh_collect(pairing.heap);
    if (count != LENDING_BATCH) {
        fail("rmaheap collected %zu of %d frees", count, LENDING_BATCH);
    }
}

static size_t registered_bytes(void)
{
    return pairing_stats(&pairing).registered_bytes;
}

const lending_t lending_rmaheap = {
    .name = "rmaheap",
    .open = open_heap,
    .close = close_heap,
    .lend = lend,
    .give_back = give_back,
    .collect = collect,
    .collect_if_due = collect,
    .registered_bytes = registered_bytes,
};
