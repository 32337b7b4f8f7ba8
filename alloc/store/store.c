#include "alloc/store/store.h"

/* For spare nodes in shards, and for holes that are not joined yet. */
enum {
    SPARE_NODES = 4 * NODE_BATCH * HOMES_MAX
};

void store_init(struct store *store, size_t class_bytes_max, const size_t *exact_sizes)
{
    holes_init(&store->ordinary.holes, &store->shards, &store->map, true);
    slabs_init(&store->ordinary.slabs, &store->map);
    holes_init(&store->headroom.holes, &store->shards, &store->map, false);
    slabs_init(&store->headroom.slabs, &store->map);
    holes_init(&store->parked, &store->shards, &store->map, false);
    store->shards.parked = &store->parked;
    store->pools.map = &store->map;
    classes_init(&store->map.classes, class_bytes_max, exact_sizes);
}

void store_destroy(struct store *store)
{
    nodes_destroy(&store->shards.nodes);
    index_destroy(&store->ordinary.slabs.index);
    index_destroy(&store->headroom.slabs.index);
    map_destroy(&store->map);
}

size_t store_resident_bytes(const struct store *store)
{
    return nodes_resident_bytes(&store->shards.nodes) +
           index_resident_bytes(&store->ordinary.slabs.index) +
           index_resident_bytes(&store->headroom.slabs.index) + map_resident_bytes(&store->map);
}

size_t request_block_bytes(const struct request *request)
{
    return request->size_class == CLASS_NONE
               ? round_up(request->size, max_size(request->alignment, PAGE_BYTES))
               : class_size(request->classes, request->size_class);
}

/* Whether less than a unit is made into a slab, and not into blocks of bare pages. */
static bool has_short_slabs(const struct size_class *of)
{
    return of->size % PAGE_BYTES != 0 && (of->size < PAGE_BYTES || !size_is_standard(of->size));
}

size_t request_blocks_in(const struct request *request, size_t pages)
{
    if (request->size_class == CLASS_NONE) {
        size_t stride = request_block_bytes(request) / PAGE_BYTES;
        return (pages + stride - request_pages(request)) / stride;
    }
    /* Whole units, and then what the lesser way makes of the rest. */
    const struct size_class *of = &request->classes->all[request->size_class];
    size_t rest = pages % of->unit_pages;
    return pages / of->unit_pages * of->unit_blocks +
           (has_short_slabs(of) ? rest * PAGE_BYTES / of->size : rest / request_pages(request));
}

/* A way to serve a request from a hole. */
struct way {
    struct want want;
    unsigned size_class;
};

static struct way bare_pages(const struct request *request)
{
    size_t pages = request_pages(request);
    return (struct way){{pages, pages, pages, (request->alignment - 1) / PAGE_BYTES + 1, 0},
                        CLASS_NONE};
}

/* The way that wastes least: whole units of the class, or bare pages if there is no class. */
static struct way best_way(const struct request *request)
{
    unsigned size_class = request->size_class;
    if (size_class == CLASS_NONE) {
        return bare_pages(request);
    }
    const struct size_class *of = &request->classes->all[size_class];
    bool slab = request_has_slabs(request);
    size_t blocks = slab ? request->slab_blocks : min_size(request->keep, request->slab_blocks);
    size_t units = max_size((uint32_t)blocks / of->unit_blocks, 1);
    size_t unit = of->unit_pages;
    return (struct way){{unit, units * unit, unit, 1, units > 1 || slab ? of->size : 0},
                        size_class};
}

/* Where no hole holds a unit: part of one, or the pages of a single block. */
static struct way lesser_way(const struct request *request)
{
    const struct size_class *of = &request->classes->all[request->size_class];
    if (has_short_slabs(of)) {
        return (struct way){{request_pages(request), of->unit_pages, 1, 1, of->size},
                            request->size_class};
    }
    return bare_pages(request);
}

/* A short slab may end in pages that no block reaches, which go back. */
static struct batch make_slab(struct arena *arena, struct cut cut, unsigned size_class, size_t keep,
                              struct op *op)
{
    struct run run = cut.run;
    uint32_t size = (uint32_t)class_size(arena_classes(arena), size_class);
    size_t end = run.end - (uint32_t)(run_length(run) * PAGE_BYTES) % size / PAGE_BYTES;
    if (end != run.end) {
        holes_give(map_pool_of_held(arena->holes.map, end * PAGE_BYTES), (struct run){end, run.end},
                   cut.cut_from, op);
    }
    op_count(op, COUNT_SLAB_CREATED);
    return slab_create(&arena->slabs, (struct run){run.first, end}, cut.cut_from, size_class, keep);
}

