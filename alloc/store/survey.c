#include "alloc/store/survey.h"

size_t survey_slab_bytes(struct arena *arena)
{
    size_t bytes = 0;
    for (unsigned size_class = 1; size_class < CLASS_SLAB_END; size_class++) {
        bytes += slabs_free_blocks(&arena->slabs, size_class, SIZE_MAX) *
                 class_size(arena_classes(arena), size_class);
    }
    return bytes;
}

struct tally {
    const struct map *map; /* if empty pools are left out */
    const struct request *request;
    size_t blocks;
    size_t enough;
};

static bool add_blocks(void *context, struct hole found)
{
    struct tally *tally = context;
    struct run hole = word_run(found.word);
    const struct pool *pool = tally->map ? map_pool(tally->map, hole.first * PAGE_BYTES) : NULL;
    if (!pool || pool->kind != POOL_ORDINARY || run_length(pool->pages) != run_length(hole)) {
        size_t first = round_up(hole.first, divide_up(tally->request->alignment, PAGE_BYTES));
        tally->blocks += request_blocks_in(tally->request, hole.end - min_size(first, hole.end));
    }
    return tally->blocks < tally->enough;
}

static size_t unit_pages(const struct request *request)
{
    return request->size_class == CLASS_NONE
               ? request_block_bytes(request) / PAGE_BYTES
               : request->classes->all[request->size_class].unit_pages;
}

/*
 * Two lower bounds, of which it returns the better. Each hole is as long as its class's shortest.
 * And of all the pages, each hole wastes less than one unit and its alignment.
 */
static size_t blocks_at_least(struct holes *holes, const struct request *request)
{
    size_t counts[HOLE_CLASSES];
    if (!holes_count(holes, counts)) {
        return 0;
    }
    size_t slack = divide_up(request->alignment, PAGE_BYTES) - 1;
    size_t unit = unit_pages(request);
    size_t by_class = 0;
    size_t wasted = 0;
    for (unsigned in_class = 1; in_class < HOLE_CLASSES; in_class++) {
        if (counts[in_class] != 0) {
            size_t pages = class_shortest(in_class) - min_size(class_shortest(in_class), slack);
            by_class += counts[in_class] * request_blocks_in(request, pages);
            wasted += counts[in_class] * min_size(class_longest(in_class), unit - 1 + slack);
        }
    }
    size_t pages = holes_total(holes).pages;
    size_t units = (pages - min_size(pages, wasted)) / unit;
    return max_size(by_class, units * request_blocks_in(request, unit));
}

size_t survey_blocks(struct arena *arena, const struct request *request, size_t enough,
                     bool with_empty_pools)
{
    if (with_empty_pools && blocks_at_least(&arena->holes, request) >= enough) {
        return enough;
    }
    struct tally tally = {with_empty_pools ? NULL : arena->holes.map, request, 0, enough};
    size_t in_slabs = request_has_slabs(request)
                          ? slabs_free_blocks(&arena->slabs, request->size_class, enough)
                          : 0;
    sync_read_begin();
    size_t alignment = divide_up(request->alignment, PAGE_BYTES);
    do {
        tally.blocks = in_slabs;
    } while (!holes_visit(&arena->holes, request_pages(request), alignment, add_blocks, &tally));
    sync_read_end();
    return min_size(tally.blocks, enough);
}

size_t survey_spare_blocks(struct arena *arena, const struct request *request, size_t enough,
                           struct survey_memory *last)
{
    expects(request->alignment <= PAGE_BYTES && request->size % PAGE_BYTES == 0);
    size_t block_pages = request_block_bytes(request) / PAGE_BYTES;
    struct holes_total now = holes_total(&arena->holes);
    uint64_t edits = now.changes - now.pages; /* times 2 to the power of TALLY_BITS */
    if (last->size == request->size && !request_has_slabs(request)) {
        /* An edit of a hole changes the pages that no block can use by less than two units. */
        size_t lost = ((edits - last->edits) >> TALLY_BITS) * 2 * unit_pages(request);
        if (now.pages >= enough * block_pages + last->wasted_pages + lost) {
            return enough;
        }
    }
    if (blocks_at_least(&arena->holes, request) >= enough) {
        return enough;
    }
    size_t blocks = survey_blocks(arena, request, SIZE_MAX, true);
    size_t pages = max_size(now.pages, holes_total(&arena->holes).pages);
    *last =
        (struct survey_memory){request->size, pages - min_size(pages, blocks * block_pages), edits};
    return min_size(blocks, enough);
}

static size_t longest_in_slabs(struct arena *arena, size_t alignment)
{
    for (unsigned size_class = CLASS_SLAB_END - 1; size_class != CLASS_NONE; size_class--) {
        size_t size = class_size(arena_classes(arena), size_class);
        if (size % alignment == 0 && slabs_free_blocks(&arena->slabs, size_class, 1) != 0) {
            return size;
        }
    }
    return 0;
}

size_t survey_longest(struct arena *arena, size_t alignment, size_t enough)
{
    size_t bytes = PAGE_BYTES * holes_longest(&arena->holes, divide_up(alignment, PAGE_BYTES),
                                              divide_up(enough, PAGE_BYTES));
    return bytes < min_size(enough, SLAB_BLOCK_MAX)
               ? max_size(bytes, longest_in_slabs(arena, alignment))
               : bytes;
}

size_t survey_most_bytes(struct arena *arena, size_t count, size_t least)
{
    size_t in_slab = longest_in_slabs(arena, 1);
    size_t bytes = in_slab * (in_slab >= least ? min_size(count, ADDRESS_LIMIT / BLOCK_MIN) : 1);
    size_t counts[HOLE_CLASSES];
    holes_count(&arena->holes, counts);
    for (unsigned in_class = HOLE_CLASSES - 1; in_class != 0 && count != 0; in_class--) {
        size_t each = class_longest(in_class) * PAGE_BYTES;
        size_t holes = min_size(counts[in_class], each >= least ? count : 1);
        bytes += holes * each;
        count = holes != 0 && each < least ? 0 : count - holes;
    }
    return bytes;
}
