/*
 * Shard: a list of nodes for each class of length. The lists are hints, which lead to the nodes.
 *
 * One thread at a time, the *editor*, changes a shard's lists, with plain stores. Nobody depends on
 * it: a thread that finds the editor's word unchanged for a while marks the editor *stalled*, and
 * goes around it. It may then read the lists as they stand, and cut or clear runs from outside.
 * Such a node is *dirty* until an editor relists it. So a node may be listed too high, but is too
 * low only while its editor is growing it.
 *
 * For those readers, the editor names in `transit` the node that it is about to unlist, and
 * advances its word before it changes that node's `next`.
 */
#ifndef ALLOC_SHARD_H
#define ALLOC_SHARD_H

#include "alloc/store/node.h"

enum {
    SHARDS_MAX = 1024, /* a give waits only if the editors of so many are stalled at once */
    LINE_PAIR = 2 * CACHE_LINE, /* processors fetch cache lines in aligned pairs */
    PEEK_NODES = 4,             /* of each class, that a quick search tries */
};

/*
 * The editor's word:    34 bits: a sequence number    29 bits: the stall    1 bit: busy
 *
 * The stall is 0 unless the editor has been marked stalled. Then it is a length that no hole in the
 * shard has, so that each search need not read the lists again.
 */
#define EDITOR_BUSY UINT64_C(1)
#define EDITOR_STEP (UINT64_C(1) << 30)
#define EDITOR_STALL (EDITOR_STEP - 2)

/* Every pointer to a shard is to one in `struct shards`. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps writers off readers' lines. */
struct shard {
    /* The summary, which is all that a search reads of a shard that cannot serve it. */
    _Alignas(LINE_PAIR) _Atomic uint32_t longest; /* at least any hole's length, and `in_hand` */
    uint16_t number;
    _Atomic(struct holes *) holes; /* whose shard it is, for good */

    _Alignas(LINE_PAIR) atom_u64 editor;
    atom_u64 tally;           /* a count of changes, over TALLY_BITS of the listed pages */
    _Atomic uint32_t transit; /* a node that may be in no list */
    _Atomic uint32_t in_hand; /* the longest hole that the editor may have taken to join, or 0 */
    _Atomic uint32_t dirty;   /* a stack of nodes, linked by `next_dirty` */
    uint32_t spare;           /* a list of nodes that have no hole */
    uint32_t spare_count;
    uint32_t unread;
    unsigned top_class; /* of `longest` */
    uint64_t filled[HOLE_CLASSES / WORD_BITS + 1];
    struct {
        _Atomic uint32_t head;
        uint32_t count;
    } lists[HOLE_CLASSES];
};

enum {
    TALLY_BITS = 37
};

/* All the shards of a heap, which start zeroed. Shard 0 is never used. */
struct shards {
    atom_u64 last;        /* the highest number in use */
    struct holes *parked; /* those of the pools that do not serve, which no search reads */
    atom_u64 switches;    /* how often a pool has left service or come back */
    _Alignas(CACHE_LINE) struct nodes nodes;
    struct shard all[SHARDS_MAX];
};

/* A new, empty shard, or NULL if there are SHARDS_MAX. */
struct shard *shards_add(struct shards *shards, struct holes *holes);

/* Leaves a node whose run the caller has changed from outside to the next editor of its shard. */
void shards_mark_dirty(struct shards *shards, uint32_t number);

/* Relists the dirty nodes of each shard that has no editor. Returns whether there were any. */
bool shards_relist_dirty(struct shards *shards);

/* Relists a shard's dirty nodes. The caller has just become its editor. */
void shard_relist_dirty(struct shards *shards, struct shard *shard);

ALWAYS_INLINE bool shard_try_enter(struct shards *shards, struct shard *shard)
{
    uint64_t word = atom_load(&shard->editor, RELAXED);
    if (unlikely(word & EDITOR_BUSY || !atom_cas(&shard->editor, &word, word | EDITOR_BUSY))) {
        return false;
    }
    /* Relaxed: a node that is missed here is only listed too high for a little longer. */
    if (unlikely(!atom_equals(&shard->dirty, 0))) {
        shard_relist_dirty(shards, shard);
    }
    return true;
}

/* Enters a shard, waiting only while its editors make progress. False if one is stalled. */
bool shard_enter(struct shards *shards, struct shard *shard);