ALWAYS_INLINE struct batch make_blocks(struct arena *arena, struct cut cut, unsigned size_class,
                                       size_t keep, struct op *op)
{
    struct run run = cut.run;
    if (size_class == CLASS_NONE) {
        span_create_bare(arena->holes.map, run, cut.cut_from);
        return (struct batch){run.first * PAGE_BYTES, run_length(run) * PAGE_BYTES, 1, CLASS_NONE};
    }
    if (class_has_slabs(arena_classes(arena), size_class)) {
        return make_slab(arena, cut, size_class, keep, op);
    }
    struct batch batch = {run.first * PAGE_BYTES, class_size(arena_classes(arena), size_class), 0,
                          size_class};
    size_t pages = batch.size / PAGE_BYTES;
    for (size_t first = run.first; first < run.end; first += pages) {
        span_create(arena->holes.map, (struct run){first, first + pages}, cut.cut_from, size_class);
        batch.bits = batch.bits << 1 | 1;
    }
    return batch;
}

static void release_in(struct arena *arena, const struct pool *pool, struct span span,
                       uint64_t bits, struct op *op)
{
    if (!span_is_slab(span) || slab_release(&arena->slabs, span, bits, op)) {
        holes_give(pool, span_run(span), span_destroy(arena->holes.map, span.base), op);
    }
}

void store_release(struct store *store, struct span span, uint64_t bits, struct op *op)
{
    expects(span.blocks != 0 && bits != 0);
    const struct pool *pool = map_pool_of_held(&store->map, span.base);
    release_in(store_arena(store, pool->kind), pool, span, bits, op);
}

static bool take_from_slab(struct arena *arena, unsigned size_class, size_t keep,
                           struct batch *batch, struct op *op)
{
    while (slab_take(&arena->slabs, size_class, keep, batch, op)) {
        if (!batch) {
            return true;
        }
        const struct map *map = arena->holes.map;
        const struct pool *pool = map_pool_of_held(map, batch->base);
        if (likely(batch->size_class == size_class && pool_is_serving(pool))) {
            op_count(op, COUNT_SLAB_REUSED);
            return true;
        }
        op_count(op, COUNT_WRONG_CLASS);
        struct span span = span_at(map, batch->base);
        slab_follow_pool(&arena->slabs, span);
        release_in(arena, pool, span, batch->bits, op);
    }
    return false;
}

ALWAYS_INLINE enum found take_from_hole(struct arena *arena, struct way way, size_t keep,
                                        struct batch *batch, struct op *op)
{
    struct cut cut;
    enum found found = holes_take(&arena->holes, &way.want, batch ? &cut : NULL, op);
    if (found == FOUND && batch) {
        *batch = make_blocks(arena, cut, way.size_class, keep, op);
    }
    return found;
}

__attribute__((noinline)) static enum found take_with_class(struct arena *arena,
                                                            const struct request *request,
                                                            struct batch *batch, struct op *op)
{
    if (request_has_slabs(request) &&
        take_from_slab(arena, request->size_class, request->keep, batch, op)) {
        return FOUND;
    }
    struct way best = best_way(request);
    enum found found = take_from_hole(arena, best, request->keep, batch, op);
    if (found == FOUND || lesser_way(request).want.least == best.want.least) {
        return found;
    }
    found = take_from_hole(arena, lesser_way(request), request->keep, batch, op);
    if (found == FOUND && batch) {
        op_count(op, COUNT_SLAB_SHRUNK);
    }
    return found;
}

enum found store_take(struct arena *arena, const struct request *request, struct batch *batch,
                      struct op *op)
{
    expects(request->size != 0 && request->keep != 0);
    return request->size_class == CLASS_NONE
               ? take_from_hole(arena, bare_pages(request), 1, batch, op)
               : take_with_class(arena, request, batch, op);
}

bool store_take_from_slab(struct arena *arena, const struct request *request, struct batch *batch,
                          struct op *op)
{
    return take_from_slab(arena, request->size_class, request->keep, batch, op);
}

struct batch store_make_slab(struct arena *arena, const struct request *request, struct cut cut,
                             struct op *op)
{
    return make_slab(arena, cut, request->size_class, request->keep, op);
}

struct want request_slab_want(const struct request *request)
{
    expects(request_has_slabs(request));
    return best_way(request).want;
}

