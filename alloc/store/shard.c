#include "alloc/store/shard.h"

enum {
    CEILING_TURNS = 16
};

#define DIRTY_END UINT32_MAX /* in `next_dirty`, where 0 would mean that the node is not dirty */

/* Each look takes the editor's cache line from it, and so keeps it longer. */
enum {
    SPINS_PER_LOOK = 8
};

struct shard *shards_add(struct shards *shards, struct holes *holes)
{
    uint64_t last = atom_load(&shards->last, SEQ_CST);
    do {
        if (last == SHARDS_MAX - 1) {
            return NULL;
        }
    } while (!atom_cas(&shards->last, &last, last + 1));
    struct shard *shard = &shards->all[last + 1];
    shard->number = (uint16_t)(last + 1);
    atom_store(&shard->holes, holes, SEQ_CST);
    return shard;
}

bool shard_enter(struct shards *shards, struct shard *shard)
{
    uint64_t seen = 0;
    for (unsigned spins = 0;; spins += SPINS_PER_LOOK) {
        uint64_t word = atom_load(&shard->editor, SEQ_CST);
        if (!(word & EDITOR_BUSY) && shard_try_enter(shards, shard)) {
            return true;
        }
        spins = word == seen ? spins : SPINS_PER_LOOK;
        seen = word;
        if (word & EDITOR_STALL || (word & EDITOR_BUSY && spins >= SPINS_MAX &&
                                    atom_cas(&shard->editor, &word, word | EDITOR_STALL))) {
            return false;
        }
        for (unsigned i = 0; i < SPINS_PER_LOOK; i++) {
            sync_spin();
        }
    }
}

/* A node that is dirty already is not pushed again. */
void shards_mark_dirty(struct shards *shards, uint32_t number)
{
    struct node *node = node_at(&shards->nodes, number);
    uint16_t shard = atom_load(&node->shard, SEQ_CST);
    uint32_t clean = 0;
    if (shard == 0 || !atom_cas(&node->next_dirty, &clean, DIRTY_END)) {
        return;
    }
    _Atomic uint32_t *stack = &shards->all[shard].dirty;
    uint32_t top = atom_load(stack, RELAXED);
    do {
        /* Relaxed: the CAS below publishes it. */
        atom_store(&node->next_dirty, top != 0 ? top : DIRTY_END, RELAXED);
    } while (!atom_cas(stack, &top, number));
}

/* The node may have been relisted since it was changed, and may even be another shard's by now. */
static void relist_changed(struct shards *shards, struct shard *shard, uint32_t number)
{
    struct node *node = node_at(&shards->nodes, number);
    if (!shard_has_node(shard, node)) {
        shards_mark_dirty(shards, number);
    } else if (node->listed_class != 0) {
        shard_relist(shards, shard, number, node, atom_load(&node->run, SEQ_CST), false);
    }
}

void shard_relist_dirty(struct shards *shards, struct shard *shard)
{
    for (uint32_t number = atom_swap(&shard->dirty, 0); number != 0 && number != DIRTY_END;) {
        /* The node is clean before its run is read, so a later change makes it dirty again. */
        uint32_t next = atom_swap(&node_at(&shards->nodes, number)->next_dirty, 0);
        relist_changed(shards, shard, number);
        number = next;
    }
}

bool shards_relist_dirty(struct shards *shards)
{
    bool any = false;
    for (size_t number = atom_load(&shards->last, SEQ_CST); number != 0; number--) {
        struct shard *shard = &shards->all[number];
        if (atom_load(&shard->dirty, SEQ_CST) != 0 && shard_try_enter(shards, shard)) {
            shard_leave(shard);
            any = true;
        }
    }
    return any;
}

bool shard_get_spares(struct shards *shards, struct shard *shard)
{
    expects(shard->spare_count == 0);
    bool unused = (uint32_t)atom_load(&shards->nodes.returned, RELAXED) == 0;
    shard->spare = nodes_take_batch(&shards->nodes, shard->number);
    shard->spare_count = NODE_BATCH;
    return unused;
}

void shard_return_spares(struct shards *shards, struct shard *shard)
{
    /* No scan of this shard may come to these nodes once they have another shard's holes. */
    atom_store(&shard->transit, 0, RELEASE);
    shard_advance(shard, EDITOR_BUSY);
    shard->spare = nodes_return_batch(&shards->nodes, shard->spare);
    shard->spare_count -= NODE_BATCH;
}

static void lower_to(struct shard *shard, size_t pages)
{
    expects(atom_load(&shard->in_hand, RELAXED) == 0);
    if (pages < atom_load(&shard->longest, RELAXED)) {
        shard->top_class = class_of_length(pages);
        atom_store(&shard->longest, (uint32_t)pages, RELEASE);
    }
}

/* The highest class below `end` that has a node, or 0. */
static unsigned class_below(const struct shard *shard, unsigned end)
{
    unsigned word = end / WORD_BITS;
    uint64_t bits = shard->filled[word] & (bit(end) - 1);
    while (bits == 0 && word != 0) {
        bits = shard->filled[--word];
    }
    return word * WORD_BITS + last_bit(bits | 1);
}

