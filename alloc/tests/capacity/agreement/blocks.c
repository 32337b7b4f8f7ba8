/*
 * Moves that compare rmh_fits with blocks, batches, waits, headroom, rmh_reserve, rmh_maintain and
 * the notice of room.
 */
#include "model.h"

#include <string.h>

void on_event(void *context, rmh_event_t event, const rmh_region_t *region)
{
    (void)context;
    (void)region;
    if (event != RMH_EVENT_ROOM) {
        return;
    }
    expect(model.parked.count != 0);
    model.parked.count = 0;
    seen.notices++;
    expect(rmh_fits(model.heap, model.parked.size, 0) != RMH_ERR_FULL);
}

static void park(request_t request)
{
    model.parked = request;
    expect(rmh_notify_room(model.heap, request.size) == RMH_OK);
}

/* A sender that is still parked must be refused again. */
void check_parked_sender(void)
{
    request_t parked = model.parked;
    if (parked.count != 0) {
        expect(rmh_fits(model.heap, parked.size, 0) != RMH_OK);
    }
    if (model.parked.count != 0 && one_in(4)) {
        expect(allocate(parked) != RMH_OK);
    }
}

void ask_then_allocate(void)
{
    request_t request = random_aligned_request(1);
    size_t attempts = model.fake.attempts;
    rmh_status_t said = rmh_fits(model.heap, request.size, request.alignment);
    expect(model.fake.attempts == attempts);

    rmh_status_t got = allocate(request);
    if (said == RMH_ERR_AGAIN) {
        expect(got != RMH_ERR_FULL && got != RMH_ERR_TOO_BIG);
    } else {
        expect(got == said);
        expect(model.fake.attempts == attempts);
    }
    if (got == RMH_ERR_FULL && !depends_on_new_addresses(request)) {
        expect(strstr(rmh_last_error(), " in use") &&
               strstr(rmh_last_error(), "longest free run is"));
        expect(model.blocks.count > 0 || !strstr(rmh_last_error(), "free blocks"));
    }

    bool may_park = got != RMH_OK && got != RMH_ERR_TOO_BIG && request.alignment == 0;
    if (may_park && model.parked.count == 0 && one_in(2)) {
        park(request);
    } else if (got == RMH_ERR_AGAIN && one_in(2)) {
        see_through(request);
    }
}

/* Nothing frees during a wait, so it ends as an allocation would: at once, or at its timeout. */
void ask_then_wait(void)
{
    request_t request = random_aligned_request(1);
    request.flags = model.request.flags = 0;
    rmh_status_t said = rmh_fits(model.heap, request.size, request.alignment);
    bool ends_at_once = said == RMH_OK || said == RMH_ERR_TOO_BIG;
    uint64_t timeout_ns = ends_at_once ? RMH_FOREVER : random_below(&dice, 2) * 1000;
    size_t attempts = model.fake.attempts;
    rmh_block_t block;
    rmh_status_t got =
        rmh_alloc_wait(model.heap, request.size, request.alignment, 0, timeout_ns, &block);
    check_answer(request, got);
    expect(said == RMH_ERR_AGAIN ? got != RMH_ERR_FULL && got != RMH_ERR_TOO_BIG : got == said);
    expect((said == RMH_ERR_AGAIN && may_wait(request)) || model.fake.attempts == attempts);
    if (got == RMH_OK) {
        expect(block.size >= request.size);
        assert_ok(rmh_free(model.heap, block.address));
    } else if (got != RMH_ERR_TOO_BIG) {
        seen.timeouts++;
    }
}

