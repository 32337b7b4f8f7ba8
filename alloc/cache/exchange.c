#include "alloc/cache/exchange.h"

#include <string.h>

bool exchange_put(struct exchange *exchange, unsigned size_class, void *const *entries,
                  size_t count)
{
    expects(size_class < EXCHANGE_CLASS_END && count <= SLAB_BLOCKS_MAX);
    for (size_t i = 0; i < EXCHANGE_TRAYS; i++) {
        struct tray *tray = &exchange->trays[size_class][i];
        uint64_t empty = 0;
        if (atom_equals(&tray->count, 0) && atom_cas(&tray->count, &empty, TRAY_BUSY)) {
            memcpy(tray->entries, entries, count * sizeof *entries);
            /* Release, here and below: pairs with the next CAS that makes the tray busy. */
            atom_store(&tray->count, count, RELEASE);
            return true;
        }
    }
    return false;
}

size_t exchange_take(struct exchange *exchange, unsigned size_class, void **entries, size_t most)
{
    expects(size_class < EXCHANGE_CLASS_END);
    for (size_t i = 0; i < EXCHANGE_TRAYS; i++) {
        struct tray *tray = &exchange->trays[size_class][i];
        uint64_t count = tray_count(tray);
        if (count != 0 && count <= most && atom_cas(&tray->count, &count, TRAY_BUSY)) {
            memcpy(entries, tray->entries, count * sizeof *entries);
            atom_store(&tray->count, 0, RELEASE);
            return count;
        }
    }
    return 0;
}
