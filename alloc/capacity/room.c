#include "alloc/capacity/room.h"

#include "alloc/blocks/claim.h"

void room_init(struct room *room)
{
    room->parts = room->first_parts;
    room->count = 0;
    room->capacity = FIRST_PARTS;
}

void room_destroy(struct room *room)
{
    expects(room->count == 0);
    if (room->parts != room->first_parts) {
        free(room->parts);
    }
}

/* Adds a part that is nothing yet, or returns NULL. */
static struct part *add_part(struct room *room, struct search *search)
{
    if (room->count == room->capacity) {
        struct part *parts =
            list_doubled(room->parts, room->first_parts, room->count * sizeof *parts);
        search->out_of_memory |= !parts;
        if (!parts) {
            return NULL;
        }
        room->parts = parts;
        room->capacity *= 2;
    }
    room->parts[room->count] = (struct part){0};
    return &room->parts[room->count++];
}

static bool claim_block(struct room *room, struct search *search, struct span span, size_t index)
{
    struct map *map = &search->heap->store.map;
    struct part *part = add_part(room, search);
    uint64_t cost;
    if (!part || !search_appraise(search, span, index, &part->victim, &cost) || cost == RMH_KEEP) {
        return false;
    }
    uintptr_t address = span_block(span, index);
    size_t size = span_block_size(span);
    atom_u64 *word = map_side_word(map, SIDE_CLAIMS, address, size);
    /* Only the free of a marked block looks for a claim. A shared one may have a single holder. */
    bool is_marked = part->victim.tag != 0;
    if (!word || (!is_marked && !map_side_word(map, SIDE_REFERENCES, address, size))) {
        search->out_of_memory = true;
        return false;
    }
    if (!claim_begin(word, address)) {
        return false;
    }
    part->claim = word;
    return is_marked ? span_is_live(map, address) : span_mark(map, address, BLOCK_SHARED);
}

static bool gather_span(struct room *room, struct search *search, struct span span)
{
    const struct map *map = &search->heap->store.map;
    uint64_t bits = 0;
    if (span_is_slab(span)) {
        struct part *part = add_part(room, search);
        if (!part) {
            return false;
        }
        /* The index finds out for itself that the slab has no free block. */
        bits = atom_swap(slab_word(map, span.base), 0);
        if (bits != 0) {
            /* Only now is the slab sure to stay, and it may be a successor. */
            span = span_at(map, span.base);
            *part = (struct part){.bits = bits, .cut.run = span_run(span)};
        }
    }
    for (size_t index = 0; index < span.blocks; index++) {
        if (!(bits & bit(index)) && !claim_block(room, search, span, index)) {
            return false;
        }
    }
    return true;
}

/* Takes the hole from its start, since only its front can be cut, to `end` at most. */
static bool gather_hole(struct room *room, struct search *search, struct piece piece, size_t end,
                        struct op *op)
{
    struct holes *holes = &search->heap->store.ordinary.holes;
    struct hole hole = hole_of_node(&holes->shards->nodes, piece.node);
    struct run run = word_run(hole.word);
    struct part *part = add_part(room, search);
    end = min_size(end, run.end);
    if (!part || run.first > piece.run.first || run.end != piece.run.end ||
        !holes_cut_outside(holes, hole, end, op)) {
        return false;
    }
    part->cut = (struct cut){{run.first, end}, hole.node};
    return true;
}

bool room_gather(struct room *room, struct search *search, struct op *op)
{
    expects(room->count == 0 && search->found);
    const struct store *store = &search->heap->store;
    struct window window = search->best;
    if (window.first == 0) {
        struct span span = span_of_block(&store->map, window.from);
        size_t offset = window.from - span.base;
        return offset < span.blocks * span_block_size(span) &&
               claim_block(room, search, span, offset / span_block_size(span));
    }
    size_t page = window.from / PAGE_BYTES;
    struct run rest = {page != 0 ? min_size(page, window.first) : window.first,
                       window.first + request_pages(&search->request)};
    /* A hole that a take has cut is named at its end alone. */
    struct piece piece = {
        .node = page > rest.first ? hole_ending_at(&store->ordinary.holes, page).node : 0};
    for (; rest.first < rest.end; rest.first = piece.run.end) {
        if (!store_first_piece(store, rest, &piece) || piece.run.first != rest.first ||
            !(piece.span.blocks ? gather_span(room, search, piece.span)
                                : gather_hole(room, search, piece, rest.end, op))) {
            return false;
        }
    }
    return true;
}

