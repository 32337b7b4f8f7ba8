/* Finding holes, and taking pages from them. */
#include "alloc/store/holes.h"
#include "alloc/store/span.h"

enum {
    PASSES_MAX = 8 /* over the shards, while holes keep moving between them */
};

void holes_init(struct holes *holes, struct shards *shards, struct map *map, bool has_homes)
{
    holes->shards = shards;
    holes->map = map;
    holes->first = shards_add(shards, holes);
    holes->has_homes = has_homes;
}

static struct shard *new_home(struct holes *holes)
{
    struct shards *shards = holes->shards;
    uint64_t earlier = atom_add(&holes->homes, 1);
    struct shard *shard = earlier < HOMES_MAX ? shards_add(shards, holes) : NULL;
    shard = shard ? shard : &shards->all[1 + earlier % atom_load(&shards->last, SEQ_CST)];
    return atom_load(&shard->holes, SEQ_CST) == holes ? shard : holes->first;
}

/*
 * A thread gets a home of its own only when it meets another in the first shard. So threads that
 * never overlap share one shard, and get the best fit of all the holes.
 */
bool holes_enter_contended(struct holes *holes, struct shard *shard, struct op *op)
{
    if (shard == holes->first && op->home && op->home->shard == shard) {
        op->home->shard = new_home(holes);
        op_count(op, COUNT_NEW_HOME);
    }
    return shard_enter(holes->shards, shard);
}

/* The part of a run that a want takes. The run must have room for it. */
ALWAYS_INLINE struct run cut_for(const struct want *want, struct run run)
{
    expects(run_length(run) >= want->least);
    size_t first = (run.first + want->alignment - 1) & -want->alignment;
    size_t room = run.end - first;
    bool has_most = want->least == want->most || room >= want->most;
    return (struct run){first, first + (has_most ? want->most : round_down(room, want->step))};
}

struct run want_cut(const struct want *want, struct run run)
{
    bool has_room = word_room(run_word(run), want->alignment) >= want->least;
    return has_room ? cut_for(want, run) : (struct run){0};
}

bool holes_cut_outside(struct holes *holes, struct hole hole, size_t end, struct op *op)
{
    expects(word_run(hole.word).first < end && end <= word_run(hole.word).end);
    struct node *node = node_at(&holes->shards->nodes, hole.node);
    if (!atom_cas(&node->run, &hole.word, word_from(hole.word, end))) {
        op_count(op, COUNT_CLAIM_LOST);
        return false;
    }
    shards_mark_dirty(holes->shards, hole.node);
    return true;
}

struct search {
    struct holes *holes;
    const struct want *want;
    struct cut *taken; /* or NULL */
    struct op *op;
    size_t skipped; /* pages before `taken`, which were taken too for the sake of its alignment */
    bool found;
};

/* Returns where the cut of a hole that has room will end. Whatever else it hides is in flight. */
ALWAYS_INLINE size_t prepare_cut(struct search *search, struct hole hole)
{
    const struct want *want = search->want;
    *search->taken = (struct cut){cut_for(want, word_run(hole.word)), hole.node};
    search->skipped = search->taken->run.first - word_run(hole.word).first;
    size_t hidden = max_size(search->skipped * PAGE_BYTES, want->spare_block_bytes);
    if (hidden != 0) {
        in_flight_begin(search->op, hidden);
    }
    return search->taken->run.end;
}

/* Takes from a shard that the caller has entered, and leaves it. False if no hole has room. */
ALWAYS_INLINE bool take_inside(struct search *search, struct shard *shard)
{
    struct shards *shards = search->holes->shards;
    const struct want *want = search->want;
    struct hole hole;
    for (;;) {
        size_t most;
        hole = shard_peek(shards, shard, want->least, want->alignment);
        if (hole.word == 0) {
            hole = shard_find(shards, shard, want->least, want->alignment, &most);
        }
        if (hole.word == 0 || !search->taken) {
            break;
        }
        struct node *node = node_at(&shards->nodes, hole.node);
        uint64_t rest = word_from(hole.word, prepare_cut(search, hole));
        uint64_t expected = hole.word;
        /* The caller will write this entry, and its next CAS would wait for that. */
        __builtin_prefetch(map_page(search->holes->map, word_run(hole.word).first), 1);
        if (likely(atom_cas(&node->run, &expected, rest))) {
            shard_relist(shards, shard, hole.node, node, rest, false);
            break;
        }
        op_count(search->op, COUNT_CLAIM_LOST);
    }
    shard_leave(shard);
    return hole.word != 0;
}

/* Ends the scan at a hole that has room, even if another thread changes it first. */
static bool take_in_place(void *context, struct hole hole)
{
    struct search *search = context;
    if (word_room(hole.word, search->want->alignment) < search->want->least) {
        return true;
    }
    search->found = !search->taken ||
                    holes_cut_outside(search->holes, hole, prepare_cut(search, hole), search->op);
    return false;
}

