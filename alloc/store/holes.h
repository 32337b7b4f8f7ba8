/*
 * Holes: the free runs of pages, found, split and joined at a cost that depends neither on their
 * length nor on their number. Every function is lock-free.
 *
 * Each hole is a node (node.h), listed in a shard (shard.h). The map's entry for a hole's last page
 * names its node. So does the entry for its first page, unless a take has left the hole starting
 * there: then the taker knows the node, as its `cut_from`, and passes that on when it gives the
 * pages back. Only a page's holder writes its entry. Entries may be stale, so a reader checks the
 * node's run.
 *
 * To join two holes, an editor takes the shorter *in hand* and adds it to the longer. It announces
 * the length first, so a search that could have used that hole knows that it is unsure.
 */
#ifndef ALLOC_HOLES_H
#define ALLOC_HOLES_H

#include "alloc/base/op.h"
#include "alloc/store/map.h"
#include "alloc/store/shard.h"

enum {
    HOMES_MAX = 128 /* threads that get a shard to themselves; later ones share */
};

/* The holes of some pools. A search finds no others, since no shard serves two such sets. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps writers off readers' lines. */
struct holes {
    struct shards *shards;
    struct map *map;
    struct shard *first; /* every thread's home until it meets another thread there */
    bool has_homes;      /* otherwise it is the home of all, for good */
    atom_u64 homes;      /* how many have been given out */

    /*
     * A search reads the shards one by one, so it can miss a hole that moves between two. It first
     * puts its length in the low half of this word, unless a shorter one is there. Whoever moves a
     * hole of at least that length clears the low half, and counts in the high one.
     */
    _Alignas(LINE_PAIR) atom_u64 watch;
};

#define WATCH_MOVE (UINT64_C(1) << 32)

/* What a search is for, in pages. */
struct want {
    size_t least;
    size_t most;      /* it takes this many where the hole has them, */
    size_t step;      /* and otherwise a multiple of this */
    size_t alignment; /* a power of two */
    /* If the pages are for more blocks than the caller's own, their size: those are in flight. */
    size_t spare_block_bytes;
};

/* Pages that have been taken, and the node that the rest of their hole stayed in. */
struct cut {
    struct run run;
    uint32_t cut_from;
};

enum found {
    FOUND_NONE,   /* no hole would do, unless a free that overlapped the search was joining it */
    FOUND_UNSURE, /* none, but a hole that might do was in hand, or moved between shards */
    FOUND
};

/* Sets up zeroed holes, and gives them their first shard. */
void holes_init(struct holes *holes, struct shards *shards, struct map *map, bool has_homes);

/* The set that a pool's free pages belong in now. */
ALWAYS_INLINE struct holes *holes_for(const struct pool *pool)
{
    return likely(pool_is_serving(pool)) ? pool->holes : pool->holes->shards->parked;
}

/*
 * Takes pages of a serving pool, from about the shortest hole that will do. With a NULL `taken` it
 * only looks.
 */
enum found holes_take(struct holes *holes, const struct want *want, struct cut *taken,
                      struct op *op);

/*
 * The same without a proof, for a want that is not aligned. It tries the caller's home, the shard
 * that served last, and one more in turn.
 */
bool holes_take_nearby(struct holes *holes, const struct want *want, struct cut *taken,
                       struct op *op);

/*
 * Two shorter ways to a live block of CLASS_NONE that is not aligned. The first tries only the
 * caller's home, and returns the block's first page or 0. The second tries each shard once. The
 * caller gives the block back unless its pool is serving.
 */
size_t holes_try_block(struct holes *holes, size_t pages, struct op *op);
enum found holes_take_block(struct holes *holes, size_t pages, size_t *first, struct op *op);

/* The part of a run that a want would take. It is empty if the want does not fit. */
struct run want_cut(const struct want *want, struct run run);

/*
 * Takes exactly these pages, if a hole starts with them. The caller holds the page before, which is
 * in the same pool, and passes its `cut_from`. That is updated.
 */
bool holes_take_at(struct holes *holes, struct cut *cut, struct op *op);

/*
 * The hole that has a page, or a word of 0. The first is sure to find only a hole that a new pool
 * or holes_take_within() has left. The second is slower, and misses only one that is changing.
 */
struct hole holes_around(const struct pool *pool, size_t page, struct op *op);
struct hole holes_scan_around(const struct pool *pool, size_t page, struct op *op);

/* Makes any pages of a hole a live block of CLASS_NONE. False if the hole has changed. */
bool holes_take_within(struct holes *holes, struct hole hole, struct run run, struct op *op);

/* Takes a pool that is one hole. Needs a read section, and an in-flight section. */
bool holes_take_pool(const struct pool *pool, struct op *op);

