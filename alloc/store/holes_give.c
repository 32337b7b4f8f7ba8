/* Giving pages back, and joining holes that touch. */
#include "alloc/store/holes.h"

/* One give, from entering a shard until leaving it. */
struct join {
    struct holes *holes;
    struct shards *shards;
    struct shard *shard;
    struct run run; /* all that the thread holds: the given pages, and the holes that are in hand */
    struct op *op;
    bool took_unused_nodes; /* so idle shards should give up those that have lost their holes */
};

/* Each thread edits one shard at a time, so there is never a need for more shards than threads. */
__attribute__((noinline)) static struct shard *enter_any(struct holes *holes, struct op *op)
{
    struct shards *shards = holes->shards;
    op_count(op, COUNT_GIVE_AROUND);
    for (;;) {
        struct shard *home = holes_home(holes, op);
        if (shard_enter(shards, home)) {
            return home;
        }
        FOR_EACH_SHARD (shard, holes) {
            if (shard_enter(shards, shard)) {
                return shard;
            }
        }
        if (!shards_add(shards, holes)) {
            sync_pause(0);
        }
    }
}

/* For a hole that is about to move from another shard into this one. */
__attribute__((noinline)) static void announce_move(struct holes *holes, struct shard *shard,
                                                    size_t pages)
{
    shard_raise(shard, pages);
    /*
     * Pairs with the load or CAS of the watch in holes_take(). Either that search will see the
     * announcement in this shard, or this thread sees its watch.
     */
    sync_fence();
    uint64_t watch = atom_load(&holes->watch, SEQ_CST);
    while (watch % WATCH_MOVE != 0 && watch % WATCH_MOVE <= pages &&
           !atom_cas(&holes->watch, &watch, round_down(watch, WATCH_MOVE) + WATCH_MOVE)) {
    }
}

/* Whether a hole that a failed CAS has found is still a neighbour, on the same side. */
static inline bool still_touches(uint64_t word, uint64_t before, struct run run)
{
    return word_run(before).first == run.end ? word_run(word).first == run.end
                                             : word_run(word).end == run.first;
}

/*
 * Takes a neighbour in hand, unless it no longer touches the run. Returns whether that leaves a
 * node of this shard to relist. Another shard's node is left to that shard's next editor.
 */
ALWAYS_INLINE bool take_in_hand(struct join *join, struct hole hole, struct node *node)
{
    struct shard *shard = join->shard;
    bool is_here = shard_has_node(shard, node);
    for (uint64_t word = hole.word;;) {
        size_t pages = max_size(word_length(word), atom_load(&shard->in_hand, RELAXED));
        atom_store(&shard->in_hand, (uint32_t)pages, RELEASE);
        shard_advance(shard, EDITOR_BUSY); /* A stall that was recorded before would now mislead. */
        if (!is_here) {
            announce_move(join->holes, shard, pages);
        }
        if (likely(atom_cas(&node->run, &word, 0))) {
            join->run = run_joined(join->run, word_run(word));
            if (!is_here) {
                shards_mark_dirty(join->shards, hole.node);
            }
            return is_here;
        }
        op_count(join->op, COUNT_CLAIM_LOST);
        if (!still_touches(word, hole.word, join->run)) {
            return false;
        }
    }
}

ALWAYS_INLINE void set_edge(const struct join *join, size_t page, uint32_t node)
{
    /* Release: pairs with the loads in holes.h, for the node's chunk. */
    atom_store(&map_page(join->holes->map, page)->node, node, RELEASE);
}

/* Adds the run to a neighbour in the editor's shard, unless that no longer touches it. */
ALWAYS_INLINE bool extend(struct join *join, struct hole hole, struct node *node, bool on_left)
{
    set_edge(join, on_left ? join->run.end - 1 : join->run.first, hole.node);
    for (uint64_t word = hole.word;;) {
        uint64_t whole = word + run_length(join->run) -
                         (on_left ? 0 : (uint64_t)run_length(join->run) << LENGTH_BITS);
        shard_raise(join->shard, word_length(whole));
        if (likely(atom_cas(&node->run, &word, whole))) {
            shard_relist(join->shards, join->shard, hole.node, node, whole, true);
            return true;
        }
        op_count(join->op, COUNT_CLAIM_LOST);
        if (!still_touches(word, hole.word, join->run)) {
            return false;
        }
    }
}

ALWAYS_INLINE uint32_t publish(struct join *join)
{
    expects(run_length(join->run) != 0);
    size_t pages = run_length(join->run);
    if (unlikely(join->shard->spare_count == 0)) {
        join->took_unused_nodes = shard_get_spares(join->shards, join->shard);
    }
    uint32_t number = shard_take_spare(join->shards, join->shard);
    struct node *node = node_at(&join->shards->nodes, number);
    set_edge(join, join->run.first, number);
    set_edge(join, join->run.end - 1, number);
    shard_raise(join->shard, pages);
    shard_count_pages(join->shard, node, pages);
    shard_list(join->shards, join->shard, number, node, class_of_length(pages));
    atom_swap(&node->run, run_word(join->run));
    return number;
}

