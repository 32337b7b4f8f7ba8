/*
 * rmh_alloc_evicting: looks for free memory, and otherwise finds a window, gathers its room
 * (room.h), and has the caller evict what is in it.
 *
 * Usually the look is *brief*: a few shards, and no proof that the heap is full. Now and then it is
 * *thorough*, as an ordinary allocation's is, and stays so for as long as that finds memory.
 */
#include "alloc/base/sized.h"
#include "alloc/blocks/block.h"
#include "alloc/blocks/marks.h"
#include "alloc/capacity/room.h"
#include "alloc/capacity/victims.h"
#include "alloc/pools/cap.h"

/* How long to wait while other threads are in every place that would do. */
#define CONTEST_TIMEOUT (200 * MILLISECOND)

enum {
    /* After a thorough look, brief ones last for so many calls, or for this share of the heap. */
    BRIEF_CALLS = 64,
    BRIEF_SHARE = 128,
    FIRST_VICTIMS = 64,     /* of pools to recycle, in one round */
    LOST_ROUNDS_MAX = 1024, /* in which the window changes before it is gathered */
    FREE_ROUNDS = 4,        /* that other threads may spoil before the call pauses for them */
};

struct call {
    struct hunt hunt;
    rmh_eviction_t asked;
    rmh_evict_fn *evict;
    unsigned flags;
    rmh_block_t *block;

    struct cache *cache;   /* of the thread that made the call, or NULL */
    bool is_thorough;      /* this round's look */
    bool has_offered_near; /* or has found that it cannot */
    bool has_evicted;      /* in this round */
    uintptr_t origin;      /* of the next search */
    struct room room;
};

/* A callback may switch fibers, so each step finds the cache of the thread that it runs on. */
static void begin_step(struct call *call, struct slow *slow)
{
    rmh_heap_t *heap = call->hunt.search.heap;
    call->cache = thread_cache(&heap->caches);
    slow_begin(slow, heap, call->cache);
}

static rmh_status_t deliver(struct call *call, const struct batch *batch)
{
    return block_deliver(call->hunt.search.heap, batch, call->asked.size, call->asked.alignment,
                         call->flags, call->block);
}

/* Whether nothing but a free could make room. */
static bool is_capped(const struct call *call)
{
    const struct search *search = &call->hunt.search;
    const struct pools *pools = &search->heap->pools;
    return !(search->heap->settings.flags & RMH_RECYCLE_POOLS) &&
           cap_outlook(pools, request_pool_bytes(&search->request)) == OUTLOOK_CAPPED &&
           cap_lingering(pools).pools == 0;
}

static bool may_be_brief(const struct call *call)
{
    const struct shards *shards = &call->hunt.search.heap->store.shards;
    return call->cache && call->cache->evictor.brief_bytes > call->asked.size &&
           call->cache->evictor.switches == atom_load(&shards->switches, RELAXED) &&
           call->asked.alignment <= PAGE_BYTES && !(call->flags & RMH_USE_HEADROOM) &&
           is_capped(call);
}

/* Both looks return RMH_ERR_FULL if the call should evict. */
static rmh_status_t look_briefly(struct call *call)
{
    rmh_heap_t *heap = call->hunt.search.heap;
    if (block_alloc_cached(heap, call->cache, call->asked.size, call->asked.alignment, call->flags,
                           call->block)) {
        return RMH_OK;
    }
    struct slow slow;
    struct batch batch;
    slow_begin(&slow, heap, call->cache);
    if (heap_extension(heap)) {
        slow_collect(&slow, NULL);
    }
    bool taken =
        store_take_nearby(&heap->store.ordinary, &call->hunt.search.request, &batch, &slow.op);
    if (taken) {
        op_count(&slow.op, COUNT_UNCACHED_ALLOC);
    } else {
        struct evictor *evictor = &call->cache->evictor;
        size_t spent = max_size(call->asked.size, evictor->least_spent);
        evictor->brief_bytes -= min_size(evictor->brief_bytes, spent);
        cache_set_note_shortage(&heap->caches);
    }
    slow_end(&slow, RMH_OK);
    return taken ? deliver(call, &batch) : RMH_ERR_FULL;
}

static rmh_status_t look_thoroughly(struct call *call)
{
    struct hunt *hunt = &call->hunt;
    rmh_heap_t *heap = hunt->search.heap;
    const struct terms terms = terms_for(heap, call->flags);
    const struct need need = {hunt->search.request, 1, {terms.may, NO_WAITING}};
    hunt->at_provider = false;
    for (unsigned round = 0;; round++) {
        /* At the cap there is no need to wait for memory that other threads are moving. */
        struct terms now = is_capped(call) ? terms_for(heap, call->flags | RMH_NO_WAIT) : terms;
        rmh_status_t status = block_try_alloc(heap, call->asked.size, call->asked.alignment,
                                              call->flags, call->block, &now);
        if (status == RMH_ERR_FULL || !status_is_lack_of_room(status)) {
            return status;
        }
        enum verdict verdict = hunt_ask(hunt, &need);
        bool should_fit =
            verdict == VERDICT_FITS || (verdict_is_growth(verdict) && need_may(&need, MAY_GROW));
        /* A peer may stay idle, so only a heap that trades its pools waits for the answer. */
        bool skips_peers =
            verdict == VERDICT_PEER_PENDING && !(heap->settings.flags & RMH_RECYCLE_POOLS);
        if (verdict == VERDICT_FULL || verdict == VERDICT_PROVIDER_LIMIT || skips_peers ||
            verdict == VERDICT_MEMORY_MOVING || (verdict == VERDICT_FITS && round == FREE_ROUNDS)) {
            return RMH_ERR_FULL;
        }
        if (!should_fit || round == FREE_ROUNDS) {
            return status;
        }
    }
}