/* Gives pages of one pool back, and joins them to their neighbours. `cut_from` is the last's. */
void holes_give(const struct pool *pool, struct run run, uint32_t cut_from, struct op *op);

/* Takes whatever hole a node has, and gives it again, so that it is in its pool's present set. */
void holes_move(struct holes *holes, uint32_t node, struct op *op);

/*
 * Finds the hole that has `page`, or else the nearer one beyond it, in any set of holes. It tries
 * only two nodes: `*known`, and the one in the page's entry. `*known` becomes the hole's node. The
 * run is empty if neither node has such a hole.
 */
struct run holes_ahead(const struct holes *holes, size_t page, uint32_t *known);

/* Begins to watch for moves of holes that have at least `pages`. Returns the word to compare. */
uint64_t holes_watch(struct holes *holes, size_t pages);

/*
 * Whether no such hole has moved between shards since holes_watch(), and none is in hand now. A
 * survey asks before and after it looks, since a move that began before the watch is not counted.
 */
bool holes_stayed(const struct holes *holes, uint64_t watch, size_t pages);

/* The functions from here on are exact only while no other thread takes or gives. */

struct holes_total {
    size_t pages;
    uint64_t changes; /* differs after any take or give */
};

/* Adds up the pages in holes, by reading one word of each shard. */
struct holes_total holes_total(struct holes *holes);

/* Counts the holes of each class. False if a stalled editor may have made some count twice. */
bool holes_count(struct holes *holes, size_t counts[HOLE_CLASSES]);

/* The most aligned pages that one hole has room for, or `enough` if that is less. */
size_t holes_longest(struct holes *holes, size_t alignment, size_t enough);

/*
 * Visits the holes with room for `least` aligned pages, and some others. `visit` must not take or
 * give. False if it has missed some, because a stalled editor went on while it read that shard.
 */
bool holes_visit(struct holes *holes, size_t least, size_t alignment, hole_visit_fn *visit,
                 void *context);

/* For quiet holes: whether a search, and a free on either side, would come to this hole. */
bool holes_reach(struct holes *holes, struct run run, uint32_t node);

/* For quiet holes: whether the shards agree with their nodes. It adds the holes to `*count`. */
bool holes_are_sound(struct holes *holes, size_t *count);

/* What follows is shared by the files that implement holes. */

#define FOR_EACH_SHARD(shard, of)                                                                  \
    for (struct shard * (shard) = (of)->shards->all + atom_load(&(of)->shards->last, SEQ_CST);     \
         (shard) != (of)->shards->all; (shard)--)                                                  \
        if (atom_load(&(shard)->holes, SEQ_CST) == (of))

ALWAYS_INLINE struct shard *holes_home(const struct holes *holes, const struct op *op)
{
    return likely(holes->has_homes && op->home) ? op->home->shard : holes->first;
}

/* The slow half of holes_enter(). It may give the thread a new home. */
bool holes_enter_contended(struct holes *holes, struct shard *shard, struct op *op);

/* Makes the caller the shard's editor. False if its present editor is stalled. */
ALWAYS_INLINE bool holes_enter(struct holes *holes, struct shard *shard, struct op *op)
{
    return likely(shard_try_enter(holes->shards, shard)) || holes_enter_contended(holes, shard, op);
}

/* Takes a hole's pages before `end`, from outside its shard. False if the hole has changed. */
bool holes_cut_outside(struct holes *holes, struct hole hole, size_t end, struct op *op);

/* These two give a word of 0 if there is no such hole. */
ALWAYS_INLINE struct hole hole_ending_at(const struct holes *holes, size_t end)
{
    uint32_t node = atom_load(&map_page(holes->map, end - 1)->node, SEQ_CST);
    struct hole hole = hole_of_node(&holes->shards->nodes, node);
    return (struct hole){node, word_run(hole.word).end == end ? hole.word : 0};
}

ALWAYS_INLINE struct hole hole_starting_at(const struct holes *holes, size_t first,
                                           uint32_t cut_from)
{
    const struct nodes *nodes = &holes->shards->nodes;
    struct hole hole = cut_from != 0 ? hole_of_node(nodes, cut_from) : (struct hole){0};
    if (word_run(hole.word).first == first) {
        return hole;
    }
    /* Where a span starts, the entry's node is only its `cut_from`, and may be on another core. */
    const struct page *entry = map_page(holes->map, first);
    if (atom_load(&entry->shape, SEQ_CST) & SHAPE_STARTS_SPAN) {
        return (struct hole){0};
    }
    hole = hole_of_node(nodes, atom_load(&entry->node, SEQ_CST));
    return (struct hole){hole.node, word_run(hole.word).first == first ? hole.word : 0};
}

#endif
