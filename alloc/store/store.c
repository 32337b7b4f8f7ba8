#include "alloc/store/store.h"

#include "atomics/bitmap.h"
#include "atomics/sync.h"

/* The pools that a search covers: the listed ones from `first` on, or one that is not listed. */
struct search {
    struct map *map;
    struct pool *first;
    struct batch *batch;
    struct transit *transit;
    bool headroom; /* only the headroom's pools, or else only the others */
};

static bool covers(const struct search *search, const struct pool *pool)
{
    return (pool->kind == POOL_HEADROOM) == search->headroom;
}

struct request request_for(size_t size, size_t alignment)
{
    struct request request = {max_size(size, 1), max_size(alignment, 1), CLASS_NONE, 1, 1, false};
    if (request.size <= CLASS_BYTES_MAX && request.alignment <= PAGE_BYTES) {
        request.size_class = class_of_size(((request.size - 1) | (request.alignment - 1)) + 1);
    }
    return request;
}

static size_t bare_pages(const struct request *request)
{
    return divide_up(request->size, PAGE_BYTES);
}

size_t request_pool_bytes(const struct request *request)
{
    return (bare_pages(request) - 1) * PAGE_BYTES + max_size(request->alignment, PAGE_BYTES);
}

size_t request_block_bytes(const struct request *request)
{
    return request->size_class == CLASS_NONE ? request_pool_bytes(request)
                                             : class_size(request->size_class);
}

static size_t pages_for(unsigned size_class, size_t blocks)
{
    return divide_up(blocks * class_size(size_class), PAGE_BYTES);
}

static bool take_from_old_slab(const struct search *search, unsigned size_class)
{
    if (size_class == CLASS_NONE || size_class >= CLASS_SHARED_END) {
        return false;
    }
    for (struct pool *pool = search->first; pool; pool = pool_list_follow(&pool->next)) {
        if (summary_bound(&pool->slabs[size_class].summary) != 0 && covers(search, pool) &&
            slab_take(search->map, pool, size_class, search->batch, search->transit)) {
            return true;
        }
    }
    return false;
}

static bool create_slab_in(const struct search *search, struct pool *pool, unsigned size_class,
                           size_t pages, size_t alignment)
{
    size_t page_alignment = divide_up(alignment, PAGE_BYTES);
    size_t origin = pool_address(pool, 0) / PAGE_BYTES;
    for (size_t page;
         (page = runs_find(&pool->pages, pages, page_alignment, origin)) != NOT_FOUND;) {
        transit_open(search->transit);
        if (runs_claim(&pool->pages, page, pages)) {
            *search->batch = slab_create(search->map, pool_address(pool, page), pages, size_class);
            transit_note(search->transit, EVENT_SLAB_CREATED);
            return true;
        }
        transit_note(search->transit, EVENT_CLAIM_LOST);
    }
    return false;
}

static bool create_slab(const struct search *search, unsigned size_class, size_t pages,
                        size_t alignment)
{
    for (struct pool *pool = search->first; pool; pool = pool_list_follow(&pool->next)) {
        if (runs_may_fit(&pool->pages, pages) && covers(search, pool) &&
            create_slab_in(search, pool, size_class, pages, alignment)) {
            return true;
        }
    }
    return false;
}

static bool take_bare_pages(const struct search *search, const struct request *request)
{
    return create_slab(search, CLASS_NONE, bare_pages(request), request->alignment);
}

/* Halves the slab in whole units, which waste nothing, and last tries a single block. */
static bool take_from_new_slab(const struct search *search, const struct request *request)
{
    unsigned size_class = request->size_class;
    if (size_class == CLASS_NONE) {
        return take_bare_pages(search, request);
    }
    size_t unit = class_unit_blocks(size_class);
    for (size_t units = max_size(request->slab_blocks / unit, 1); units > 0; units /= 2) {
        if (create_slab(search, size_class, pages_for(size_class, units * unit), 1)) {
            return true;
        }
    }
    if (unit == 1 || !create_slab(search, size_class, pages_for(size_class, 1), 1)) {
        return false;
    }
    transit_note(search->transit, EVENT_SLAB_SHRUNK);
    return true;
}

/* Only where that saves pages: a small block must not take a whole page that could be a slab. */
static bool take_unrounded(const struct search *search, const struct request *request)
{
    return request->size_class != CLASS_NONE &&
           bare_pages(request) < pages_for(request->size_class, 1) &&
           take_bare_pages(search, request);
}

static bool take_from_larger_class(const struct search *search, const struct request *request)
{
    if (request->size_class == CLASS_NONE) {
        return false;
    }
    for (unsigned larger = request->size_class + 1; larger < CLASS_SHARED_END; larger++) {
        if (class_size(larger) % request->alignment == 0 && take_from_old_slab(search, larger)) {
            transit_note(search->transit, EVENT_LARGER_CLASS);
            return true;
        }
    }
    return false;
}