/* Gives the editor's word a new sequence number, and no stall. */
ALWAYS_INLINE void shard_advance(struct shard *shard, uint64_t busy)
{
    uint64_t word = atom_load(&shard->editor, RELAXED);
    expects(word & EDITOR_BUSY);
    /* Release: pairs with the CAS of the next editor, and with the loads in shard_scan(). */
    atom_store(&shard->editor, (word | (EDITOR_STEP - 1)) + 1 + busy, RELEASE);
}

ALWAYS_INLINE void shard_leave(struct shard *shard)
{
    shard_advance(shard, 0);
}

ALWAYS_INLINE bool shard_may_have(const struct shard *shard, size_t pages)
{
    return atom_load(&shard->longest, SEQ_CST) >= pages;
}

/* Whether a stalled editor's word shows that no hole in the shard, or in hand, is that long. */
static inline bool editor_rules_out(uint64_t word, size_t pages)
{
    return word & EDITOR_STALL && (word & EDITOR_STALL) / 2 <= pages;
}

/* A visitor of holes. It returns whether the visit should go on. */
typedef bool hole_visit_fn(void *context, struct hole hole);

/*
 * Visits every hole of at least `least` pages, and some others, while the editor's word has the
 * sequence number in `editor`. Any thread may scan, if that word is busy. A hole in transit may be
 * visited more than once. Returns whether it got to the end.
 */
bool shard_scan(const struct shards *shards, const struct shard *shard, uint64_t editor,
                size_t least, hole_visit_fn *visit, void *context);

/* The functions from here on are for the editor. Their stores release, for shard_scan(). */

static inline bool shard_has_node(const struct shard *shard, const struct node *node)
{
    /* Relaxed: only this shard's editors change the field to this number, or from it. */
    return atom_equals(&node->shard, shard->number);
}

/* The lowest class from `from` up that has a node, or 0. */
ALWAYS_INLINE unsigned shard_next_class(const struct shard *shard, unsigned from)
{
    uint64_t bits = shard->filled[from / WORD_BITS] >> from % WORD_BITS;
    while (bits == 0) {
        from = (from | (WORD_BITS - 1)) + 1;
        if (from >= HOLE_CLASSES) {
            return 0;
        }
        bits = shard->filled[from / WORD_BITS];
    }
    return from + first_bit(bits);
}

/* Raises `longest` before a hole of `pages` appears. It rounds up, so that it seldom writes. */
ALWAYS_INLINE void shard_raise(struct shard *shard, size_t pages)
{
    if (unlikely(pages > atom_load(&shard->longest, RELAXED))) {
        shard->top_class = class_of_length(pages);
        atom_store(&shard->longest, (uint32_t)class_longest(shard->top_class), RELEASE);
    }
}

/* Lowers `longest`, once the list of `top_class` has become empty. */
void shard_lower(struct shard *shard);

ALWAYS_INLINE void shard_count_pages(struct shard *shard, struct node *node, size_t pages)
{
    uint64_t change = bit(TALLY_BITS) + pages - node->listed_pages;
    node->listed_pages = (uint32_t)pages;
    atom_store(&shard->tally, atom_load(&shard->tally, RELAXED) + change, RELAXED);
}

/* A conditional move, for a condition that the processor could not predict. */
ALWAYS_INLINE void *either(bool condition, void *if_so, void *otherwise)
{
    __asm__("" : "+r"(if_so), "+r"(otherwise)); /* Or else gcc branches around computing them. */
    return condition ? if_so : otherwise;
}

/* A node's `previous`, or for node 0 a word that nothing reads. */
ALWAYS_INLINE uint32_t *shard_back_link(struct shards *shards, struct shard *shard, uint32_t number)
{
    return either(number != 0, &node_at(&shards->nodes, number)->previous, &shard->unread);
}

/* Puts a node that is in no list at the head of one. */
ALWAYS_INLINE void shard_list(struct shards *shards, struct shard *shard, uint32_t number,
                              struct node *node, unsigned hole_class)
{
    expects(hole_class != 0 && hole_class < HOLE_CLASSES);
    uint32_t head = atom_load(&shard->lists[hole_class].head, RELAXED);
    node->previous = 0;
    node->ceiling = 0;
    node->listed_class = (uint8_t)hole_class;
    atom_store(&node->next, head, RELEASE);
    *shard_back_link(shards, shard, head) = number;
    shard->filled[hole_class / WORD_BITS] |= bit(hole_class);
    shard->lists[hole_class].count++;
    atom_store(&shard->lists[hole_class].head, number, RELEASE);
}

