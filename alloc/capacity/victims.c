/* rmh_find_victims: whether eviction is what a request needs, and in which pools to look. */
#include "alloc/capacity/victims.h"

#include "alloc/base/sized.h"
#include "alloc/blocks/block.h"
#include "alloc/core/backlog.h"
#include "alloc/core/miss.h"
#include "atomics/sync.h"

#include <stdlib.h>
#include <string.h>

enum {
    ROUNDS_MAX = 8,  /* of searching, while other threads keep changing the window that it finds */
    FIRST_REACH = 4, /* in lengths of the request, once no window that contains `near` will do */
};

void hunt_init(struct hunt *hunt, rmh_heap_t *heap, const rmh_eviction_t *request)
{
    search_init(&hunt->search, heap, request);
    hunt->near = 0;
    hunt->at_provider = false;
    hunt->victims = (struct victims){0};
}

enum verdict hunt_ask(struct hunt *hunt, const struct need *need)
{
    struct slow slow;
    hunt->at_provider = verdict_provider_has_refused(hunt->search.heap, need);
    slow_begin_long(&slow, hunt->search.heap);
    enum verdict verdict = miss_ask(&slow, need, hunt->at_provider, NULL).verdict;
    slow_end(&slow, RMH_OK);
    return verdict;
}

/* The pool around an address, or an empty area unless blocks may be evicted from it. */
static struct area area_around(const rmh_heap_t *heap, uintptr_t address)
{
    sync_read_begin();
    const struct pool *pool = map_pool(&heap->store.map, address);
    struct area area =
        may_evict_from(pool) ? (struct area){pool->pages, pool->kind} : (struct area){0};
    sync_read_end();
    return area;
}

/* Lists the pools by id, starting with the one that contains `near` and wrapping round. */
static struct candidate *list_pools(const rmh_heap_t *heap, uintptr_t near, size_t *count)
{
    size_t capacity = 1;
    sync_read_begin();
    FOR_EACH_POOL (pool, &heap->store.pools) {
        capacity++;
    }
    struct candidate *pools = calloc(capacity, sizeof *pools);
    *count = 0;
    const struct pool *start = map_pool(&heap->store.map, near);
    for (int lap = 0; lap < 2 && pools; lap++) {
        FOR_EACH_POOL (pool, &heap->store.pools) {
            bool earlier = start && pool->region.id < start->region.id;
            if (earlier == lap && may_evict_from(pool) && *count < capacity) {
                pools[(*count)++] =
                    (struct candidate){.area = {pool->pages, pool->kind}, .is_near = pool == start};
            }
        }
    }
    sync_read_end();
    return pools;
}

static bool goes_on(const struct search *search)
{
    return !search->found && !(search->gives_up && search->disturbed);
}

/* Looks ever further, so the time is in proportion to the distance to a window that will do. */
static void search_outwards(struct search *search, struct area area, uintptr_t address)
{
    expects(!search->found);
    size_t reach = FIRST_REACH * request_pages(&search->request);
    do {
        search_around(search, area, address, reach);
        reach *= 4;
    } while (goes_on(search) && reach / 4 < run_length(area.pages));
}

/* The windows that start within the request's length of `page`, or else the next that will do. */
static void search_onwards(struct search *search, struct area area, size_t page)
{
    size_t length = request_pages(&search->request);
    search->floor = page;
    uintptr_t address = min_size(page + length - 1, area.pages.end - 1) * PAGE_BYTES;
    search_around(search, area, address, 0);
    if (search->has_windows && goes_on(search)) {
        search_outwards(search, area, address);
    }
    search->floor = 0;
}

/* Starts a hunt afresh. Returns the area around its origin. */
static struct area begin_hunt(struct hunt *hunt, uintptr_t origin)
{
    struct search *search = &hunt->search;
    struct area area = area_around(search->heap, origin);
    search->found = search->has_windows = search->disturbed = false;
    hunt->near = area.pages.end != 0 ? origin : 0;
    return area;
}

/* The pools for a hunt that must go beyond its first, or none. */
static struct candidate *other_pools(struct hunt *hunt, size_t *count)
{
    *count = 0;
    if (!goes_on(&hunt->search)) {
        return NULL;
    }
    struct candidate *pools = list_pools(hunt->search.heap, hunt->near, count);
    hunt->search.out_of_memory |= !pools;
    return pools;
}