/* For a new block of a cache: its tag comes next, and then the next cut from the same hole. */
static void prefetch_for_value(const struct map *map, struct run run)
{
    map_prefetch_side(map, SIDE_TAGS, run.first * PAGE_BYTES, run_length(run) * PAGE_BYTES);
    __builtin_prefetch(map_page(map, run.end - 1) + 1, 1);
}

/* A copy of a whole batch would have to wait for the stores to the map, which miss the cache. */
ALWAYS_INLINE void make_block_in(struct arena *arena, struct cut cut, unsigned size_class,
                                 struct batch *batch, struct op *op)
{
    if (size_class != CLASS_NONE) {
        *batch = make_blocks(arena, cut, size_class, 1, op);
        return;
    }
    *batch =
        (struct batch){cut.run.first * PAGE_BYTES, run_length(cut.run) * PAGE_BYTES, 1, CLASS_NONE};
    span_create_bare(arena->holes.map, cut.run, cut.cut_from);
}

bool store_take_nearby(struct arena *arena, const struct request *request, struct batch *batch,
                       struct op *op)
{
    expects(request->keep == 1);
    bool has_slabs = request_has_slabs(request);
    if (has_slabs && take_from_slab(arena, request->size_class, 1, batch, op)) {
        return true;
    }
    struct way way = has_slabs ? lesser_way(request) : bare_pages(request);
    struct cut cut;
    if (!holes_take_nearby(&arena->holes, &way.want, &cut, op)) {
        return false;
    }
    prefetch_for_value(arena->holes.map, cut.run);
    make_block_in(arena, cut, way.size_class, batch, op);
    return true;
}

bool store_take_larger(struct arena *arena, const struct request *request, struct batch *batch,
                       struct op *op)
{
    if (request->size >= SLAB_BLOCK_MAX) {
        return false;
    }
    for (unsigned larger = class_of_size(request->classes, request->size); larger < CLASS_SLAB_END;
         larger++) {
        if (request_takes_slab_block(request, class_size(request->classes, larger)) &&
            take_from_slab(arena, larger, 1, batch, op)) {
            op_count(op, COUNT_LARGER_CLASS);
            return true;
        }
    }
    return false;
}

bool store_resize(struct store *store, struct span span, size_t pages, struct op *op)
{
    expects(!span_is_slab(span) && pages != 0);
    const struct pool *pool = map_pool_of_held(&store->map, span.base);
    struct run old = span_run(span);
    size_t end = old.first + pages;
    struct cut more = {{old.end, end}, span_cut_from(&store->map, span.base)};
    if (end > old.end && (end > pool->pages.end || pool_is_draining(pool) ||
                          !holes_take_at(pool->holes, &more, op))) {
        return false;
    }
    uint8_t state = span_state_now(&store->map, span.base);
    if (state_has(state, BLOCK_TAGGED)) {
        /* A tag's word depends on the length. Relaxed: the new shape releases it. */
        atom_store(map_side_word(&store->map, SIDE_TAGS, span.base, pages * PAGE_BYTES),
                   map_read_side(&store->map, SIDE_TAGS, span.base, span_block_size(span)),
                   RELAXED);
    }
    /* The state is in the shape before the old one goes, so a reader never finds the block free. */
    span_write_bare(&store->map, (struct run){old.first, end}, more.cut_from, state);
    if (span.size_class != CLASS_NONE) {
        /* Release: pairs with span_state_now(), which then reads the shape again. */
        atom_store(map_state(&store->map, span.base), BLOCK_FREE, RELEASE);
    }
    if (end < old.end) {
        holes_give(pool, (struct run){end, old.end}, more.cut_from, op);
    }
    return true;
}

void store_forget(struct store *store, const struct pool *pool)
{
    atom_sub(&store->pages, round_up(run_length(pool->pages), 2));
}

bool store_prepare(struct store *store, struct pool *pool)
{
    struct arena *arena = store_arena(store, pool->kind);
    pool->holes = &arena->holes;
    size_t more = round_up(run_length(pool->pages), 2);
    size_t pages = atom_add(&store->pages, more) + more;
    /* Holes do not touch, so at most every other page starts one. */
    bool prepared = map_prepare(&store->map, (uintptr_t)pool->region.base, pool->region.length) &&
                    nodes_reserve(&store->shards.nodes, pages / 2 + SPARE_NODES) &&
                    slabs_reserve(&arena->slabs, pages);
    if (!prepared) {
        store_forget(store, pool);
    }
    return prepared;
}