bool room_catch(struct map *map, struct part *part)
{
    size_t pages = claim_end(part->claim);
    part->claim = NULL;
    if (pages == 0) {
        return false;
    }
    /* The block may be a successor of the one that was claimed, so its span is read afresh. */
    uintptr_t address = (uintptr_t)part->victim.address;
    size_t first = address / PAGE_BYTES;
    struct span span =
        part->victim.size < 2 * SLAB_BLOCK_MAX ? span_of_block(map, address) : (struct span){0};
    if (span_is_slab(span)) {
        part->bits = bit((address - span.base) / span.slab_block);
        part->cut.run = span_run(span);
    } else {
        part->cut = (struct cut){{first, first + pages}, span_destroy(map, address)};
    }
    return true;
}

static void give_back(struct store *store, const struct part *part, struct op *op)
{
    uintptr_t base = part->cut.run.first * PAGE_BYTES;
    if (part->bits != 0) {
        store_release(store, span_at(&store->map, base), part->bits, op);
    } else if (base != 0) {
        holes_give(map_pool_of_held(&store->map, base), part->cut.run, part->cut.cut_from, op);
    }
}

/* Adds a part to the one before, if both are of one slab, or are pages that touch in one pool. */
static bool merge(const struct map *map, struct part *last, const struct part *part)
{
    struct run run = part->cut.run;
    if (last->bits != 0 && part->bits != 0 && last->cut.run.first == run.first) {
        last->bits |= part->bits;
        return true;
    }
    if (last->bits != 0 || part->bits != 0 || last->cut.run.end != run.first ||
        map_pool_of_held(map, (run.first - 1) * PAGE_BYTES) !=
            map_pool_of_held(map, run.first * PAGE_BYTES)) {
        return false;
    }
    last->cut = (struct cut){run_joined(last->cut.run, run), part->cut.cut_from};
    return true;
}

/* Ends the claims, drops the parts that are nothing, and merges the rest. */
static void merge_all(struct room *room, struct map *map)
{
    struct part *last = NULL;
    for (struct part *part = room->parts; part < room->parts + room->count; part++) {
        if (part->claim) {
            room_catch(map, part);
        }
        if (part->cut.run.end != 0 && !(last && merge(map, last, part))) {
            last = last ? last + 1 : room->parts;
            *last = *part;
        }
    }
    room->count = last ? (size_t)(last + 1 - room->parts) : 0;
}

/* Turns each slab that is wholly in hand into pages. Returns whether there was one. */
static bool retire_slabs(struct room *room, struct store *store, struct op *op)
{
    bool any = false;
    for (struct part *part = room->parts; part < room->parts + room->count; part++) {
        uintptr_t base = part->cut.run.first * PAGE_BYTES;
        struct span span = part->bits != 0 ? span_at(&store->map, base) : (struct span){0};
        if (part->bits != 0 && part->bits == low_bits(span.blocks)) {
            struct arena *arena = store_arena(store, map_pool_of_held(&store->map, base)->kind);
            any = slab_release(&arena->slabs, span, part->bits, op);
            expects(any);
            part->bits = 0;
            part->cut.cut_from = span_destroy(&store->map, base);
        }
    }
    return any;
}

/* If a part can serve the request, takes the block from it and gives back the rest. */
static bool serve(struct store *store, const struct part *part, const struct request *request,
                  struct batch *batch, struct op *op)
{
    uintptr_t base = part->cut.run.first * PAGE_BYTES;
    const struct pool *pool = map_pool_of_held(&store->map, base);
    if (!may_evict_from(pool)) {
        return false;
    }
    if (part->bits == 0) {
        return store_carve(store, pool, part->cut, request, batch, op);
    }
    struct span span = span_at(&store->map, base);
    if (part->bits & (part->bits - 1) || !request_takes_slab_block(request, span.slab_block)) {
        return false;
    }
    *batch = (struct batch){base, span.slab_block, part->bits, span.size_class};
    return true;
}

bool room_release(struct room *room, const struct search *search, struct batch *batch,
                  struct op *op)
{
    struct store *store = &search->heap->store;
    merge_all(room, &store->map);
    if (retire_slabs(room, store, op)) {
        merge_all(room, &store->map);
    }
    bool served = false;
    for (const struct part *part = room->parts; part < room->parts + room->count; part++) {
        if (batch && !served && serve(store, part, &search->request, batch, op)) {
            served = true;
        } else {
            give_back(store, part, op);
        }
    }
    room->count = 0;
    return served;
}