/* How hard a pass tries for a shard that has an editor. Each is slower than the one before. */
enum effort {
    SKIP_BUSY,    /* or else threads would queue for one shard while others have room */
    SKIP_STALLED, /* it waits for an editor that makes progress */
    SKIP_NONE     /* it also reads the lists of one that does not */
};

static enum found take_from(struct search *search, struct shard *shard, enum effort effort)
{
    const struct want *want = search->want;
    if (effort == SKIP_BUSY && !shard_try_enter(search->holes->shards, shard)) {
        return FOUND_UNSURE;
    }
    while (effort != SKIP_BUSY && !holes_enter(search->holes, shard, search->op)) {
        uint64_t editor = atom_load(&shard->editor, SEQ_CST);
        if (editor_rules_out(editor, want->least)) {
            return FOUND_NONE;
        }
        if (effort == SKIP_STALLED) {
            return FOUND_UNSURE;
        }
        /* Before the scan: once it is 0 again, the hole that was in hand is in the lists. */
        size_t in_hand = atom_load(&shard->in_hand, SEQ_CST);
        if (!(editor & EDITOR_STALL)) {
            continue;
        }
        op_count(search->op, COUNT_TAKE_AROUND);
        if (shard_scan(search->holes->shards, shard, editor, want->least, take_in_place, search)) {
            if (in_hand >= want->least) {
                return FOUND_UNSURE;
            }
            if (want->alignment == 1) {
                atom_cas(&shard->editor, &editor, (editor & ~EDITOR_STALL) | 2 * want->least);
            }
            return FOUND_NONE;
        }
        if (search->found) {
            return FOUND;
        }
    }
    return take_inside(search, shard) ? FOUND : FOUND_NONE;
}

/* Tries every shard but `except`, from the one that served this thread last. */
ALWAYS_INLINE enum found take_elsewhere(struct search *search, const struct shard *except,
                                        enum effort effort)
{
    struct holes *holes = search->holes;
    struct home *home = search->op->home;
    struct shard *first = holes->shards->all + 1;
    struct shard *last = holes->shards->all + atom_load(&holes->shards->last, SEQ_CST);
    struct shard *start = home ? home->last_served : first;
    enum found all = FOUND_NONE;
    struct shard *shard = start;
    do {
        if (shard_may_have(shard, search->want->least) && shard != except &&
            atom_load(&shard->holes, SEQ_CST) == holes) {
            enum found found = take_from(search, shard, effort);
            if (found == FOUND && home) {
                home->last_served = shard;
            }
            if (found == FOUND) {
                return FOUND;
            }
            all = found == FOUND_UNSURE ? found : all;
        }
        shard = shard == last ? first : shard + 1;
    } while (shard != start);
    return all;
}

ALWAYS_INLINE size_t make_block(struct holes *holes, struct cut cut)
{
    span_create_bare(holes->map, cut.run, cut.cut_from);
    /* The next cut from this hole writes that entry, and the free of this block reads it. */
    __builtin_prefetch(map_page(holes->map, cut.run.end - 1) + 1, 1);
    return cut.run.first;
}

size_t holes_try_block(struct holes *holes, size_t pages, struct op *op)
{
    expects(pages != 0);
    const struct want want = {pages, pages, pages, 1, 0};
    struct cut cut;
    struct search search = {holes, &want, &cut, op, 0, false};
    struct shard *home = holes_home(holes, op);
    bool taken =
        shard_may_have(home, pages) && holes_enter(holes, home, op) && take_inside(&search, home);
    return taken ? make_block(holes, cut) : 0;
}

static bool is_watching(uint64_t watch, size_t pages)
{
    return watch % WATCH_MOVE != 0 && watch % WATCH_MOVE <= pages;
}

uint64_t holes_watch(struct holes *holes, size_t pages)
{
    expects(pages != 0 && pages < WATCH_MOVE);
    uint64_t watch = atom_load(&holes->watch, SEQ_CST);
    while (!is_watching(watch, pages)) {
        uint64_t watching = round_down(watch, WATCH_MOVE) + pages;
        watch = atom_cas(&holes->watch, &watch, watching) ? watching : watch;
    }
    return watch;
}

static bool none_moved(const struct holes *holes, uint64_t watch)
{
    return atom_load(&holes->watch, SEQ_CST) / WATCH_MOVE == watch / WATCH_MOVE;
}

enum found holes_take_block(struct holes *holes, size_t pages, size_t *first, struct op *op)
{
    expects(pages != 0);
    const struct want want = {pages, pages, pages, 1, 0};
    struct cut cut;
    struct search search = {holes, &want, &cut, op, 0, false};
    uint64_t watch = atom_load(&holes->watch, SEQ_CST);
    enum found found = take_elsewhere(&search, NULL, SKIP_BUSY);
    if (found == FOUND_UNSURE) {
        found = take_elsewhere(&search, NULL, SKIP_STALLED);
    }
    if (found == FOUND) {
        *first = make_block(holes, cut);
    }
    return found != FOUND_NONE || (is_watching(watch, pages) && none_moved(holes, watch))
               ? found
               : FOUND_UNSURE;
}

