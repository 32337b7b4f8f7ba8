/* Giving pages back, and joining holes that touch. */
#include "alloc/store/hole.h"

static void republish(struct holes *holes, struct run bounds, struct run run, struct call *call);

/* On either side of a boundary between pages. */
ALWAYS_INLINE struct hole hole_before(const struct holes *holes, size_t boundary)
{
    return hole_with_edge(holes, LAST_PAGE, boundary - 1);
}

ALWAYS_INLINE struct hole hole_after(const struct holes *holes, size_t boundary)
{
    return hole_with_edge(holes, FIRST_PAGE, boundary);
}

static size_t free_length(struct hole hole)
{
    return word_is_hole(hole.word) ? word_length(hole.word) : 0;
}

struct pair {
    struct hole shorter;
    struct hole longer;
};

/* Without one rule for ties, two threads could each take the other's half for ever. */
static struct pair by_length(struct hole left, struct hole right)
{
    return free_length(left) <= free_length(right) ? (struct pair){left, right}
                                                   : (struct pair){right, left};
}

/* Of a run that the caller holds, in a pool with those bounds. */
ALWAYS_INLINE struct pair neighbours(const struct holes *holes, struct run bounds, struct run run)
{
    return by_length(run.first != bounds.first ? hole_before(holes, run.first) : (struct hole){0},
                     run.end != bounds.end ? hole_after(holes, run.end) : (struct hole){0});
}

/* Takes a hole's pages, and leaves its node held. It needs no hint that it did not have. */
static bool hold(struct holes *holes, struct hole hole)
{
    uint64_t held = held_word(word_run(hole.word), class_of_word(NULL, hole.word));
    return atom_cas(index_node(&holes->index, hole.node), &hole.word, held);
}

/* For a held hole whose pages are published, and joined to all that they touch. */
static void let_go(struct holes *holes, struct hole hole, struct call *call)
{
    uint64_t held = atom_swap(index_node(&holes->index, hole.node), 0);
    hole_vacate(holes, hole.node, class_of_word(NULL, held), call);
}

/* Raises the held nodes that have that edge: each tag may lead to one. False if one has changed. */
static bool raise_held(struct holes *holes, enum edge edge, size_t page, struct call *call)
{
    uint64_t tags[] = {hole_cell_tag(holes, edge, page),
                       atom_load(&map_page(holes->map, page)->tag, SEQ_CST)};
    for (size_t i = 0; i < 2; i++) {
        struct hole hole = hole_of_tag(holes, tags[i]);
        uint64_t raised = (hole.word & ~low_bits(HELD_CLASS_BITS)) | HOLE_CLASS_TOP;
        if (!word_is_hole(hole.word) && word_has_edge(hole.word, edge, page, 1) &&
            !hole_replace(holes, hole, raised, call)) {
            return false;
        }
    }
    return true;
}

/*
 * The second look at a boundary that has just become the end of a hole. Of two neighbours that are
 * freed at once, at least one sees the other here. The caller holds no page, so the pool may be
 * gone.
 */
__attribute__((noinline)) static void join_at(struct holes *holes, size_t boundary,
                                              struct call *call)
{
    for (;;) {
        struct pair pair = by_length(hole_before(holes, boundary), hole_after(holes, boundary));
        struct hole hole = pair.shorter;
        if (hole.word == 0 || pair.longer.word == 0) {
            return;
        }
        if (!word_is_hole(hole.word)) {
            /* Its holder will join the two. Until then, any search may be missing their sum. */
            if (raise_held(holes, LAST_PAGE, boundary - 1, call) &&
                raise_held(holes, FIRST_PAGE, boundary, call) &&
                !(word_is_hole(hole_before(holes, boundary).word) &&
                  word_is_hole(hole_after(holes, boundary).word))) {
                return;
            }
        } else if (hold(holes, hole)) {
            struct run run = word_run(hole.word);
            struct run bounds = map_pool_of_held(holes->map, run.first * PAGE_BYTES)->pages;
            call_note(call, EVENT_LATE_JOIN);
            republish(holes, bounds, run, call);
            let_go(holes, hole, call);
            return;
        }
    }
}

ALWAYS_INLINE uint32_t new_node(struct holes *holes, struct run run, struct call *call)
{
    struct vacancies *own = holes->primary ? call->vacancies : NULL;
    while (own && own->count != 0) {
        uint32_t node = own->nodes[--own->count];
        if (likely(index_fill_if_vacant(&holes->index, node, hole_word(run)))) {
            index_hint(&holes->index, class_of_length(run_length(run)), node);
            return node;
        }
    }
    uint32_t node = index_occupy(&holes->index, hole_word(run), class_of_word, NULL);
    hole_move(holes, node, INDEX_VACANT);
    return node;
}

/* Adds a run to a neighbour, or else gives it a node of its own. False if the neighbour changed. */
ALWAYS_INLINE bool publish(struct holes *holes, struct run bounds, struct run run,
                           struct hole neighbour, const struct hole *held, struct call *call)
{
    struct run whole = run;
    uint32_t node = neighbour.node;
    if (!word_is_hole(neighbour.word)) {
        node = new_node(holes, run, call);
    } else {
        whole = run_joined(run, word_run(neighbour.word));
        if (unlikely(!hole_replace(holes, neighbour, hole_word(whole), call))) {
            return false;
        }
    }
    if (whole.first == run.first) {
        hole_tag(holes, node, held ? held->node : node, FIRST_PAGE, run.first);
        if (run.first != bounds.first && unlikely(hole_before(holes, run.first).word != 0)) {
            join_at(holes, run.first, call);
        }
    }
    if (whole.end == run.end) {
        hole_tag(holes, node, held ? held->node : node, LAST_PAGE, run.end - 1);
        if (run.end != bounds.end && unlikely(hole_after(holes, run.end).word != 0)) {
            join_at(holes, run.end, call);
        }
    }
    return true;
}

/* Holds no second hole: if there are two neighbours, the second look joins the other. */
__attribute__((noinline)) static void republish(struct holes *holes, struct run bounds,
                                                struct run run, struct call *call)
{
    while (!publish(holes, bounds, run, neighbours(holes, bounds, run).longer, NULL, call)) {
    }
}

void holes_give(struct holes *holes, const struct pool *pool, struct run run, struct call *call)
{
    expects(pool->pages.first <= run.first && run.first < run.end && run.end <= pool->pages.end);
    expects(map_pool(holes->map, run.first * PAGE_BYTES) == pool);
    struct run bounds = pool->pages;
    struct pair pair = neighbours(holes, bounds, run);
    bool holding = word_is_hole(pair.shorter.word) && hold(holes, pair.shorter);
    if (holding) {
        run = run_joined(run, word_run(pair.shorter.word));
    }
    if (unlikely(!publish(holes, bounds, run, pair.longer, holding ? &pair.shorter : NULL, call))) {
        republish(holes, bounds, run, call);
    }
    if (holding) {
        let_go(holes, pair.shorter, call);
    }
}
