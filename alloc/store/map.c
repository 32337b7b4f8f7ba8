#include "alloc/store/map.h"

#include "alloc/base/vm.h"

/*
 * A side table has a level for each power of two from BLOCK_MIN to a page, with a word per that
 * many bytes. A block uses the coarsest that tells it from its neighbours, so words lie close.
 */
#define SIDE_BYTES (2 * LEAF_BYTES / BLOCK_MIN * sizeof(atom_u64))

static size_t side_index(enum side_table table, uintptr_t address, size_t size)
{
    /* Eviction reads the tags and claims of long blocks, so those lie close together. */
    bool is_dense = table == SIDE_TAGS || table == SIDE_CLAIMS;
    size_t grain = min_size(max_size(size, BLOCK_MIN), is_dense ? LEAF_BYTES : PAGE_BYTES);
    return (LEAF_BYTES + address % LEAF_BYTES) >> last_bit(grain);
}

static bool install_leaf(struct map *map, size_t index)
{
    struct leaf *leaf = vm_reserve(sizeof *leaf);
    if (!leaf) {
        return false;
    }
    struct leaf *none = NULL;
    if (atom_cas(&map->leaves[index], &none, leaf)) {
        atom_store(&leaf->older, atom_swap(&map->newest, leaf), SEQ_CST);
    } else {
        vm_release(leaf, sizeof *leaf);
    }
    return true;
}

bool map_prepare(struct map *map, uintptr_t base, size_t length)
{
    expects(base + length <= ADDRESS_LIMIT);
    for (size_t index = base / LEAF_BYTES; index * LEAF_BYTES < base + length; index++) {
        if (!map_leaf(map, index * LEAF_BYTES) && !install_leaf(map, index)) {
            return false;
        }
        /* Even if the leaf was there: the thread that installed it may not have got this far. */
        uintptr_t states = (uintptr_t)map_leaf(map, index * LEAF_BYTES)->states;
        atom_store(&map->origins[index], states - index * LEAF_STATES, RELEASE);
    }
    return true;
}

static size_t leaf_chunk(uintptr_t address)
{
    return address % LEAF_BYTES / CHUNK_BYTES;
}

bool map_overlaps(const struct map *map, uintptr_t base, size_t length)
{
    for (uintptr_t at = base; at < base + length;) {
        struct leaf *leaf = map_leaf(map, at);
        bool ragged = atom_load(&leaf->ragged[leaf_chunk(at)], SEQ_CST);
        if (ragged ? leaf_pool(leaf, at) : atom_load(&leaf->chunk_pools[leaf_chunk(at)], SEQ_CST)) {
            return true;
        }
        at = ragged ? at + PAGE_BYTES : round_down(at, CHUNK_BYTES) + CHUNK_BYTES;
    }
    return false;
}

void map_insert(struct map *map, uintptr_t base, size_t length, struct pool *pool)
{
    expects(base % PAGE_BYTES == 0 && length % PAGE_BYTES == 0);
    uintptr_t end = base + length;
    for (uintptr_t at = base; at < end;) {
        struct leaf *leaf = map_leaf(map, at);
        uintptr_t stop = min_size(end, round_down(at, CHUNK_BYTES) + CHUNK_BYTES);
        /* Release: pairs with the acquire in leaf_pool(). */
        if (stop - at == CHUNK_BYTES) {
            atom_store(&leaf->chunk_pools[leaf_chunk(at)], pool, RELEASE);
        } else {
            atom_store(&leaf->ragged[leaf_chunk(at)], 1, RELEASE);
            for (; at < stop; at += PAGE_BYTES) {
                atom_store(&leaf->page_pools[leaf_page(at)], pool, RELEASE);
            }
        }
        at = stop;
    }
}

atom_u64 *map_side_word(struct map *map, enum side_table table, uintptr_t address, size_t size)
{
    _Atomic(atom_u64 *) *link = &map_leaf(map, address)->sides[table];
    atom_u64 *words = atom_load(link, SEQ_CST);
    if (!words) {
        atom_u64 *fresh = vm_reserve(SIDE_BYTES);
        if (!fresh) {
            return NULL;
        }
        if (atom_cas(link, &words, fresh)) {
            words = fresh;
        } else {
            vm_release(fresh, SIDE_BYTES);
        }
    }
    return &words[side_index(table, address, size)];
}

