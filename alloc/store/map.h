/*
 * The address map: everything that the heap knows about an address, in a two-level radix table.
 *
 * Leaves stay until the heap is destroyed, so a lookup needs no read section and is safe on any
 * address. What it finds is stable only for a caller who holds a block there.
 */
#ifndef ALLOC_MAP_H
#define ALLOC_MAP_H

#include "alloc/store/size_class.h"
#include "atomics/atomic.h"

#define ADDRESS_LIMIT ((uintptr_t)1 << 48)
#define LEAF_BYTES GIB
#define CHUNK_BYTES (2 * MIB)
#define LEAF_PAGES (LEAF_BYTES / PAGE_BYTES)

struct pool;

/*
 * One of these for every 64 B. It is not BLOCK_FREE while a caller holds the block that starts
 * there. If one plain free would put that block in a cache, it is the block's class.
 */
typedef _Atomic uint8_t block_state;
enum {
    BLOCK_FREE = CLASS_NONE,
    BLOCK_UNCACHED = CLASS_END, /* live, and goes back to the store when freed */
    BLOCK_SHARED,               /* live, and SIDE_REFERENCES counts its other holders */
};

/* The two words of the slab that starts at a page; slab.h gives their meaning. */
struct slab_words {
    atom_u64 free_bits;
    atom_u64 shape;
};

/* Tables of a word per block, mapped only for the features that use them. */
enum side_table {
    SIDE_REFERENCES,
    SIDE_REQUESTED,
    SIDE_BIRTH,
    SIDE_TABLES
};

struct leaf {
    block_state states[LEAF_BYTES / BLOCK_MIN];
    _Atomic uint8_t classes[LEAF_PAGES];  /* right for each page where a block starts */
    _Atomic uint32_t to_slab[LEAF_PAGES]; /* pages back to the slab's first; likewise */
    struct slab_words slabs[LEAF_PAGES];
    _Atomic(struct pool *) chunk_pools[LEAF_BYTES / CHUNK_BYTES]; /* where a pool fills a chunk */
    _Atomic(struct pool *) page_pools[LEAF_PAGES];                /* at a pool's ragged ends */
    _Atomic(atom_u64 *) sides[SIDE_TABLES];                       /* each with a word per 64 B */
    struct leaf *older;
};

/* Starts zeroed. */
struct map {
    _Atomic(struct leaf *) leaves[ADDRESS_LIMIT / LEAF_BYTES];
    _Atomic(struct leaf *) newest;
};

/* Makes the leaves for a range. False if the system refuses. */
bool map_prepare(struct map *map, uintptr_t base, size_t length);

/* Says which pool a prepared range belongs to. */
void map_insert(struct map *map, uintptr_t base, size_t length, struct pool *pool);

/* Forgets a range that has no slab left, and gives back the memory of its entries. */
void map_erase(struct map *map, uintptr_t base, size_t length);

/* A side table's word for an address in a pool, or NULL if the table cannot be mapped. */
atom_u64 *map_side_word(struct map *map, enum side_table table, uintptr_t address);

void map_destroy(struct map *map);

/* The most metadata that a range of this length can make resident. */
size_t map_metadata_bytes(size_t length);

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

static inline block_state *leaf_state(struct leaf *leaf, uintptr_t address)
{
    return &leaf->states[address % LEAF_BYTES / BLOCK_MIN];
}

static inline unsigned leaf_class(struct leaf *leaf, uintptr_t address)
{
    return atom_load(&leaf->classes[leaf_page(address)], RELAXED);
}

/* The state of a live block that has one holder. */
static inline uint8_t leaf_live_state(struct leaf *leaf, uintptr_t address)
{
    unsigned size_class = leaf_class(leaf, address);
    return (uint8_t)(size_class == CLASS_NONE ? BLOCK_UNCACHED : size_class);
}

/* For a block that the caller alone holds. */
static inline void map_mark_live(const struct map *map, uintptr_t address)
{
    struct leaf *leaf = map_leaf(map, address);
    atom_store(leaf_state(leaf, address), leaf_live_state(leaf, address), RELAXED);
}

/* For an address in a pool. */
static inline block_state *map_state(const struct map *map, uintptr_t address)
{
    return leaf_state(map_leaf(map, address), address);
}

/* For any address. */
static inline struct pool *map_pool(const struct map *map, uintptr_t address)
{
    struct leaf *leaf = address < ADDRESS_LIMIT ? map_leaf(map, address) : NULL;
    if (!leaf) {
        return NULL;
    }
    /* Acquire: pairs with the release in map_insert(), so the pool's region is complete. */
    struct pool *pool = atom_load(&leaf->chunk_pools[address % LEAF_BYTES / CHUNK_BYTES], ACQUIRE);
    return pool ? pool : atom_load(&leaf->page_pools[leaf_page(address)], ACQUIRE);
}

/* For any address: its leaf, or NULL if it has none or no block could start there. */
static inline struct leaf *map_leaf_of_start(const struct map *map, uintptr_t address)
{
    return likely(!(address & ~(ADDRESS_LIMIT - BLOCK_MIN))) ? map_leaf(map, address) : NULL;
}

/* For any address: its leaf if a live block starts there, else NULL. */
static inline struct leaf *map_leaf_of_live(const struct map *map, uintptr_t address)
{
    struct leaf *leaf = map_leaf_of_start(map, address);
    return leaf && atom_load(leaf_state(leaf, address), RELAXED) != BLOCK_FREE ? leaf : NULL;
}

#endif