/*
 * Joins the holes on both sides of a boundary, if there are two. The caller holds no page, so the
 * pool may even have gone. This is rare, so an in-flight section can stand for the announcement.
 */
/* NOLINTNEXTLINE(misc-no-recursion): each level follows a free that raced with the one before. */
__attribute__((noinline)) static void join_late(struct holes *holes, size_t boundary, struct op *op)
{
    expects(boundary != 0);
    for (;;) {
        struct hole left = hole_ending_at(holes, boundary);
        struct hole right = hole_starting_at(holes, boundary, 0);
        if (left.word == 0 || right.word == 0) {
            return;
        }
        /* Without one rule for ties, two threads could each take the other's half for ever. */
        struct hole shorter = word_length(left.word) <= word_length(right.word) ? left : right;
        struct run run = word_run(shorter.word);
        in_flight_begin(op, run_length(run) * PAGE_BYTES);
        if (holes_cut_outside(holes, shorter, run.end, op)) {
            op_count(op, COUNT_LATE_JOIN);
            holes_give(map_pool_of_held(holes->map, run.first * PAGE_BYTES), run, 0, op);
            return;
        }
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): each level follows another change of some pool's service. */
__attribute__((noinline)) void holes_move(struct holes *holes, uint32_t node, struct op *op)
{
    for (struct hole hole; (hole = hole_of_node(&holes->shards->nodes, node)).word != 0;) {
        struct run run = word_run(hole.word);
        in_flight_begin(op, run_length(run) * PAGE_BYTES);
        if (holes_cut_outside(holes, hole, run.end, op)) {
            holes_give(map_pool_of_held(holes->map, run.first * PAGE_BYTES), run, 0, op);
            return;
        }
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): see join_late(). */
void holes_give(const struct pool *pool, struct run run, uint32_t cut_from, struct op *op)
{
    struct shards *shards = pool->holes->shards;
    uint64_t switches = atom_load(&shards->switches, SEQ_CST);
    struct holes *holes = holes_for(pool);
    if (unlikely(holes != pool->holes)) {
        /* The pool may serve again at any moment, and no search sees what a parked shard holds. */
        in_flight_begin(op, ANY_BYTES);
    }
    const struct run bounds = pool->pages;
    expects(bounds.first <= run.first && run.first < run.end && run.end <= bounds.end);
    expects(map_pool(holes->map, run.first * PAGE_BYTES) == pool);

    const struct hole none = {0};
    struct hole left = run.first != bounds.first ? hole_ending_at(holes, run.first) : none;
    struct hole right = run.end != bounds.end ? hole_starting_at(holes, run.end, cut_from) : none;
    bool on_left = word_room(left.word, 1) > word_room(right.word, 1);
    struct hole longer = on_left ? left : right;
    struct hole shorter = on_left ? right : left;
    struct node *node = node_at(&shards->nodes, longer.node);

    /*
     * The joined hole goes to the shard of its longest part, and the given pages count as at home.
     * That keeps each thread's blocks and holes together, and what is in hand short.
     */
    struct shard *shard = word_room(longer.word, 1) > run_length(run)
                              ? &shards->all[atom_load(&node->shard, RELAXED)]
                              : holes_home(holes, op);
    if (unlikely(atom_load(&shard->holes, ACQUIRE) != holes || !holes_enter(holes, shard, op))) {
        shard = enter_any(holes, op);
    }
    struct join join = {holes, shards, shard, run, op, false};
    struct node *other = node_at(&shards->nodes, shorter.node);
    bool has_shorter = shorter.word != 0 && take_in_hand(&join, shorter, other);
    bool extended = false;
    if (longer.word != 0 && likely(shard_has_node(shard, node))) {
        extended = extend(&join, longer, node, on_left);
    } else if (longer.word != 0) {
        take_in_hand(&join, longer, node);
    }
    if (!extended) {
        longer.node = publish(&join);
    }
    /* Release: pairs with take_from(), which then finds the hole in the lists. */
    atom_store(&shard->in_hand, 0, RELEASE);
    if (has_shorter) {
        shard_relist(shards, shard, shorter.node, other, 0, false);
    }
    shard_leave(shard);
    if (unlikely(join.took_unused_nodes)) {
        shards_relist_dirty(shards);
    }

    /* Of two neighbours that are freed at once, at least one sees the other at its new edge. */
    sync_fence_after_rmw();
    run = join.run;
    if (!(extended && on_left) && run.first != bounds.first &&
        unlikely(hole_ending_at(holes, run.first).word != 0)) {
        join_late(holes, run.first, op);
    }
    if (!(extended && !on_left) && run.end != bounds.end &&
        unlikely(hole_starting_at(holes, run.end, 0).word != 0)) {
        join_late(holes, run.end, op);
    }
    /* If the pool's service has changed meanwhile, its sweep may have come before this hole. */
    if (unlikely(atom_load(&shards->switches, SEQ_CST) != switches)) {
        holes_move(holes, longer.node, op);
    }
}