uint64_t map_read_side(const struct map *map, enum side_table table, uintptr_t address, size_t size)
{
    const atom_u64 *words = atom_load(&map_leaf(map, address)->sides[table], SEQ_CST);
    return words ? atom_load(&words[side_index(table, address, size)], SEQ_CST) : 0;
}

void map_prefetch_side(const struct map *map, enum side_table table, uintptr_t address, size_t size)
{
    /* Relaxed: nothing is read through it. */
    const atom_u64 *words = atom_load(&map_leaf(map, address)->sides[table], RELAXED);
    if (words) {
        __builtin_prefetch(&words[side_index(table, address, size)], 1);
    }
}

#define DISCARD(table, first, count) vm_discard(&(table)[first], (count) * sizeof *(table))

/* Gives back the memory of the entries for a range that lies in one leaf. */
static void discard_entries(struct leaf *leaf, uintptr_t at, size_t bytes)
{
    expects(at % LEAF_BYTES + bytes <= LEAF_BYTES);
    size_t page = leaf_page(at);
    size_t pages = bytes / PAGE_BYTES;
    vm_discard(leaf_state(leaf, at), bytes / BLOCK_MIN);
    DISCARD(leaf->classes, page, pages);
    DISCARD(leaf->pages, page, pages);
    DISCARD(leaf->free_bits, page, pages);
    DISCARD(leaf->slab_nodes, page, pages);
    DISCARD(leaf->page_pools, page, pages);
    /* One entry less at each end, which a neighbour's midpoint may have. */
    for (unsigned level = 1; pages >> level > 2; level++) {
        DISCARD(leaf->midpoints, ((LEAF_PAGES + page) >> level) + 1, (pages >> level) - 2);
        DISCARD(leaf->hole_hints, ((LEAF_PAGES + page) >> level) + 1, (pages >> level) - 2);
    }
    /* A claim may outlast its block, and so the pool. */
    for (unsigned table = 0; table < SIDE_CLAIMS; table++) {
        atom_u64 *words = atom_load(&leaf->sides[table], SEQ_CST);
        for (size_t grain = BLOCK_MIN; words && grain <= (table == SIDE_TAGS ? bytes : PAGE_BYTES);
             grain *= 2) {
            DISCARD(words, side_index(table, at, grain), bytes / grain);
        }
    }
}

void map_erase(struct map *map, uintptr_t base, size_t length)
{
    map_insert(map, base, length, NULL);
    for (uintptr_t at = base, end = base + length; at < end;) {
        size_t bytes = min_size(end - at, LEAF_BYTES - at % LEAF_BYTES);
        discard_entries(map_leaf(map, at), at, bytes);
        at += bytes;
    }
}

void map_destroy(struct map *map)
{
    struct leaf *leaf = atom_load(&map->newest, SEQ_CST);
    while (leaf) {
        struct leaf *older = atom_load(&leaf->older, SEQ_CST);
        for (unsigned table = 0; table < SIDE_TABLES; table++) {
            atom_u64 *words = atom_load(&leaf->sides[table], SEQ_CST);
            if (words) {
                vm_release(words, SIDE_BYTES);
            }
        }
        vm_release(leaf, sizeof *leaf);
        leaf = older;
    }
}

size_t map_resident_bytes(const struct map *map)
{
    size_t bytes = 0;
    for (const struct leaf *leaf = atom_load(&map->newest, SEQ_CST); leaf;
         leaf = atom_load(&leaf->older, SEQ_CST)) {
        bytes += vm_resident(leaf, sizeof *leaf);
        for (unsigned table = 0; table < SIDE_TABLES; table++) {
            const atom_u64 *words = atom_load(&leaf->sides[table], SEQ_CST);
            bytes += words ? vm_resident(words, SIDE_BYTES) : 0;
        }
    }
    return bytes;
}
