/* Looking at holes without taking them: totals, counts, visits and the audit. */
#include "alloc/store/holes.h"

struct run holes_ahead(const struct holes *holes, size_t page, uint32_t *known)
{
    uint32_t candidates[] = {*known, atom_load(&map_page(holes->map, page)->node, SEQ_CST)};
    struct run nearest = {0};
    *known = 0;
    for (size_t i = 0; i < 2; i++) {
        struct run run = candidates[i] != 0
                             ? word_run(hole_of_node(&holes->shards->nodes, candidates[i]).word)
                             : nearest;
        if (run.end > page && (nearest.end == 0 || run.first < nearest.first)) {
            nearest = run;
            *known = candidates[i];
        }
    }
    return nearest;
}

struct holes_total holes_total(struct holes *holes)
{
    struct holes_total total = {0};
    shards_relist_dirty(holes->shards); /* The tallies count those at their old lengths. */
    FOR_EACH_SHARD (shard, holes) {
        uint64_t tally = atom_load(&shard->tally, RELAXED);
        total.pages += tally & low_bits(TALLY_BITS);
        total.changes += tally;
    }
    return total;
}

/* Returns true as the shard's editor, or false once it has visited the holes of a stalled one. */
static bool enter_or_scan(struct shards *shards, struct shard *shard, size_t least,
                          hole_visit_fn *visit, void *context)
{
    while (!shard_enter(shards, shard)) {
        uint64_t editor = atom_load(&shard->editor, SEQ_CST);
        if (editor & EDITOR_BUSY && shard_scan(shards, shard, editor, least, visit, context)) {
            return false;
        }
    }
    return true;
}

static bool count_hole(void *context, struct hole hole)
{
    ((size_t *)context)[class_of_length(word_length(hole.word))]++;
    return true;
}

bool holes_count(struct holes *holes, size_t counts[HOLE_CLASSES])
{
    bool exact = true;
    for (unsigned in_class = 0; in_class < HOLE_CLASSES; in_class++) {
        counts[in_class] = 0;
    }
    FOR_EACH_SHARD (shard, holes) {
        if (atom_load(&shard->longest, SEQ_CST) == 0) {
            continue;
        }
        if (!enter_or_scan(holes->shards, shard, 1, count_hole, counts)) {
            exact = false;
            continue;
        }
        for (unsigned in_class = 0; (in_class = shard_next_class(shard, in_class + 1));) {
            counts[in_class] += shard->lists[in_class].count;
        }
        shard_leave(shard);
    }
    return exact;
}

struct longest {
    size_t alignment;
    size_t pages;
};

static bool keep_longest(void *context, struct hole hole)
{
    struct longest *longest = context;
    longest->pages = max_size(longest->pages, word_room(hole.word, longest->alignment));
    return true;
}

size_t holes_longest(struct holes *holes, size_t alignment, size_t enough)
{
    struct longest longest = {alignment, 0};
    FOR_EACH_SHARD (shard, holes) {
        size_t most =
            min_size(min_size(enough, bit(LENGTH_BITS)), atom_load(&shard->longest, SEQ_CST));
        if (most > longest.pages &&
            enter_or_scan(holes->shards, shard, longest.pages + 1, keep_longest, &longest)) {
            /* A failed search lowers `most`, so the first success is the longest hole. */
            while (most > longest.pages) {
                keep_longest(&longest, shard_find(holes->shards, shard, most, alignment, &most));
            }
            shard_leave(shard);
        }
    }
    return min_size(longest.pages, enough);
}

struct visitor {
    const struct shard *shard;
    hole_visit_fn *visit;
    void *context;
    bool goes_on;
    uint32_t in_transit; /* once that node has been visited */
};

static bool visit_once(void *context, struct hole hole)
{
    struct visitor *visitor = context;
    if (visitor->goes_on && hole.node != visitor->in_transit) {
        visitor->goes_on = visitor->visit(visitor->context, hole);
    }
    if (hole.node == atom_load(&visitor->shard->transit, SEQ_CST)) {
        visitor->in_transit = hole.node;
    }
    return visitor->goes_on;
}

