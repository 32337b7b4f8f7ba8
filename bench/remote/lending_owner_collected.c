/* The owner-collected model, with a second instance for the peer. Its free is a plain store. */
#include "contenders/contender.h"
#include "harness/fail.h"
#include "lending.h"

static const contender_t *model;
static void *owner;
static void *peer;
static void *batch[LENDING_BATCH];
static size_t live_metadata_bytes;

static void *touched_block(void)
{
    char *block = model->alloc(owner, LENDING_BLOCK_BYTES);
    if (block == NULL) {
        fail("%s is out of room", model->name);
    }
    *block = 1;
    return block;
}

static void open_model(size_t live)
{
    model = registry_find(&contenders, lending_owner_collected.name);
    model->open(&(source_settings_t){0});
    owner = model->attach(0);
    peer = model->attach(1);
    for (size_t i = 0; i < live; i++) {
        touched_block();
    }
    live_metadata_bytes = model->usage().metadata_bytes;
}

static void collect(void)
{
    model->collect(owner);
}

static void close_model(void)
{
    collect();
    if (model->usage().metadata_bytes != live_metadata_bytes) {
        fail("%s did not collect exactly what was freed", model->name);
    }
}

static void lend(void)
{
    for (size_t i = 0; i < LENDING_BATCH; i++) {
        batch[i] = touched_block();
    }
}

static void give_back(void)
{
    for (size_t i = 0; i < LENDING_BATCH; i++) {
        model->free(peer, batch[i], LENDING_BLOCK_BYTES);
    }
}

static void leave_to_alloc(void)
{
}

static size_t registered_bytes(void)
{
    return model->usage().registered_bytes;
}

const lending_t lending_owner_collected = {
    .name = "owner-collected",
    .open = open_model,
    .close = close_model,
    .lend = lend,
    .give_back = give_back,
    .collect = collect,
    .collect_if_due = leave_to_alloc,
    .registered_bytes = registered_bytes,
};
