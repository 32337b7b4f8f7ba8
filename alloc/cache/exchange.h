/*
 * The exchange: where a thread that only frees leaves whole batches for one that allocates.
 *
 * Each small class has two trays. A thread makes one busy by CAS, copies entries, and lets it go;
 * nobody waits for a busy tray. Its blocks count as cached. Only a thread inside its cache fills a
 * tray, and the class's trays are emptied whenever that bin is, so quiet caches mean empty trays.
 */
#ifndef ALLOC_EXCHANGE_H
#define ALLOC_EXCHANGE_H

#include "alloc/store/map.h"

#define EXCHANGE_BLOCK_MAX (64 * KIB)

enum {
    EXCHANGE_CLASS_END = 65 + RMH_EXACT_SIZES_MAX,
    EXCHANGE_TRAYS = 2,
    TRAY_BUSY = SLAB_BLOCKS_MAX + 1,
};

struct tray {
    _Alignas(CACHE_LINE) atom_u64 count; /* or TRAY_BUSY */
    void *entries[SLAB_BLOCKS_MAX];
};

/* Starts zeroed. */
struct exchange {
    struct tray trays[EXCHANGE_CLASS_END][EXCHANGE_TRAYS];
};

/* Leaves up to SLAB_BLOCKS_MAX entries, unless no tray is free. */
bool exchange_put(struct exchange *exchange, unsigned size_class, void *const *entries,
                  size_t count);

/* Takes a tray's entries if there are at most `most`. Returns how many. */
size_t exchange_take(struct exchange *exchange, unsigned size_class, void **entries, size_t most);

static inline size_t tray_count(const struct tray *tray)
{
    return atom_load(&tray->count, SEQ_CST) % TRAY_BUSY;
}

#endif