bool holes_visit(struct holes *holes, size_t least, size_t alignment, hole_visit_fn *visit,
                 void *context)
{
    FOR_EACH_SHARD (shard, holes) {
        if (atom_load(&shard->longest, SEQ_CST) < least) {
            continue;
        }
        struct visitor visitor = {shard, visit, context, true, 0};
        bool whole = shard_enter(holes->shards, shard);
        if (whole) {
            shard_visit(holes->shards, shard, least, alignment, visit_once, &visitor);
            shard_leave(shard);
        } else {
            /* A stalled editor that goes on ends the scan: another would visit some holes again. */
            uint64_t editor = atom_load(&shard->editor, SEQ_CST);
            whole = editor & EDITOR_BUSY &&
                    shard_scan(holes->shards, shard, editor, least, visit_once, &visitor);
        }
        if (!whole || !visitor.goes_on) {
            return !visitor.goes_on;
        }
    }
    return true;
}

bool holes_reach(struct holes *holes, struct run run, uint32_t node)
{
    const struct shards *shards = holes->shards;
    const struct node *listed = node_at(&shards->nodes, node);
    const struct shard *shard = &shards->all[atom_load(&listed->shard, SEQ_CST)];
    return hole_ending_at(holes, run.end).word == run_word(run) && listed->listed_class != 0 &&
           atom_load(&shard->holes, SEQ_CST) == holes;
}

/* Adds the list's pages to `*pages`. */
static bool list_is_sound(const struct shards *shards, const struct shard *shard, unsigned in_class,
                          size_t *pages)
{
    uint32_t ceilings[WORD_BITS] = {0}; /* the lowest that the walk has met, by their shifts */
    uint64_t shifts = 0;
    size_t count = 0;
    uint32_t previous = 0;
    for (uint32_t number = atom_load(&shard->lists[in_class].head, SEQ_CST); number != 0;) {
        const struct node *node = node_at(&shards->nodes, number);
        uint64_t word = atom_load(&node->run, SEQ_CST);
        unsigned shift = node->ceiling_shift % WORD_BITS;
        if (node->ceiling != 0 && (ceilings[shift] == 0 || node->ceiling < ceilings[shift])) {
            ceilings[shift] = node->ceiling;
            shifts |= bit(shift);
        }
        for (uint64_t left = shifts; left != 0; left &= left - 1) {
            if (word_room(word, bit(first_bit(left))) >= ceilings[first_bit(left)]) {
                return false;
            }
        }
        if (word == 0 || !shard_has_node(shard, node) || node->previous != previous ||
            node->listed_pages != word_length(word) || node->listed_class != in_class ||
            class_of_length(node->listed_pages) != in_class ||
            node->listed_pages > atom_load(&shard->longest, SEQ_CST)) {
            return false;
        }
        *pages += node->listed_pages;
        count++;
        previous = number;
        number = atom_load(&node->next, SEQ_CST);
    }
    bool filled = shard->filled[in_class / WORD_BITS] & bit(in_class);
    return count == shard->lists[in_class].count && filled == (count != 0);
}

bool holes_are_sound(struct holes *holes, size_t *count)
{
    /* A node that went to another shard while it was dirty takes a second round. */
    while (shards_relist_dirty(holes->shards)) {
    }
    bool sound = true;
    FOR_EACH_SHARD (shard, holes) {
        if (!shard_try_enter(holes->shards, shard)) {
            return false;
        }
        size_t pages = 0;
        for (unsigned in_class = 1; in_class < HOLE_CLASSES; in_class++) {
            sound = sound && list_is_sound(holes->shards, shard, in_class, &pages);
            *count += shard->lists[in_class].count;
        }
        sound = sound && pages == (atom_load(&shard->tally, SEQ_CST) & low_bits(TALLY_BITS));
        shard_leave(shard);
    }
    return sound;
}