/* Keeps the lowest blocks of the batch and gives the rest back. */
static void keep_only(const struct search *search, size_t keep)
{
    struct batch rest = *search->batch;
    if (keep >= rest.slab.blocks) {
        return;
    }
    for (; keep > 0 && rest.bits; keep--) {
        rest.bits &= rest.bits - 1;
    }
    if (rest.bits) {
        search->batch->bits &= ~rest.bits;
        slab_release(search->map, rest, search->transit);
    }
}

static bool take(const struct search *search, const struct request *request, bool any)
{
    bool taken =
        take_from_old_slab(search, request->size_class) || take_from_new_slab(search, request) ||
        (any && (take_unrounded(search, request) || take_from_larger_class(search, request)));
    if (taken) {
        keep_only(search, request->keep);
    }
    return taken;
}

static bool take_listed(struct store *store, const struct request *request, bool any,
                        struct batch *batch, struct transit *transit)
{
    sync_read_begin();
    struct search search = {&store->map, pool_list_follow(&store->pools.first), batch, transit,
                            false};
    bool taken = take(&search, request, any);
    if (!taken && any && request->headroom) {
        struct request frugal = *request;
        frugal.slab_blocks = 1;
        search.headroom = true;
        taken = take(&search, &frugal, true);
    }
    sync_read_end();
    return taken;
}

bool store_take(struct store *store, const struct request *request, struct batch *batch,
                struct transit *transit)
{
    return take_listed(store, request, false, batch, transit);
}

bool store_take_any(struct store *store, const struct request *request, struct batch *batch,
                    struct transit *transit)
{
    return take_listed(store, request, true, batch, transit);
}

/* A hint may be stale, so this also looks at the slab's word, and goes on to the next hint. */
static bool has_free_block(const struct map *map, const struct pool *pool, unsigned size_class)
{
    const struct hints *hints = &pool->slabs[size_class];
    size_t end = summary_bound(&hints->summary) != 0 ? pool->pages.length : 0;
    for (size_t page = 0; (page = bitmap_next(hints->words, true, page, end)) < end; page++) {
        struct slab slab = slab_at(map, pool_address(pool, page));
        if (slab.size_class == size_class && slab_free_bits(map, slab)) {
            return true;
        }
    }
    return false;
}

static bool fits_in(const struct map *map, struct pool *pool, const struct request *request)
{
    size_t origin = pool_address(pool, 0) / PAGE_BYTES;
    if (runs_find(&pool->pages, bare_pages(request), divide_up(request->alignment, PAGE_BYTES),
                  origin) != NOT_FOUND) {
        return true;
    }
    for (unsigned size_class = request->size_class;
         size_class != CLASS_NONE && size_class < CLASS_SHARED_END; size_class++) {
        if (class_size(size_class) % request->alignment == 0 &&
            has_free_block(map, pool, size_class)) {
            return true;
        }
    }
    return false;
}

bool store_fits(struct store *store, const struct request *request)
{
    bool fits = false;
    sync_read_begin();
    FOR_EACH_POOL (pool, &store->pools) {
        fits = fits || (pool->kind != POOL_HEADROOM && fits_in(&store->map, pool, request));
    }
    sync_read_end();
    return fits;
}

size_t store_free_bytes(const struct store *store, size_t enough)
{
    size_t bytes = 0;
    sync_read_begin();
    FOR_EACH_POOL (pool, &store->pools) {
        struct stretch run = {0};
        while (pool->kind != POOL_HEADROOM && bytes < enough &&
               runs_next_stretch(&pool->pages, &run)) {
            bytes += run.length * PAGE_BYTES;
        }
    }
    sync_read_end();
    return bytes;
}

struct batch store_take_first(struct store *store, struct pool *pool, const struct request *request,
                              struct transit *transit)
{
    struct batch batch = {0};
    take(&(struct search){&store->map, pool, &batch, transit, false}, request, true);
    return batch;
}

void store_release(struct store *store, uintptr_t address, struct transit *transit)
{
    struct slab slab = slab_of_block(&store->map, address);
    struct batch batch = {slab, bit((address - slab.base) / slab_block_size(slab))};
    sync_read_begin();
    slab_release(&store->map, batch, transit);
    sync_read_end();
}

size_t store_blocks_in_run(const struct request *request, size_t pages)
{
    unsigned size_class = request->size_class;
    if (size_class == CLASS_NONE) {
        return pages / bare_pages(request);
    }
    size_t unit = class_unit_blocks(size_class);
    size_t unit_pages = pages_for(size_class, unit);
    size_t least_pages = pages_for(size_class, 1);
    size_t least_blocks = least_pages * PAGE_BYTES / class_size(size_class);
    return pages / unit_pages * unit + pages % unit_pages / least_pages * least_blocks;
}
