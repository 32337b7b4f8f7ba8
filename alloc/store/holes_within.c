/*
 * Taking given pages from anywhere in a hole.
 *
 * Such a take *pins* what it leaves on either side: it writes the hole's node at the hole's
 * midpoint (span.h), in a table of hints that no other call writes. So the next finds its hole in
 * one step for each doubling of the pool. A hole that other calls have changed needs a scan.
 */
#include "alloc/store/holes.h"
#include "alloc/store/span.h"

enum {
    NEAR_PAGES = SEAM_SMALLER(512, 2) /* a scan reads so many entries, then lists longer holes */
};

struct lookup {
    struct holes *holes;
    size_t page;
    struct hole hole; /* has a word of 0 until it is found */
    struct op *op;
};

static bool goes_on_past(void *context, struct hole hole)
{
    struct lookup *lookup = context;
    struct run run = word_run(hole.word);
    op_count(lookup->op, COUNT_HOLE_PROBE);
    if (run.first <= lookup->page && lookup->page < run.end) {
        lookup->hole = hole;
    }
    return lookup->hole.word == 0;
}

static bool leads_to_page(struct lookup *lookup, const _Atomic uint32_t *entry)
{
    /* Acquire: pairs with the release that wrote the entry, for the node's chunk. */
    uint32_t node = atom_load(entry, ACQUIRE);
    return !goes_on_past(lookup, hole_of_node(&lookup->holes->shards->nodes, node));
}

static _Atomic uint32_t *hint_at(const struct map *map, size_t midpoint)
{
    return &map_leaf_of_page(map, midpoint)->hole_hints[midpoint_index(midpoint)];
}

struct hole holes_around(const struct pool *pool, size_t page, struct op *op)
{
    expects(pool->pages.first <= page && page < pool->pages.end);
    struct lookup lookup = {pool->holes, page, {0}, op};
    const struct map *map = lookup.holes->map;
    /* A new pool has no hint. Then from the root down, so a long hole reads few pages of hints. */
    struct run run = pool->pages;
    bool found = leads_to_page(&lookup, &map_page(map, run.end - 1)->node);
    while (!found && run.first <= page && page < run.end) {
        size_t midpoint = span_midpoint(run);
        found = leads_to_page(&lookup, hint_at(map, midpoint));
        run = page < midpoint ? (struct run){run.first, midpoint}
                              : (struct run){midpoint + 1, run.end};
    }
    return lookup.hole;
}

struct hole holes_scan_around(const struct pool *pool, size_t page, struct op *op)
{
    expects(pool->pages.first <= page && page < pool->pages.end);
    struct lookup lookup = {pool->holes, page, {0}, op};
    size_t end = min_size(page + NEAR_PAGES, pool->pages.end);
    while (page < end && !leads_to_page(&lookup, &map_page(lookup.holes->map, page)->node)) {
        page++;
    }
    /* Long holes first, since they are few. */
    for (size_t least = run_length(pool->pages); lookup.hole.word == 0 && least > NEAR_PAGES;) {
        least = max_size(least / 8, NEAR_PAGES);
        holes_visit(lookup.holes, least, 1, goes_on_past, &lookup);
    }
    return lookup.hole;
}

static void pin(const struct map *map, struct hole hole)
{
    if (hole.word != 0) {
        /* Release: pairs with leads_to_page(). */
        atom_store(hint_at(map, span_midpoint(word_run(hole.word))), hole.node, RELEASE);
    }
}

bool holes_take_within(struct holes *holes, struct hole hole, struct run run, struct op *op)
{
    struct run before = {word_run(hole.word).first, run.first};
    expects(before.first <= run.first && run.first < run.end);
    if (run_length(before) != 0) {
        in_flight_begin(op, run_length(before) * PAGE_BYTES);
    }
    if (!holes_cut_outside(holes, hole, run.end, op)) {
        return false;
    }
    span_create_bare(holes->map, run, hole.node);
    pin(holes->map, (struct hole){hole.node, word_from(hole.word, run.end)});
    if (run_length(before) != 0) {
        holes_give(map_pool_of_held(holes->map, run.first * PAGE_BYTES), before, 0, op);
        pin(holes->map, hole_ending_at(holes, run.first));
    }
    return true;
}
