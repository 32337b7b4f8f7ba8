#include "alloc/heap/hoard.h"

enum {
    HOARD_FACTOR = 3
};

bool caches_are_hoarding(rmh_heap_t *heap)
{
    atom_u64 *peak = &heap->growth.peak_used_bytes;
    size_t registered = atom_load(&heap->growth.registered_bytes, RELAXED);
    size_t cached = cache_set_total(&heap->caches).bytes;
    size_t uncached = registered - min_size(registered, cached);
    if (uncached > atom_load(peak, RELAXED)) {
        atom_raise(peak, uncached - min_size(uncached, store_free_bytes(&heap->store, uncached)));
    }
    return cached > heap->settings.hoard_bytes &&
           registered > HOARD_FACTOR * atom_load(peak, RELAXED);
}