void hunt_near(struct hunt *hunt, uintptr_t near)
{
    struct search *search = &hunt->search;
    struct area area = begin_hunt(hunt, near);
    if (hunt->near) {
        search_around(search, area, near, 0);
    }
    if (search->has_windows && goes_on(search)) {
        search_outwards(search, area, near);
    }
    size_t count;
    struct candidate *pools = other_pools(hunt, &count);
    for (size_t i = 0; i < count; i++) {
        struct run pages = pools[i].area.pages;
        if (!hunt->near && !search->is_exclusive) {
            search_around(search, pools[i].area, pages.first * PAGE_BYTES, run_length(pages));
        } else if (!pools[i].is_near && goes_on(search)) {
            /* Start at a scattered page, or the pool's first blocks would always be evicted. */
            size_t scattered = near * SCATTER >> 24;
            search_outwards(search, pools[i].area,
                            (pages.first + scattered % run_length(pages)) * PAGE_BYTES);
        }
    }
    free(pools);
}

void hunt_onwards(struct hunt *hunt, uintptr_t hand)
{
    struct search *search = &hunt->search;
    /* A hand at the end of a pool goes on to the next by id, whatever follows by address. */
    struct area area = begin_hunt(hunt, hand - 1);
    if (hunt->near && hand / PAGE_BYTES < area.pages.end) {
        search_onwards(search, area, hand / PAGE_BYTES);
    }
    size_t count;
    struct candidate *pools = other_pools(hunt, &count);
    for (size_t i = 0; i < count && goes_on(search); i++) {
        area = pools[(i + pools[0].is_near) % count].area;
        search_onwards(search, area, area.pages.first);
    }
    free(pools);
}

uintptr_t hunt_start(const rmh_heap_t *heap, uint64_t fraction)
{
    size_t bytes = atom_load(&heap->pools.registered_bytes, RELAXED);
    size_t offset = (size_t)((__uint128_t)bytes * fraction >> WORD_BITS);
    uintptr_t start = 1; /* in no pool */
    sync_read_begin();
    FOR_EACH_POOL (pool, &heap->store.pools) {
        if (offset < pool->region.length) {
            start = (uintptr_t)pool->region.base + offset + 1;
            break;
        }
        offset -= pool->region.length;
    }
    sync_read_end();
    return start;
}

rmh_status_t hunt_fail_for_memory(void)
{
    return fail(RMH_ERR_NO_MEMORY, "cannot search for victims: there is no memory for the list of "
                                   "candidates; free memory");
}

static rmh_status_t fail_without_window(const struct search *search)
{
    rmh_heap_t *heap = search->heap;
    size_t size = search->request.size;
    if (search->out_of_memory) {
        return hunt_fail_for_memory();
    }
    if (search->disturbed) {
        return RMH_ERR_AGAIN;
    }
    if (!search->has_windows) {
        return refuse_for_short_pools(heap, size, pool_list_longest(&heap->store.pools, false));
    }
    return fail(RMH_ERR_BUSY,
                "cannot make room for {size}: every place has a block that is retained, lent or "
                "deferred, or {text}; release some, or use rmh_alloc_vector",
                size, search->cost ? "costs RMH_KEEP" : "has no tag");
}

/* RMH_ERR_AGAIN, without a sentence, if the window has changed since it was found. */
static rmh_status_t name(struct hunt *hunt, const struct candidate *pools, size_t count)
{
    struct search *search = &hunt->search;
    bool same = !search->found ||
                (search->best.to != 0 && search_name(search, search->best, &hunt->victims));
    for (size_t i = 0; i < count && same; i++) {
        struct run pages = pools[i].area.pages;
        same = search_name(
            search, (struct window){.from = pages.first * PAGE_BYTES, .to = pages.end * PAGE_BYTES},
            &hunt->victims);
    }
    return same && hunt->victims.count != 0 ? RMH_OK : RMH_ERR_AGAIN;
}

rmh_status_t hunt_whole_pools(struct hunt *hunt)
{
    struct search *search = &hunt->search;
    const struct settings *settings = &search->heap->settings;
    expects(!search->found && hunt->victims.count == 0);
    /* No pools are traded for an alignment that a new pool is not sure to give. */
    if (!(settings->flags & RMH_RECYCLE_POOLS) ||
        request_pool_bytes(&search->request) > settings_max_pool_bytes(settings)) {
        return fail_without_window(search);
    }
    size_t count;
    struct candidate *pools = list_pools(search->heap, hunt->near, &count);
    if (!pools) {
        return hunt_fail_for_memory();
    }
    count = search_whole_pools(search, pools, count, hunt->at_provider);
    rmh_status_t status = count != 0 ? name(hunt, pools, count) : fail_without_window(search);
    free(pools);
    return status;
}

/*
 * Takes up the window that the thread's last call named only in part, if the request is the same
 * and the caller has freed that part. Another search for each part would take quadratic time.
 */
