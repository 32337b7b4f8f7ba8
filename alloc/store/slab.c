#include "alloc/store/slab.h"

enum {
    SPARE_NODES = 2048, /* for slabs that are being retired: one for each thread */
    PARKED = PAGE_BYTES / 2
};

void slabs_init(struct slabs *slabs, struct map *map)
{
    slabs->map = map;
}

bool slabs_reserve(struct slabs *slabs, size_t pages)
{
    return index_reserve(&slabs->index, pages + SPARE_NODES);
}

/* A node's word is its slab's address plus its class, plus PARKED if its pool does not serve. */
static unsigned class_of_word(const void *map, uint64_t word)
{
    if (word == 0) {
        return INDEX_VACANT;
    }
    bool has_free = atom_load(slab_word(map, round_down(word, PAGE_BYTES)), SEQ_CST) != 0;
    return has_free && !(word & PARKED) ? word % PAGE_BYTES : INDEX_NO_CLASS;
}

static void move(struct slabs *slabs, uint32_t node, unsigned old_class)
{
    index_move(&slabs->index, node, old_class, class_of_word, slabs->map);
}

/* Relaxed: a reader holds one of the slab's blocks, or else checks the node's word. */
static _Atomic uint32_t *node_of(const struct slabs *slabs, uintptr_t base)
{
    return &map_leaf(slabs->map, base)->slab_nodes[leaf_page(base)];
}

static uint64_t lowest_bits(uint64_t bits, size_t count)
{
    uint64_t rest = count < SLAB_BLOCKS_MAX ? bits : 0;
    for (; count != 0 && rest != 0; count--) {
        rest &= rest - 1;
    }
    return bits & ~rest;
}

struct batch slab_create(struct slabs *slabs, struct run run, uint32_t cut_from,
                         unsigned size_class, size_t keep)
{
    struct span span = span_create(slabs->map, run, cut_from, size_class);
    expects(span_is_slab(span) && span.blocks <= SLAB_BLOCKS_MAX && keep != 0);
    uint32_t node = index_occupy(&slabs->index, span.base + size_class, class_of_word, slabs->map);
    atom_store(node_of(slabs, span.base), node, RELAXED);
    uint64_t kept = low_bits(min_size(keep, span.blocks));
    if (keep < span.blocks) {
        atom_store(slab_word(slabs->map, span.base), low_bits(span.blocks) & ~kept, SEQ_CST);
    }
    move(slabs, node, INDEX_VACANT);
    return (struct batch){span.base, span.slab_block, kept, size_class};
}

/* Returns the bits that it took, and leaves in `*left` those that it did not. */
static uint64_t take_bits(atom_u64 *word, uint64_t *left, size_t keep)
{
    uint64_t taken = lowest_bits(*left, keep);
    while (taken != 0 && !atom_cas(word, left, *left & ~taken)) {
        taken = lowest_bits(*left, keep);
    }
    *left &= ~taken;
    return taken;
}

bool slab_take(struct slabs *slabs, unsigned size_class, size_t keep, struct batch *batch,
               struct op *op)
{
    expects(size_class != CLASS_NONE && size_class < CLASS_SLAB_END);
    struct index *index = &slabs->index;
    struct cursor cursor = cursor_start(&slabs->index, size_class);
    for (uint32_t node; cursor_next(&cursor, index, size_class, &node);) {
        uint64_t word = atom_load(index_node(index, node), SEQ_CST);
        uintptr_t base = round_down(word, PAGE_BYTES);
        bool same_class = word % PAGE_BYTES == size_class;
        uint64_t left = same_class ? atom_load(slab_word(slabs->map, base), SEQ_CST) : 0;
        uint64_t taken = 0;
        if (left != 0 && !batch) {
            return true;
        }
        if (left != 0) {
            in_flight_begin(op, class_size(&slabs->map->classes, size_class));
            taken = take_bits(slab_word(slabs->map, base), &left, keep);
        }
        if (left == 0) {
            move(slabs, node, size_class);
        }
        if (taken != 0) {
            /* Only now is the slab sure to stay, and its class known. */
            unsigned found = span_at(slabs->map, base).size_class;
            *batch = (struct batch){base, class_size(&slabs->map->classes, found), taken, found};
            return true;
        }
        op_count(op, COUNT_STALE_HINT);
    }
    return false;
}

/* Returns whether the slab became wholly free, in which case the caller now owns all of it. */
static bool return_bits(atom_u64 *word, struct span span, uint64_t bits, struct op *op)
{
    uint64_t all = low_bits(span.blocks);
    if (bits == all) {
        return true;
    }
    /* One CAS both returns and retires. In two steps, the second could hit a successor. */
    uint64_t old = atom_load(word, RELAXED);
    do {
        if ((old | bits) == all) {
            in_flight_begin(op, span.slab_block);
        }
    } while (!atom_cas(word, &old, (old | bits) == all ? 0 : old | bits));
    return (old | bits) == all;
}

bool slab_release(struct slabs *slabs, struct span span, uint64_t bits, struct op *op)
{
    expects(bits != 0 && (bits & ~low_bits(span.blocks)) == 0);
    expects((bits & slab_free_bits(slabs->map, span)) == 0);
    uint32_t node = atom_load(node_of(slabs, span.base), RELAXED);
    if (!return_bits(slab_word(slabs->map, span.base), span, bits, op)) {
        /* Even if others were free already: whoever freed those may not have got this far. */
        index_hint(&slabs->index, span.size_class, node);
        return false;
    }
    atom_store(index_node(&slabs->index, node), 0, SEQ_CST);
    move(slabs, node, span.size_class);
    op_count(op, COUNT_SLAB_RETIRED);
    return true;
}

void slab_follow_pool(struct slabs *slabs, struct span span)
{
    uint32_t node = atom_load(node_of(slabs, span.base), SEQ_CST);
    atom_u64 *at = index_node(&slabs->index, node);
    /* It reads the service again after each change, in case that has changed too. */
    for (uint64_t word;
         ((word = atom_load(at, SEQ_CST)) & ~(uint64_t)PARKED) == span.base + span.size_class;) {
        const struct pool *pool = map_pool(slabs->map, span.base);
        if (!pool || pool_is_serving(pool) == !(word & PARKED)) {
            return;
        }
        if (atom_cas(at, &word, word ^ PARKED)) {
            move(slabs, node, span.size_class);
        }
    }
}

size_t slabs_free_blocks(struct slabs *slabs, unsigned size_class, size_t enough)
{
    size_t blocks = 0;
    struct cursor cursor = cursor_start(&slabs->index, size_class);
    for (uint32_t node;
         blocks < enough && cursor_next(&cursor, &slabs->index, size_class, &node);) {
        uint64_t word = atom_load(index_node(&slabs->index, node), SEQ_CST);
        if (word % PAGE_BYTES == size_class) {
            blocks += count_bits(atom_load(slab_word(slabs->map, word - size_class), SEQ_CST));
        }
    }
    return blocks;
}

bool slab_is_reached(const struct slabs *slabs, struct span span)
{
    uint32_t node = atom_load(node_of(slabs, span.base), RELAXED);
    return atom_load(index_node(&slabs->index, node), SEQ_CST) == span.base + span.size_class &&
           index_reaches(&slabs->index, span.size_class, node);
}