/* The headroom serves what a full heap refuses, and nothing that fits elsewhere. */
void ask_then_use_headroom(void)
{
    random_request(1);
    model.request.size = model.request.size % (2 * MIB) + 1;
    model.request.flags |= RMH_USE_HEADROOM;
    request_t request = model.request;
    const request_t filler = {.size = MIB, .flags = RMH_NO_WAIT, .count = 1};
    bool fills = model.config.headroom_bytes != 0 && one_in(2);
    while (fills && model.blocks.count < BATCH_MAX) {
        fills = allocate(filler) == RMH_OK;
    }
    rmh_status_t said = rmh_fits(model.heap, request.size, 0);
    rmh_status_t got = allocate(request);
    bool used = stats_of(model.heap).headroom_live_bytes != 0;
    bool could_use = request.size <= model.config.headroom_bytes;
    expect(!used || (could_use && said != RMH_OK));
    expect(said != RMH_OK || got == RMH_OK);
    expect(said != RMH_ERR_FULL || got == (could_use ? RMH_OK : RMH_ERR_FULL));
    if (used) {
        seen.uses_of_headroom++;
        blocks_free_at(&model.blocks, model.heap, model.blocks.count - 1);
    }
}

/* The message advises a trim exactly where a trim helps. */
void follow_the_advice_to_trim(void)
{
    request_t request = random_request(1);
    if (allocate(request) == RMH_ERR_FULL) {
        bool advised = strstr(rmh_last_error(), "rmh_trim");
        bool needs_frees_too = strstr(rmh_last_error(), "free blocks");
        rmh_trim(model.heap, 0);
        bool helped = rmh_fits(model.heap, request.size, 0) != RMH_ERR_FULL;
        expect(advised || !helped);
        expect(!advised || helped || needs_frees_too);
    }
}

void reserve_then_allocate(void)
{
    request_t request = random_request(one_in(2) ? 1 : 1 + random_below(&dice, BATCH_MAX));
    rmh_status_t said = rmh_fits(model.heap, request.size, 0);
    rmh_status_t reserved = rmh_reserve(model.heap, request.size, request.count);
    expect(reserved != RMH_ERR_AGAIN || pools_wait_for_peers());
    if (said == RMH_ERR_FULL || said == RMH_ERR_TOO_BIG) {
        expect(reserved == said || (request.count > 1 && reserved == RMH_ERR_TOO_BIG));
    } else if (request.count == 1) {
        expect(reserved != RMH_ERR_FULL && reserved != RMH_ERR_TOO_BIG);
        expect(said != RMH_OK || reserved == RMH_OK);
    }

    size_t attempts = model.fake.attempts;
    rmh_status_t got = allocate(request);
    expect((got == RMH_ERR_TOO_BIG) == (reserved == RMH_ERR_TOO_BIG));
    if (reserved == RMH_OK) {
        /* At the provider's limit, an allocation asks it before it takes a block of a larger class.
         */
        expect(got == RMH_OK && (model.fake.attempts == attempts || provider_has_a_limit()));
    } else if (reserved == RMH_ERR_FULL) {
        expect(got != RMH_OK);
    }
}

void allocate_a_batch(void)
{
    request_t request = random_aligned_request(2 + random_below(&dice, BATCH_MAX - 1));
    rmh_status_t said = rmh_fits(model.heap, request.size, request.alignment);
    rmh_status_t got = allocate(request);
    expect(said != RMH_ERR_FULL || got == RMH_ERR_FULL || got == RMH_ERR_TOO_BIG);
    expect(said != RMH_ERR_TOO_BIG || got == RMH_ERR_TOO_BIG);
    if (got == RMH_ERR_AGAIN) {
        see_through(request);
    }
}

/* Maintenance leaves a sender parked only if the heap is full, or the provider refuses. */
void maintain(void)
{
    rmh_status_t status = rmh_maintain(model.heap);
    expect(status == RMH_OK || provider_refused(status));
    if (model.parked.count == 0 || provider_has_a_limit() || one_in(2)) {
        return;
    }
    for (int turn = 0; turn < TURNS_MAX; turn++) {
        peers_catch_up();
        expect(rmh_maintain(model.heap) == RMH_OK);
    }
    expect(model.parked.count == 0 || rmh_fits(model.heap, model.parked.size, 0) == RMH_ERR_FULL);
}