static bool resume(struct hunt *hunt, const rmh_eviction_t *asked)
{
    struct search *search = &hunt->search;
    const struct map *map = &search->heap->store.map;
    const struct cache *cache = thread_find_cache(&search->heap->caches);
    const struct evictor *last = cache ? &cache->evictor : NULL;
    if (!last || memcmp(&last->unfinished, asked, sizeof *asked) != 0 ||
        span_is_live(map, last->first_named) || span_is_live(map, last->last_named) ||
        area_around(search->heap, last->last_named).pages.end * PAGE_BYTES < last->window_end) {
        return false;
    }
    search->best = (struct window){.from = last->last_named, .to = last->window_end};
    search->found = true;
    return true;
}

static void remember(const struct hunt *hunt, const rmh_eviction_t *asked)
{
    const struct victims *victims = &hunt->victims;
    bool unfinished = hunt->search.found && victims->count == victims->capacity;
    struct cache *cache = thread_find_cache(&hunt->search.heap->caches);
    if (cache) {
        cache->evictor.unfinished = unfinished ? *asked : (rmh_eviction_t){0};
    }
    if (cache && unfinished) {
        cache->evictor.first_named = (uintptr_t)victims->list[0].address;
        cache->evictor.last_named = (uintptr_t)victims->list[victims->count - 1].address;
        cache->evictor.window_end = hunt->search.best.to;
    }
}

static rmh_status_t hunt_once(struct hunt *hunt, const rmh_eviction_t *asked)
{
    hunt->victims.count = 0;
    if (resume(hunt, asked) && name(hunt, NULL, 0) == RMH_OK) {
        return RMH_OK;
    }
    hunt->victims.count = 0;
    hunt_near(hunt, (uintptr_t)asked->near);
    return hunt->search.found ? name(hunt, NULL, 0) : hunt_whole_pools(hunt);
}

static rmh_status_t find(struct hunt *hunt, const rmh_eviction_t *asked)
{
    rmh_heap_t *heap = hunt->search.heap;
    rmh_status_t last = RMH_OK;
    const struct need need = {hunt->search.request, 1, {terms_for(heap, 0).may, NO_WAITING}};
    for (unsigned round = 0;; round++) {
        enum verdict verdict = hunt_ask(hunt, &need);
        if (verdict == VERDICT_FITS || (need_may(&need, MAY_GROW) && verdict_is_growth(verdict))) {
            hunt->victims.count = 0;
            return RMH_OK;
        }
        if (verdict_is_growth(verdict)) {
            backlog_leave(heap, &need, hunt->at_provider);
        }
        if (verdict != VERDICT_FULL && verdict != VERDICT_PROVIDER_LIMIT &&
            verdict != VERDICT_MEMORY_MOVING) {
            return refuse(heap, "make room for", &need, verdict);
        }
        if (round == ROUNDS_MAX) {
            return refuse(heap, "make room for", &need, VERDICT_MEMORY_MOVING);
        }
        rmh_status_t status = hunt_once(hunt, asked);
        /* Pools may have been trimmed or added since the verdict, so RMH_ERR_TOO_BIG must come
         * twice. */
        bool unsure =
            status == RMH_ERR_TOO_BIG && (last != status || verdict == VERDICT_MEMORY_MOVING);
        if (status != RMH_ERR_AGAIN && !unsure) {
            return status;
        }
        last = status;
    }
}

static rmh_status_t check_arguments(const rmh_heap_t *heap, const rmh_eviction_t *given,
                                    const rmh_victim_t *victims, size_t capacity,
                                    rmh_eviction_t *request)
{
    if (!heap || !given) {
        return fail_null("rmh_find_victims", heap ? "request" : "heap");
    }
    if (!victims) {
        return fail_null("rmh_find_victims", "victims");
    }
    if (capacity == 0) {
        return fail(RMH_ERR_INVALID,
                    "cannot name victims in a list of 0: give a capacity of 1 or more");
    }
    rmh_status_t status = sized_read("rmh_eviction_t", request, sizeof *request, given);
    return status == RMH_OK ? block_check_size(heap, request->size, request->alignment) : status;
}

rmh_status_t rmh_find_victims(rmh_heap_t *heap, const rmh_eviction_t *request,
                              rmh_victim_t *victims, size_t capacity, size_t *count)
{
    if (!count) {
        return fail_null("rmh_find_victims", "count");
    }
    *count = 0;
    rmh_eviction_t asked = {0};
    rmh_status_t status = check_arguments(heap, request, victims, capacity, &asked);
    if (status != RMH_OK) {
        return status;
    }
    struct hunt hunt;
    hunt_init(&hunt, heap, &asked);
    hunt.victims = (struct victims){victims, capacity, 0};
    struct failure earlier = error_get();
    int cancel_state = sync_cancel_disable();
    status = find(&hunt, &asked);
    remember(&hunt, &asked);
    search_end(&hunt.search);
    sync_cancel_restore(cancel_state);
    if (status == RMH_OK) {
        error_set(earlier);
        *count = hunt.victims.count;
    }
    return status;
}
