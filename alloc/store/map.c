#include "alloc/store/map.h"

#include "alloc/base/vm.h"

#define SIDE_BYTES (LEAF_BYTES / BLOCK_MIN * sizeof(atom_u64))

static bool install_leaf(struct map *map, size_t index)
{
    struct leaf *leaf = vm_reserve(sizeof *leaf);
    if (!leaf) {
        return false;
    }
    struct leaf *none = NULL;
    if (atom_cas(&map->leaves[index], &none, leaf)) {
        leaf->older = atom_swap(&map->newest, leaf);
    } else {
        vm_release(leaf, sizeof *leaf);
    }
    return true;
}

bool map_prepare(struct map *map, uintptr_t base, size_t length)
{
    for (size_t index = base / LEAF_BYTES; index * LEAF_BYTES < base + length; index++) {
        if (!map_leaf(map, index * LEAF_BYTES) && !install_leaf(map, index)) {
            return false;
        }
    }
    return true;
}

void map_insert(struct map *map, uintptr_t base, size_t length, struct pool *pool)
{
    uintptr_t end = base + length;
    for (uintptr_t at = base; at < end;) {
        struct leaf *leaf = map_leaf(map, at);
        /* Release: pairs with the acquire in map_pool(). */
        if (at % CHUNK_BYTES == 0 && end - at >= CHUNK_BYTES) {
            atom_store(&leaf->chunk_pools[at % LEAF_BYTES / CHUNK_BYTES], pool, RELEASE);
            at += CHUNK_BYTES;
        } else {
            atom_store(&leaf->page_pools[leaf_page(at)], pool, RELEASE);
            at += PAGE_BYTES;
        }
    }
}

atom_u64 *map_side_word(struct map *map, enum side_table table, uintptr_t address)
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
    return &words[address % LEAF_BYTES / BLOCK_MIN];
}

void map_erase(struct map *map, uintptr_t base, size_t length)
{
    map_insert(map, base, length, NULL);
    for (uintptr_t at = base, end = base + length; at < end;) {
        struct leaf *leaf = map_leaf(map, at);
        size_t bytes = min_size(end - at, LEAF_BYTES - at % LEAF_BYTES);
        size_t page = leaf_page(at);
        size_t pages = bytes / PAGE_BYTES;
        vm_discard(leaf_state(leaf, at), bytes / BLOCK_MIN);
        vm_discard(&leaf->classes[page], pages * sizeof *leaf->classes);
        vm_discard(&leaf->to_slab[page], pages * sizeof *leaf->to_slab);
        vm_discard(&leaf->slabs[page], pages * sizeof *leaf->slabs);
        for (unsigned table = 0; table < SIDE_TABLES; table++) {
            if (atom_load(&leaf->sides[table], SEQ_CST)) {
                vm_discard(map_side_word(map, table, at), bytes / BLOCK_MIN * sizeof(atom_u64));
            }
        }
        at += bytes;
    }
}

void map_destroy(struct map *map)
{
    struct leaf *leaf = atom_load(&map->newest, SEQ_CST);
    while (leaf) {
        struct leaf *older = leaf->older;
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

size_t map_metadata_bytes(size_t length)
{
    size_t pages = length / PAGE_BYTES;
    size_t ragged_pages = min_size(pages, CHUNK_BYTES / PAGE_BYTES);
    return pages * (offsetof(struct leaf, chunk_pools) / LEAF_PAGES) +
           ragged_pages * sizeof(void *);
}
