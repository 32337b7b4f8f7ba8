/*
 * The address map: everything that the heap knows about an address, in a two-level radix table.
 *
 * Leaves stay until the heap is destroyed, so a lookup needs no read section and is safe on any
 * address. What it finds is stable only for a caller who holds a block there.
 */
#ifndef ALLOC_MAP_H
#define ALLOC_MAP_H

#include "alloc/store/pool.h"

#define ADDRESS_LIMIT ((uintptr_t)1 << 48)
#define LEAF_BYTES GIB
#define CHUNK_BYTES (2 * MIB)
#define LEAF_PAGES (LEAF_BYTES / PAGE_BYTES)
#define LEAF_STATES (LEAF_BYTES / BLOCK_MIN)
#define LEAF_CHUNKS (LEAF_BYTES / CHUNK_BYTES)

/*
 * Every block has a state, which is not BLOCK_FREE while a caller holds it. If one plain free would
 * put that block in a cache, it is the block's class. A block of CLASS_NONE has it in its shape.
 */
typedef _Atomic uint8_t block_state;
enum {
    BLOCK_FREE = CLASS_NONE,
    BLOCK_UNCACHED = CLASS_END, /* live, and goes back to the store when freed */

    /* A live block may have either mark or both instead, and keeps them until it is freed. */
    BLOCK_MARKED = 0x80,
    BLOCK_SHARED = BLOCK_MARKED | 1, /* SIDE_REFERENCES counts its other holders */
    BLOCK_TAGGED = BLOCK_MARKED | 2, /* SIDE_TAGS has its tag */
};

static inline bool state_has(uint8_t state, uint8_t mark)
{
    return (state & mark) == mark;
}

/*
 * A page's entry, which only the page's holder writes. Its shape is one of these (span.h):
 *
 *     a span that has a class       SHAPE_CLASSED, 8 bits of class, 8 of blocks, 12 of pages
 *     a live block of CLASS_NONE    SHAPE_BARE, 2 bits of marks, 28 bits of pages less one
 *     any other page                how many pages back its slab starts; this may be stale
 */
struct page {
    _Atomic uint32_t shape;
    /* The node of the hole that ends or starts here, or a span's `cut_from` (holes.h). */
    _Atomic uint32_t node;
};

#define SHAPE_CLASSED (UINT32_C(1) << 31)
#define SHAPE_BARE (UINT32_C(1) << 30)
#define SHAPE_STARTS_SPAN (SHAPE_CLASSED | SHAPE_BARE)
#define SHAPE_MARK (UINT32_C(1) << 28)

/* Tables of a word per block, mapped only for the features that use them. */
enum side_table {
    SIDE_REFERENCES,
    SIDE_TAGS,
    SIDE_REQUESTED,
    SIDE_BIRTH,
    SIDE_CLAIMS,
    SIDE_TABLES
};

struct leaf {
    block_state states[LEAF_STATES];     /* of the blocks that have a class */
    _Atomic uint8_t classes[LEAF_PAGES]; /* a guess, for frees that give no size */
    struct page pages[LEAF_PAGES];
    _Atomic uint32_t midpoints[LEAF_PAGES];          /* span.c */
    _Atomic uint32_t hole_hints[LEAF_PAGES];         /* holes_within.c */
    atom_u64 free_bits[LEAF_PAGES];                  /* slab.h: of the slab that starts there */
    _Atomic uint32_t slab_nodes[LEAF_PAGES];         /* likewise */
    _Atomic(struct pool *) chunk_pools[LEAF_CHUNKS]; /* where a pool fills a chunk */
    _Atomic(struct pool *) page_pools[LEAF_PAGES];   /* at a pool's ragged ends */
    _Atomic uint8_t ragged[LEAF_CHUNKS];             /* the chunk has ever used page_pools */
    _Atomic(atom_u64 *) sides[SIDE_TABLES];
    _Atomic(struct leaf *) older;
};

/* Starts zeroed, but for its classes. */
struct map {
    _Atomic(struct leaf *) leaves[ADDRESS_LIMIT / LEAF_BYTES];
    /* For the cached paths: where each leaf's states would begin if they began at address 0. */
    _Atomic uintptr_t origins[ADDRESS_LIMIT / LEAF_BYTES];
    struct classes classes;
    _Atomic(struct leaf *) newest;
};

/* Makes the leaves for a range. False if the system refuses. */
bool map_prepare(struct map *map, uintptr_t base, size_t length);

/* Whether any page of a prepared range is in a pool. */
bool map_overlaps(const struct map *map, uintptr_t base, size_t length);

