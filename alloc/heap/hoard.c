#include "alloc/heap/hoard.h"

enum {
    HOARD_FACTOR = 2
};

bool caches_are_hoarding(rmh_heap_t *heap)
{
    atom_u64 *peak = &heap->growth.peak_used_bytes;
    size_t registered = atom_load(&heap->growth.registered_bytes, RELAXED);
    if (registered <=
        max_size(HOARD_FACTOR * atom_load(peak, RELAXED), heap->settings.cache_bytes)) {
        return false;
    }
    size_t cached = cache_set_total(&heap->caches).bytes;
    size_t unused = cached + store_free_bytes(&heap->store, SIZE_MAX) +
                    slabs_free_bytes(&heap->store.ordinary.slabs);
    atom_raise(peak, registered - min_size(registered, unused));
    /* However little they hold: one cached block can pin a slab, or keep two holes apart. */
    return cached != 0 && registered > HOARD_FACTOR * atom_load(peak, RELAXED);
}
