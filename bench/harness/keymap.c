#include "keymap.h"
#include "fail.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    PAGE_BITS = 12,
    LEAF_PAGES = 1 << 18,
    LEAVES = 1 << 18
}; /* 48 bits in all */

typedef _Atomic(const rmh_region_t *) entry_t;

typedef struct kept {
    rmh_region_t region;
    struct kept *next;
} kept_t;

static _Atomic(entry_t *) leaves[LEAVES];
static _Atomic(kept_t *) newest;

static entry_t *make_leaf(uintptr_t index)
{
    if (index >= LEAVES) {
        fail("the key map covers only 48-bit addresses");
    }
    entry_t *leaf = atomic_load(&leaves[index]);
    if (leaf != NULL) {
        return leaf;
    }
    entry_t *fresh = calloc(LEAF_PAGES, sizeof *fresh);
    if (fresh == NULL) {
        fail("no memory for the key map");
    }
    if (atomic_compare_exchange_strong(&leaves[index], &leaf, fresh)) {
        return fresh;
    }
    free(fresh);
    return leaf;
}

void keymap_add(const rmh_region_t *region)
{
    kept_t *kept = zeroed(sizeof *kept);
    kept->region = *region;
    kept->next = atomic_exchange(&newest, kept);
    const rmh_region_t *copy = &kept->region;
    uintptr_t first = (uintptr_t)region->base >> PAGE_BITS;
    for (uintptr_t page = first; page < first + (region->length >> PAGE_BITS); page++) {
        /* Release: pairs with the load in keymap_find(), whose caller reads the copy. */
        atomic_store_explicit(&make_leaf(page / LEAF_PAGES)[page % LEAF_PAGES], copy,
                              memory_order_release);
    }
}

const rmh_region_t *keymap_find(const void *address)
{
    uintptr_t page = (uintptr_t)address >> PAGE_BITS;
    entry_t *leaf = page / LEAF_PAGES < LEAVES ? atomic_load(&leaves[page / LEAF_PAGES]) : NULL;
    return leaf != NULL ? atomic_load(&leaf[page % LEAF_PAGES]) : NULL;
}

void keymap_release_all(const rmh_provider_t *source)
{
    for (const kept_t *kept = atomic_load(&newest); kept != NULL; kept = kept->next) {
        source->release(source->context, &kept->region);
    }
}