bool store_carve(struct store *store, const struct pool *pool, struct cut held,
                 const struct request *request, struct batch *batch, struct op *op)
{
    struct way way = best_way(request);
    if (request->size_class != CLASS_NONE && want_cut(&way.want, held.run).end == 0) {
        way = lesser_way(request);
    }
    struct run run = want_cut(&way.want, held.run);
    if (run.end == 0) {
        return false;
    }
    prefetch_for_value(&store->map, run);
    make_block_in(store_arena(store, pool->kind), (struct cut){run, held.cut_from}, way.size_class,
                  batch, op);
    if (run.first != held.run.first) {
        holes_give(pool, (struct run){held.run.first, run.first}, 0, op);
    }
    if (run.end != held.run.end) {
        holes_give(pool, (struct run){run.end, held.run.end}, held.cut_from, op);
    }
    return true;
}

void store_add(struct store *store, struct pool *pool, const struct request *request,
               struct batch *batch, struct op *op)
{
    expects(!request || request_pool_bytes(request) <= pool->region.length);
    pool_list_insert(&store->pools, pool);
    if (request) {
        store_carve(store, pool, (struct cut){pool->pages, 0}, request, batch, op);
    } else {
        holes_give(pool, pool->pages, 0, op);
    }
}

bool store_first_piece(const struct store *store, struct run pages, struct piece *piece)
{
    /*
     * A page that is in neither is in some thread's hand or cache. Or it is in a hole that the walk
     * has no node for, and then the hole's last page leads to it.
     */
    for (size_t page = pages.first; page < pages.end; page++) {
        piece->span = span_at(&store->map, page * PAGE_BYTES);
        if (piece->span.blocks) {
            piece->run = span_run(piece->span);
            piece->node = span_cut_from(&store->map, piece->span.base);
            return true;
        }
        struct run hole = holes_ahead(&store->ordinary.holes, page, &piece->node);
        if (hole.end != 0 && hole.first <= page) {
            piece->run = (struct run){max_size(hole.first, pages.first), hole.end};
            return true;
        }
    }
    return false;
}

bool store_next_piece(const struct store *store, const struct pool *pool, struct piece *piece)
{
    struct run rest = {max_size(piece->run.end, pool->pages.first), pool->pages.end};
    bool found = store_first_piece(store, rest, piece);
    piece->run.end = min_size(piece->run.end, pool->pages.end);
    return found;
}

/* Gives back the blocks at the start of a list that share a slab. Returns the next entry. */
static void *const *release_slab(struct store *store, size_t size, void *const *entry,
                                 void *const *end, struct op *op)
{
    struct span span = span_of_block(&store->map, (uintptr_t)*entry);
    /* Multiplying by this divides an offset exactly, because the offset is a small multiple. */
    uint64_t inverse = UINT32_MAX / (uint32_t)size + 1;
    uint64_t bits = 0;
    for (; entry < end && span_contains(span, (uintptr_t)*entry); entry++) {
        bits |= bit(((uintptr_t)*entry - span.base) * inverse >> 32);
    }
    store_release(store, span, bits, op);
    return entry;
}

/* Gives back the blocks of whole pages at the start of a list that touch. Returns the next. */
static void *const *release_run(struct store *store, size_t size, void *const *entry,
                                void *const *end, struct op *op)
{
    const struct pool *pool = map_pool_of_held(&store->map, (uintptr_t)*entry);
    size_t first = (uintptr_t)*entry / PAGE_BYTES;
    size_t pages = size / PAGE_BYTES;
    struct run run = {first, first};
    uint32_t cut_from = 0; /* of the run's last block */
    for (; entry < end; entry++) {
        first = (uintptr_t)*entry / PAGE_BYTES;
        if (first == run.end && first != pool->pages.end) {
            run.end += pages;
        } else if (first + pages == run.first && run.first != pool->pages.first) {
            run.first = first;
        } else {
            break;
        }
        uint32_t node = span_destroy(&store->map, (uintptr_t)*entry);
        cut_from = first + pages == run.end ? node : cut_from;
    }
    holes_give(pool, run, cut_from, op);
    return entry;
}

void store_release_blocks(struct store *store, unsigned size_class, void *const *entry,
                          size_t count, struct op *op)
{
    expects(size_class != CLASS_NONE && count != 0);
    size_t size = class_size(&store->map.classes, size_class);
    for (void *const *end = entry + count; entry < end;) {
        entry = size % PAGE_BYTES != 0 ? release_slab(store, size, entry, end, op)
                                       : release_run(store, size, entry, end, op);
    }
    op_count(op, COUNT_SPILL);
}