/* Says which pool a prepared range belongs to. */
void map_insert(struct map *map, uintptr_t base, size_t length, struct pool *pool);

/* Forgets a range that has no span left, and gives back the memory of its entries. */
void map_erase(struct map *map, uintptr_t base, size_t length);

/* A side table's word for the block of that size and address, or NULL if it cannot be mapped. */
atom_u64 *map_side_word(struct map *map, enum side_table table, uintptr_t address, size_t size);

/* The same word's value, or 0 if the table has not been mapped. */
uint64_t map_read_side(const struct map *map, enum side_table table, uintptr_t address,
                       size_t size);

/* Begins to fetch the same word for writing, if the table has been mapped. */
void map_prefetch_side(const struct map *map, enum side_table table, uintptr_t address,
                       size_t size);

void map_destroy(struct map *map);

/* Of the leaves and their side tables. */
size_t map_resident_bytes(const struct map *map);

/* For an address below ADDRESS_LIMIT. NULL if no pool was ever near it. */
static inline struct leaf *map_leaf(const struct map *map, uintptr_t address)
{
    /* Acquire: pairs with the CAS in map_prepare(). */
    return atom_load(&map->leaves[address / LEAF_BYTES], ACQUIRE);
}

static inline size_t leaf_page(uintptr_t address)
{
    return address % LEAF_BYTES / PAGE_BYTES;
}

/* These two are for the number of a page that is or was in a pool. */
static inline struct leaf *map_leaf_of_page(const struct map *map, size_t page)
{
    return atom_load(&map->leaves[page / LEAF_PAGES], ACQUIRE);
}

static inline struct page *map_page(const struct map *map, size_t page)
{
    return &map_leaf_of_page(map, page)->pages[page % LEAF_PAGES];
}

/* The state of a live block that has one holder. */
static inline uint8_t pool_live_state(const struct pool *pool, unsigned size_class)
{
    bool cached = size_class != CLASS_NONE && pool->kind != POOL_HEADROOM;
    return (uint8_t)(cached ? size_class : BLOCK_UNCACHED);
}

/* The state of a block that has a class. */
static inline block_state *leaf_state(struct leaf *leaf, uintptr_t address)
{
    return &leaf->states[address % LEAF_BYTES / BLOCK_MIN];
}

/* The same, for a caller who holds the block. */
static inline block_state *map_state(const struct map *map, uintptr_t address)
{
    return (block_state *)(atom_load(map->origins + address / LEAF_BYTES, RELAXED) +
                           address / BLOCK_MIN);
}

/* The same for any address, or false if no block could start there or the origin is 0. */
static inline bool map_find_state(const struct map *map, uintptr_t address, block_state **state)
{
    /* The rotation puts a misaligned address out of range too. */
    size_t number = address / BLOCK_MIN | address << (WORD_BITS - last_bit(BLOCK_MIN));
    size_t index = number / LEAF_STATES;
    __asm__("" : "+r"(index)); /* Or else gcc shifts twice. */
    if (unlikely(index >= ADDRESS_LIMIT / LEAF_BYTES)) {
        return false;
    }
    /* Acquire: pairs with the release in map_prepare(). */
    uintptr_t origin = atom_load(map->origins + index, ACQUIRE);
    *state = (block_state *)(origin + number);
    return origin != 0;
}

static inline unsigned leaf_class(struct leaf *leaf, uintptr_t address)
{
    return atom_load(&leaf->classes[leaf_page(address)], RELAXED);
}

static inline struct pool *leaf_pool(const struct leaf *leaf, uintptr_t address)
{
    /* Acquire: pairs with the release in map_insert(), so the pool's region is complete. */
    struct pool *pool = atom_load(&leaf->chunk_pools[address % LEAF_BYTES / CHUNK_BYTES], ACQUIRE);
    return pool ? pool : atom_load(&leaf->page_pools[leaf_page(address)], ACQUIRE);
}

/* The pool of an address that the caller holds. */
static inline struct pool *map_pool_of_held(const struct map *map, uintptr_t address)
{
    return leaf_pool(map_leaf(map, address), address);
}

/* The pool of any address, or NULL. */
static inline struct pool *map_pool(const struct map *map, uintptr_t address)
{
    struct leaf *leaf = address < ADDRESS_LIMIT ? map_leaf(map, address) : NULL;
    return leaf ? leaf_pool(leaf, address) : NULL;
}

/* For any address: its leaf, or NULL if it has none or no block could start there. */
static inline struct leaf *map_leaf_of_start(const struct map *map, uintptr_t address)
{
    return likely(!(address & ~(ADDRESS_LIMIT - BLOCK_MIN))) ? map_leaf(map, address) : NULL;
}

#endif