bool holes_stayed(const struct holes *holes, uint64_t watch, size_t pages)
{
    FOR_EACH_SHARD (shard, holes) {
        if (atom_load(&shard->in_hand, SEQ_CST) >= pages) {
            return false;
        }
    }
    return none_moved(holes, watch);
}

/* Gives back the pages that a take has skipped, or all of them if their pool does not serve. */
static bool keep_cut(const struct search *search)
{
    struct cut cut = *search->taken;
    const struct pool *pool = map_pool_of_held(search->holes->map, cut.run.first * PAGE_BYTES);
    size_t first = cut.run.first - search->skipped;
    if (unlikely(!pool_is_serving(pool))) {
        holes_give(pool, (struct run){first, cut.run.end}, cut.cut_from, search->op);
        return false;
    }
    if (search->skipped != 0) {
        holes_give(pool, (struct run){first, cut.run.first}, 0, search->op);
    }
    return true;
}

enum found holes_take(struct holes *holes, const struct want *want, struct cut *taken,
                      struct op *op)
{
    expects(want->least != 0 && want->least <= want->most);
    expects((want->alignment & (want->alignment - 1)) == 0);
    struct search search = {holes, want, taken, op, 0, false};
    /* On a heap that stays full, an earlier refusal has left the watch set: one pass is a proof. */
    uint64_t watch = atom_load(&holes->watch, SEQ_CST);
    for (unsigned pass = 0; pass < PASSES_MAX; pass++) {
        enum effort effort = pass < SKIP_NONE ? (enum effort)pass : SKIP_NONE;
        struct shard *home = holes_home(holes, op);
        enum found at_home = shard_may_have(home, want->least)
                                 ? take_from(&search, home, pass == 0 ? SKIP_STALLED : effort)
                                 : FOUND_NONE;
        enum found found = at_home == FOUND ? FOUND : take_elsewhere(&search, home, effort);
        if (found == FOUND && (!taken || keep_cut(&search))) {
            return FOUND;
        }
        if (found == FOUND) {
            search.found = false;
            pass--; /* That hole is now parked, so this pass does not count. */
            continue;
        }
        bool sure = at_home == FOUND_NONE && found == FOUND_NONE;
        if (sure && is_watching(watch, want->least) && none_moved(holes, watch)) {
            return FOUND_NONE;
        }
        if (!sure && effort == SKIP_NONE) {
            break;
        }
        watch = holes_watch(holes, want->least);
    }
    return FOUND_UNSURE;
}

bool holes_take_nearby(struct holes *holes, const struct want *want, struct cut *taken,
                       struct op *op)
{
    expects(want->alignment == 1 && op->home);
    struct search search = {holes, want, taken, op, 0, false};
    struct home *home = op->home;
    size_t next = 1 + home->turn++ % atom_load(&holes->shards->last, SEQ_CST);
    struct shard *shards[] = {holes_home(holes, op), home->last_served, &holes->shards->all[next]};
    for (size_t i = 0; i < 3; i++) {
        struct shard *shard = shards[i];
        if (shard_may_have(shard, want->least) && atom_load(&shard->holes, SEQ_CST) == holes &&
            take_from(&search, shard, i == 0 ? SKIP_STALLED : SKIP_BUSY) == FOUND) {
            home->last_served = i == 0 ? home->last_served : shard;
            return keep_cut(&search);
        }
    }
    return false;
}

bool holes_take_at(struct holes *holes, struct cut *cut, struct op *op)
{
    for (;;) {
        struct hole hole = hole_starting_at(holes, cut->run.first, cut->cut_from);
        if (word_room(hole.word, 1) < run_length(cut->run)) {
            return false;
        }
        if (holes_cut_outside(holes, hole, cut->run.end, op)) {
            cut->cut_from = hole.node;
            return true;
        }
    }
}

bool holes_take_pool(const struct pool *pool, struct op *op)
{
    expects(sync_is_reading() && op->section);
    struct holes *holes = pool->holes;
    struct hole hole = hole_starting_at(holes, pool->pages.first, 0);
    if (hole.word != run_word(pool->pages) ||
        !holes_cut_outside(holes, hole, pool->pages.end, op)) {
        return false;
    }
    /* The pool may have gone since the caller saw it, and another have come to its address. */
    const struct pool *present = map_pool_of_held(holes->map, pool->pages.first * PAGE_BYTES);
    if (present != pool) {
        holes_give(present, pool->pages, 0, op);
    }
    return present == pool;
}