void shard_lower(struct shard *shard)
{
    lower_to(shard, class_longest(class_below(shard, HOLE_CLASSES)));
}

struct scan {
    const struct shards *shards;
    const struct shard *shard;
    uint64_t editor;
    hole_visit_fn *visit;
    void *context;
};

/* The editor's word is checked after the run is read, so the hole was then in this shard. */
static bool scan_node(const struct scan *scan, uint32_t number)
{
    struct hole hole = hole_of_node(&scan->shards->nodes, number);
    return atom_load(&scan->shard->editor, SEQ_CST) / EDITOR_STEP == scan->editor / EDITOR_STEP &&
           (hole.word == 0 || scan->visit(scan->context, hole));
}

bool shard_scan(const struct shards *shards, const struct shard *shard, uint64_t editor,
                size_t least, hole_visit_fn *visit, void *context)
{
    expects(editor & EDITOR_BUSY);
    const struct scan scan = {shards, shard, editor, visit, context};
    /* With one sequence number, the editor may list one node and then unlist another. */
    if (!scan_node(&scan, atom_load(&shard->transit, SEQ_CST))) {
        return false;
    }
    for (unsigned in_class = class_of_length(least); in_class < HOLE_CLASSES; in_class++) {
        for (uint32_t number = atom_load(&shard->lists[in_class].head, SEQ_CST); number != 0;
             number = atom_load(&node_at(&shards->nodes, number)->next, SEQ_CST)) {
            if (!scan_node(&scan, number)) {
                return false;
            }
        }
    }
    return scan_node(&scan, atom_load(&shard->transit, SEQ_CST));
}

/*
 * Searches one list, and leaves it so that the next such search is short. It moves a hole that has
 * room to the head for each one that it has passed. If it comes to the end first, or to a ceiling,
 * it gives a ceiling to those that it has passed. `*most` is raised to the most room in them.
 *
 * `visit` sees each hole that has room, and keeps the search going for as long as it returns true.
 */
static struct hole gather(struct shards *shards, struct shard *shard, unsigned in_class,
                          size_t least, size_t alignment, size_t *most, hole_visit_fn *visit,
                          void *context)
{
    const struct nodes *nodes = &shards->nodes;
    struct hole found = {0};
    size_t passed = 0;
    size_t moved = 0;
    size_t room = 0;
    uint32_t first_passed = 0;
    uint32_t number = atom_load(&shard->lists[in_class].head, RELAXED);
    while (number != 0) {
        struct node *node = node_at(nodes, number);
        if (node->ceiling != 0 && node->ceiling <= least && bit(node->ceiling_shift) <= alignment) {
            room = max_size(room, node->ceiling - 1);
            break;
        }
        struct hole hole = hole_of_node(nodes, number);
        number = atom_load(&node->next, RELAXED);
        if (word_room(hole.word, alignment) < least) {
            first_passed = passed++ == 0 ? hole.node : first_passed;
            room = max_size(room, word_room(hole.word, alignment));
            continue;
        }
        found = hole;
        if (passed != 0) {
            shard_unlist(shards, shard, hole.node, node);
            shard_list(shards, shard, hole.node, node, in_class);
        }
        bool goes_on = visit && visit(context, hole);
        if (++moved >= passed && !goes_on) {
            return found;
        }
    }
    /* Keep most ceilings for other alignments, or alternating searches would each walk the list. */
    unsigned shift = first_bit(alignment);
    for (size_t turn = 0; first_passed != 0 && first_passed != number; turn++) {
        struct node *node = node_at(nodes, first_passed);
        bool is_own = node->ceiling == 0 || node->ceiling_shift == shift;
        if (is_own || turn % CEILING_TURNS == shift % CEILING_TURNS) {
            node->ceiling = (uint32_t)room + 1;
            node->ceiling_shift = (uint8_t)shift;
        }
        first_passed = atom_load(&node->next, RELAXED);
    }
    *most = max_size(*most, room);
    return found;
}

struct hole shard_find(struct shards *shards, struct shard *shard, size_t least, size_t alignment,
                       size_t *most)
{
    unsigned in_class = class_of_length(least);
    *most = class_longest(class_below(shard, in_class));
    for (; (in_class = shard_next_class(shard, in_class)); in_class++) {
        struct hole hole = gather(shards, shard, in_class, least, alignment, most, NULL, NULL);
        if (hole.word != 0) {
            return hole;
        }
    }
    expects(*most < least);
    if (alignment == 1) {
        lower_to(shard, *most);
    }
    return (struct hole){0};
}

void shard_visit(struct shards *shards, struct shard *shard, size_t least, size_t alignment,
                 hole_visit_fn *visit, void *context)
{
    size_t most = 0;
    for (unsigned in_class = class_of_length(least); (in_class = shard_next_class(shard, in_class));
         in_class++) {
        gather(shards, shard, in_class, least, alignment, &most, visit, context);
    }
}
