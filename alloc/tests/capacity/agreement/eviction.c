/* Moves that free blocks for a refused request: those that the heap names, or all of them. */
#include "model.h"

enum {
    VICTIMS_MAX = 8
};

static size_t index_of(const void *address)
{
    size_t index = 0;
    while (index < model.blocks.count && model.blocks.items[index].address != address) {
        index++;
    }
    expect(index < model.blocks.count);
    return index;
}

/* A block's tag is its cost. */
static uint64_t cost_of(void *context, const rmh_victim_t *candidate)
{
    (void)context;
    return candidate->tag;
}

/* Returns how many blocks must stay. */
static size_t tag_with_costs(void)
{
    bool some_stay = one_in(2);
    size_t staying = 0;
    for (size_t i = 0; i < model.blocks.count; i++) {
        uint64_t cost = some_stay && one_in(2) ? RMH_KEEP : 1 + random_below(&dice, 100);
        staying += cost == RMH_KEEP;
        assert_ok(rmh_set_tag(model.heap, model.blocks.items[i].address, cost));
    }
    return staying;
}

static void free_all_that_may_go(void)
{
    for (size_t i = model.blocks.count; i-- > 0;) {
        uint64_t cost;
        assert_ok(rmh_get_tag(model.heap, model.blocks.items[i].address, &cost));
        if (cost != RMH_KEEP) {
            blocks_free_at(&model.blocks, model.heap, i);
        }
    }
}

/* Frees the victims until the search names no more, and returns its last status. */
static rmh_status_t evict_for(request_t request)
{
    bool has_near = model.blocks.count != 0 && one_in(2);
    const rmh_eviction_t eviction = {
        .struct_size = sizeof eviction,
        .size = request.size,
        .alignment = request.alignment,
        .near =
            has_near ? model.blocks.items[random_below(&dice, model.blocks.count)].address : NULL,
        .cost = cost_of,
    };
    size_t capacity = 1 + random_below(&dice, VICTIMS_MAX);
    for (bool evicted = false;; evicted = true) {
        rmh_victim_t victims[VICTIMS_MAX];
        size_t count;
        rmh_status_t said = rmh_fits(model.heap, request.size, request.alignment);
        rmh_status_t status = rmh_find_victims(model.heap, &eviction, victims, capacity, &count);
        seen.searches[status]++;
        seen.victims += count;
        expect(count <= capacity && (status == RMH_OK || count == 0));
        expect(said != RMH_OK || (status == RMH_OK && count == 0));
        expect(said != RMH_ERR_TOO_BIG || status == RMH_ERR_TOO_BIG);
        expect(said != RMH_ERR_AGAIN || count == 0 || provider_has_a_limit());
        expect(!evicted || status == RMH_OK || status == RMH_ERR_AGAIN);
        if (count == 0) {
            return status;
        }
        for (size_t i = 0; i < count; i++) {
            expect(victims[i].tag != RMH_KEEP);
            blocks_free_at(&model.blocks, model.heap, index_of(victims[i].address));
        }
    }
}

void evict_then_allocate(void)
{
    request_t request = random_aligned_request(1);
    size_t staying = tag_with_costs();
    rmh_status_t status = evict_for(request);
    if (status == RMH_OK || status == RMH_ERR_AGAIN) {
        rmh_status_t got = allocate(request);
        expect(status != RMH_OK || got != RMH_ERR_AGAIN || !may_wait(request) ||
               pools_wait_for_peers());
        bool maintained = got == RMH_ERR_AGAIN;
        size_t acquired = model.fake.acquired;
        got = maintained ? see_through(request) : got;
        /* Maintenance may spend the caps on a spare, or on requests that came earlier. */
        expect(got == RMH_OK || provider_refused(got) ||
               (got == RMH_ERR_FULL && maintained && model.fake.acquired != acquired));
        return;
    }
    expect(status == RMH_ERR_TOO_BIG || (status == RMH_ERR_BUSY && staying != 0));
    if (one_in(3)) {
        if (status == RMH_ERR_BUSY) {
            free_all_that_may_go();
        } else {
            blocks_free_all(&model.blocks, model.heap);
        }
        expect(rmh_fits(model.heap, request.size, request.alignment) != RMH_OK);
    }
}

/* An empty heap serves what was RMH_ERR_FULL, and still refuses what was RMH_ERR_TOO_BIG. */
void compare_with_the_empty_heap(void)
{
    if (one_in(2)) {
        random_vector();
    } else {
        random_aligned_request(one_in(2) ? 1 : 1 + random_below(&dice, BATCH_MAX));
    }
    request_t request = model.request;
    rmh_status_t before = allocate(request);
    if (before != RMH_ERR_FULL && (before != RMH_ERR_TOO_BIG || !one_in(4))) {
        return;
    }
    blocks_free_all(&model.blocks, model.heap);
    if (before == RMH_ERR_TOO_BIG) {
        expect(allocate(request) == RMH_ERR_TOO_BIG);
        return;
    }
    rmh_status_t after = allocate(request);
    if (after != RMH_OK) {
        rmh_trim(model.heap, 0);
        peers_catch_up();
        after = allocate(request);
    }
    /* Maintenance may spend the cap on a spare, or on the parked sender. */
    if (after == RMH_ERR_AGAIN && !model.config.spare_bytes && model.parked.count == 0) {
        after = see_through(request);
    }
    /* A provider at its limit gives short pools, and those can use up the caps. */
    if (!depends_on_new_addresses(request) && !provider_has_a_limit()) {
        expect(after != RMH_ERR_FULL && after != RMH_ERR_TOO_BIG);
    }
}
