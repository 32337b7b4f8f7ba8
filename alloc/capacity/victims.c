/* rmh_find_victims: whether eviction is what a request needs, and in which pools to look. */
#include "alloc/base/sized.h"
#include "alloc/blocks/block.h"
#include "alloc/capacity/search.h"
#include "alloc/core/backlog.h"
#include "alloc/core/miss.h"
#include "alloc/pools/trim.h"
#include "atomics/sync.h"

#include <stdlib.h>

enum {
    ROUNDS_MAX = 8,  /* of searching, while other threads keep changing the window that it finds */
    FIRST_REACH = 4, /* in lengths of the request, once no window that contains `near` will do */
};

/* One call of rmh_find_victims. */
struct hunt {
    struct search search;
    uintptr_t near; /* 0 unless it is in a pool */
    bool at_provider;
    struct victims victims;
};

/* The verdict that an allocation would act on, once it had drained the caches. */
static enum verdict ask(rmh_heap_t *heap, const struct need *need, bool refused)
{
    struct slow slow;
    slow_begin_long(&slow, heap);
    enum verdict verdict = miss_ask(&slow, need, refused, NULL).verdict;
    slow_end(&slow, RMH_OK);
    return verdict;
}

static bool may_evict_from(const struct pool *pool)
{
    expects(sync_is_reading());
    return pool && atom_load(&pool->published, SEQ_CST) && !pool_is_retired(pool) &&
           pool->kind != POOL_HEADROOM && pool_is_serving(pool);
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

/* Looks ever further, so the time is in proportion to the distance to a window that will do. */
static void search_outwards(struct search *search, struct area area, uintptr_t address)
{
    expects(!search->found);
    size_t reach = FIRST_REACH * request_pages(&search->request);
    do {
        search_around(search, area, address, reach);
        reach *= 4;
    } while (!search->found && reach / 4 < run_length(area.pages));
}

static void search_other_pools(struct hunt *hunt, const struct candidate *pools, size_t count)
{
    struct search *search = &hunt->search;
    for (const struct candidate *pool = pools; pool < pools + count; pool++) {
        struct run pages = pool->area.pages;
        if (!hunt->near) {
            search_around(search, pool->area, pages.first * PAGE_BYTES, run_length(pages));
        } else if (!pool->is_near && !search->found) {
            /* Start at a scattered page, or the pool's first blocks would always be evicted. */
            size_t scattered = hunt->near * UINT64_C(0x9e3779b97f4a7c15) >> 24;
            search_outwards(search, pool->area,
                            (pages.first + scattered % run_length(pages)) * PAGE_BYTES);
        }
    }
}

static rmh_status_t fail_for_memory(void)
{
    return fail(RMH_ERR_NO_MEMORY, "cannot search for victims: there is no memory for the list of "
                                   "candidates; free memory");
}

static rmh_status_t fail_without_window(const struct search *search)
{
    rmh_heap_t *heap = search->heap;
    size_t size = search->request.size;
    if (search->out_of_memory) {
        return fail_for_memory();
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

static rmh_status_t hunt_once(struct hunt *hunt, uintptr_t near)
{
    struct search *search = &hunt->search;
    rmh_heap_t *heap = search->heap;
    struct area area = area_around(heap, near);
    search->found = search->has_windows = search->disturbed = false;
    hunt->victims.count = 0;
    hunt->near = area.pages.end != 0 ? near : 0;
    if (hunt->near) {
        search_around(search, area, near, 0);
    }
    if (search->has_windows && !search->found) {
        search_outwards(search, area, near);
    }
    if (search->found) {
        return name(hunt, NULL, 0);
    }
    size_t count;
    struct candidate *pools = list_pools(heap, hunt->near, &count);
    if (!pools) {
        return fail_for_memory();
    }
    search_other_pools(hunt, pools, count);
    /* No pools are traded for an alignment that a new pool is not sure to give. */
    bool recycle = !search->found && heap->settings.flags & RMH_RECYCLE_POOLS &&
                   request_pool_bytes(&search->request) <= settings_max_pool_bytes(&heap->settings);
    count = recycle ? search_whole_pools(search, pools, count, hunt->at_provider) : 0;
    rmh_status_t status =
        search->found || count != 0 ? name(hunt, pools, count) : fail_without_window(search);
    free(pools);
    return status;
}

static rmh_status_t find(struct hunt *hunt, uintptr_t near)
{
    rmh_heap_t *heap = hunt->search.heap;
    rmh_status_t last = RMH_OK;
    const struct need need = {hunt->search.request, 1, {terms_for(heap, 0).may, NO_WAITING}};
    for (unsigned round = 0;; round++) {
        hunt->at_provider = verdict_provider_has_refused(heap, &need);
        enum verdict verdict = ask(heap, &need, hunt->at_provider);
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
        rmh_status_t status = hunt_once(hunt, near);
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
    struct hunt hunt = {
        .search = {.heap = heap,
                   .request = request_for(&heap->store, asked.size, asked.alignment),
                   .cost = asked.cost,
                   .context = asked.context},
        .victims = {victims, capacity, 0},
    };
    struct failure earlier = error_get();
    int cancel_state = sync_cancel_disable();
    status = find(&hunt, (uintptr_t)asked.near);
    search_end(&hunt.search);
    sync_cancel_restore(cancel_state);
    if (status == RMH_OK) {
        error_set(earlier);
        *count = hunt.victims.count;
    }
    return status;
}