static rmh_status_t look(struct call *call)
{
    rmh_heap_t *heap = call->hunt.search.heap;
    call->cache = thread_cache(&heap->caches);
    call->is_thorough = call->is_thorough || !may_be_brief(call);
    if (!call->is_thorough) {
        return look_briefly(call);
    }
    uint64_t switches = atom_load(&heap->store.shards.switches, RELAXED);
    rmh_status_t status = look_thoroughly(call);
    call->cache = thread_cache(&heap->caches);
    if (call->cache) {
        size_t share = atom_load(&heap->pools.registered_bytes, RELAXED) / BRIEF_SHARE;
        call->cache->evictor.brief_bytes = status == RMH_ERR_FULL ? share : 0;
        call->cache->evictor.least_spent = share / BRIEF_CALLS;
        call->cache->evictor.switches = switches;
    }
    return status;
}

/* After the callback, for a victim that was not caught: notes whether it has stayed. */
static void note_outcome(struct call *call, const rmh_victim_t *victim)
{
    struct search *search = &call->hunt.search;
    if (span_is_live(&search->heap->store.map, (uintptr_t)victim->address)) {
        search_note_stay(search, victim);
    }
    call->has_evicted = true;
}

/* Offers `near` by itself, where it is in no window. Returns whether there was such a block. */
static bool offer_near(struct call *call)
{
    struct search *search = &call->hunt.search;
    const struct map *map = &search->heap->store.map;
    rmh_block_t block;
    call->has_offered_near = true;
    if (rmh_block_of(search->heap, call->asked.near, &block) != RMH_OK) {
        return false;
    }
    uintptr_t address = (uintptr_t)block.address;
    rmh_victim_t victim = {block.address, block.size,
                           tag_of(map, address, block.size, span_state_now(map, address))};
    if (search_cost(search, &victim) == RMH_KEEP) {
        return false;
    }
    call->evict(call->asked.context, &victim);
    note_outcome(call, &victim);
    return true;
}

static bool evict_part(struct call *call, struct part *part)
{
    uintptr_t address = (uintptr_t)part->victim.address;
    if (atom_load(part->claim, SEQ_CST) == address) {
        call->evict(call->asked.context, &part->victim);
    }
    if (room_catch(&call->hunt.search.heap->store.map, part)) {
        return true;
    }
    note_outcome(call, &part->victim);
    /* The next window should use the room that this one has cleared, if there is any. */
    call->origin = call->asked.near ? address - 1 : address + part->victim.size;
    return false;
}

/* Evicts the room's victims, `near` first, and stops at one that is not caught. */
static void evict_room(struct call *call)
{
    struct part *end = call->room.parts + call->room.count;
    for (struct part *part = call->room.parts; part < end && !call->has_offered_near; part++) {
        size_t offset = (uintptr_t)call->asked.near - (uintptr_t)part->victim.address;
        call->has_offered_near = part->claim && offset < part->victim.size;
        if (call->has_offered_near && !evict_part(call, part)) {
            return;
        }
    }
    if (!call->has_offered_near && offer_near(call)) {
        return; /* That may have made room, or a cheaper window. */
    }
    for (struct part *part = call->room.parts; part < end; part++) {
        if (part->claim && !evict_part(call, part)) {
            return;
        }
    }
}

/* Clears the window that the search has found. RMH_ERR_AGAIN if that gives no block. */
static rmh_status_t clear_window(struct call *call)
{
    struct search *search = &call->hunt.search;
    struct slow slow;
    struct batch batch;
    begin_step(call, &slow);
    bool gathered = room_gather(&call->room, search, &slow.op);
    slow_end(&slow, RMH_OK);
    if (gathered) {
        evict_room(call);
    }
    begin_step(call, &slow);
    bool served = room_release(&call->room, search, &batch, &slow.op);
    if (served) {
        op_count(&slow.op, COUNT_UNCACHED_ALLOC);
    }
    if (served && call->cache) {
        call->cache->evictor.hand = batch.base + (first_bit(batch.bits) + 1) * batch.size;
    }
    slow_end(&slow, RMH_OK);
    return served ? deliver(call, &batch) : RMH_ERR_AGAIN;
}