/* Takes a node out of its list. Returns whether that emptied the list of `top_class`. */
ALWAYS_INLINE bool shard_unlist(struct shards *shards, struct shard *shard, uint32_t number,
                                const struct node *node)
{
    unsigned hole_class = node->listed_class;
    uint32_t next = atom_load(&node->next, RELAXED);
    uint32_t previous = node->previous;
    expects(hole_class != 0 && shard_has_node(shard, node));
    atom_store(&shard->transit, number, RELEASE);
    *shard_back_link(shards, shard, next) = previous;
    _Atomic uint32_t *link = &node_at(&shards->nodes, previous)->next;
    atom_store((_Atomic uint32_t *)either(previous != 0, link, &shard->lists[hole_class].head),
               next, RELEASE);
    shard_advance(shard, EDITOR_BUSY);
    bool emptied = --shard->lists[hole_class].count == 0;
    shard->filled[hole_class / WORD_BITS] ^= (uint64_t)emptied << hole_class % WORD_BITS;
    return emptied & (hole_class == shard->top_class);
}

/* Gives NODE_BATCH of a shard's spare nodes back, for other shards to use. */
void shard_return_spares(struct shards *shards, struct shard *shard);

/* Moves a listed node to the list for `word`, which is its run, or was since it last grew. */
ALWAYS_INLINE void shard_relist(struct shards *shards, struct shard *shard, uint32_t number,
                                struct node *node, uint64_t word, bool grown)
{
    size_t pages = word != 0 ? word_length(word) : 0;
    unsigned hole_class = word != 0 ? class_of_length(pages) : 0;
    shard_count_pages(shard, node, pages);
    /* A hole that has grown goes to the head, or the ceilings before it would be wrong. */
    if (hole_class == node->listed_class && (!grown || node->previous == 0)) {
        node->ceiling = grown ? 0 : node->ceiling;
        return;
    }
    bool top_emptied = shard_unlist(shards, shard, number, node);
    if (word != 0) {
        shard_list(shards, shard, number, node, hole_class);
    } else {
        node->listed_class = 0;
        atom_store(&node->next, shard->spare, RELEASE);
        shard->spare = number;
        if (unlikely(++shard->spare_count == 2 * NODE_BATCH)) {
            shard_return_spares(shards, shard);
        }
    }
    if (top_emptied && !grown) {
        shard_lower(shard);
    }
}

/* Gets spare nodes for a shard that has none. Returns whether they have never been used. */
bool shard_get_spares(struct shards *shards, struct shard *shard);

/* A node that has no hole and is in no list. */
ALWAYS_INLINE uint32_t shard_take_spare(struct shards *shards, struct shard *shard)
{
    expects(shard->spare_count != 0);
    uint32_t number = shard->spare;
    shard->spare = atom_load(&node_at(&shards->nodes, number)->next, RELAXED);
    shard->spare_count--;
    return number;
}

/* A hole with room for `least` aligned pages, from the first few of each class, lowest first. */
ALWAYS_INLINE struct hole shard_peek(const struct shards *shards, const struct shard *shard,
                                     size_t least, size_t alignment)
{
    for (unsigned in_class = class_of_length(least); (in_class = shard_next_class(shard, in_class));
         in_class++) {
        uint32_t number = atom_load(&shard->lists[in_class].head, RELAXED);
        unsigned tries = PEEK_NODES;
        do {
            const struct node *node = node_at(&shards->nodes, number);
            uint64_t word = atom_load(&node->run, SEQ_CST);
            if (word_room(word, alignment) >= least) {
                return (struct hole){number, word};
            }
            number = atom_load(&node->next, RELAXED);
        } while (number != 0 && --tries != 0);
    }
    return (struct hole){0};
}

/*
 * Like shard_peek(), but searches all the holes, in amortised constant time for one alignment. If
 * no hole has room, the result's word is 0, and `*most` is a length below `least` that none
 * exceeds.
 */
struct hole shard_find(struct shards *shards, struct shard *shard, size_t least, size_t alignment,
                       size_t *most);

/*
 * Visits the holes that have room for `least` aligned pages, in amortised constant time for each.
 * It may come to a few more after `visit` has returned false.
 */
void shard_visit(struct shards *shards, struct shard *shard, size_t least, size_t alignment,
                 hole_visit_fn *visit, void *context);

#endif