/* Evicts from pools that the next look can recycle. The list doubles, so rounds are few. */
static rmh_status_t clear_pools(struct call *call)
{
    struct victims *victims = &call->hunt.victims;
    victims->capacity = max_size(FIRST_VICTIMS, 2 * victims->count);
    victims->count = 0;
    victims->list = malloc(victims->capacity * sizeof *victims->list);
    rmh_status_t status = victims->list ? hunt_whole_pools(&call->hunt) : hunt_fail_for_memory();
    bool may_fit = status == RMH_OK || status == RMH_ERR_BUSY || status == RMH_ERR_AGAIN;
    bool has_offered = may_fit && !call->has_offered_near && offer_near(call);
    for (size_t i = 0; status == RMH_OK && !has_offered && i < victims->count; i++) {
        call->evict(call->asked.context, &victims->list[i]);
        note_outcome(call, &victims->list[i]);
    }
    free(victims->list);
    return call->has_evicted ? RMH_ERR_AGAIN : status;
}

static void find_window(struct call *call)
{
    rmh_heap_t *heap = call->hunt.search.heap;
    if (call->asked.near) {
        hunt_near(&call->hunt, call->origin);
        return;
    }
    if (call->origin == 0 && call->cache) {
        call->origin = call->cache->evictor.hand;
    }
    if (call->origin == 0) {
        /* Hands that started together would evict each other's newest values. */
        call->origin = hunt_start(heap, atom_add(&heap->hands, 1) * SCATTER);
    }
    hunt_onwards(&call->hunt, call->origin);
}

/* For a call whose look has just found nothing. RMH_ERR_AGAIN if it should look again. */
static rmh_status_t evict_once(struct call *call)
{
    struct search *search = &call->hunt.search;
    bool was_brief = !call->is_thorough;
    call->has_evicted = false;
    /* Blocks in caches would keep the search from places that are as good as free. */
    search->gives_up = was_brief && cache_set_may_hold_blocks(&search->heap->caches);
    find_window(call);
    call->is_thorough = was_brief && (!search->found || (search->gives_up && search->disturbed));
    if (call->is_thorough) {
        return RMH_ERR_AGAIN;
    }
    rmh_status_t status = search->found ? clear_window(call) : clear_pools(call);
    search->minds_claims = true;
    return status == RMH_ERR_AGAIN && search->out_of_memory ? hunt_fail_for_memory() : status;
}

/* Whether to go on after a round that other threads have spoiled. */
static bool may_retry(const struct call *call, unsigned spoiled, struct backoff *contest)
{
    if (call->hunt.search.found) {
        return spoiled <= LOST_ROUNDS_MAX;
    }
    return spoiled <= FREE_ROUNDS ||
           (!(call->flags & RMH_NO_WAIT) && backoff_pause(contest, CONTEST_TIMEOUT));
}

static rmh_status_t evict_until_served(struct call *call)
{
    struct backoff contest = {0};
    unsigned spoiled = 0;
    rmh_status_t status;
    do {
        if ((status = evict_once(call)) != RMH_ERR_AGAIN) {
            return status;
        }
        if (!call->has_evicted && !call->is_thorough && !may_retry(call, ++spoiled, &contest)) {
            return fail(RMH_ERR_BUSY,
                        "cannot make room for {size}: every place has a block that must stay, or "
                        "that another call is evicting; release some, or use rmh_alloc_vector",
                        call->asked.size);
        }
    } while ((status = look(call)) == RMH_ERR_FULL);
    return status;
}

rmh_status_t rmh_alloc_evicting(rmh_heap_t *heap, const rmh_eviction_t *request,
                                rmh_evict_fn *evict, unsigned flags, rmh_block_t *block)
{
    if (!heap) {
        return fail_null("rmh_alloc_evicting", "heap");
    }
    if (!request || !evict) {
        return count_failure(heap, fail_null("rmh_alloc_evicting", request ? "evict" : "request"));
    }
    rmh_eviction_t asked = {0};
    rmh_status_t status = sized_read("rmh_eviction_t", &asked, sizeof asked, request);
    if (status == RMH_OK) {
        status = block_check_request(heap, asked.size, asked.alignment, flags, block);
    }
    if (status != RMH_OK) {
        return count_failure(heap, status);
    }
    struct call call; /* Not zeroed, for the sake of its long lists. */
    hunt_init(&call.hunt, heap, &asked);
    room_init(&call.room);
    call.asked = asked;
    call.evict = evict;
    call.flags = flags;
    call.block = block;
    call.is_thorough = false;
    call.has_offered_near = !asked.near;
    call.origin = (uintptr_t)asked.near;
    struct search *search = &call.hunt.search;
    search->is_exclusive = true;
    if (!request_has_slabs(&search->request)) {
        search->request.size_class = CLASS_NONE; /* A class would take more than the window. */
    }
    struct failure earlier = error_get();
    if ((status = look(&call)) == RMH_ERR_FULL) {
        int cancel_state = sync_cancel_disable();
        status = evict_until_served(&call);
        room_destroy(&call.room);
        search_end(search);
        sync_cancel_restore(cancel_state);
    }
    if (status != RMH_OK) {
        return count_failure(heap, status);
    }
    error_set(earlier);
    return RMH_OK;
}
