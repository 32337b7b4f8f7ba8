/* Deferred free: a reference that only the end of a transfer may drop. See blocks/marks.h. */
#include <rmaheap_remote.h>

#include "alloc/blocks/block.h"
#include "alloc/blocks/marks.h"

rmh_status_t rmh_free_deferred(rmh_heap_t *heap, void *address)
{
    if (!heap || !address) {
        return fail_null("rmh_free_deferred", heap ? "address" : "heap");
    }
    if (!span_is_live(&heap->store.map, (uintptr_t)address)) {
        return count_failure(heap, fail_not_a_block(heap, "free", address));
    }
    atom_u64 *word = references_open(heap, (uintptr_t)address);
    if (!word) {
        return RMH_ERR_NO_MEMORY;
    }
    uint64_t seen = atom_load(word, RELAXED);
    do {
        if (references_held(seen) == 0) {
            return fail_deferred(heap, address);
        }
        if (references_deferred(seen) == DEFERRED_MAX) {
            return fail(RMH_ERR_FULL,
                        "cannot defer a free of {hex}: {count} are deferred already; call "
                        "rmh_drained for those that have drained",
                        address, DEFERRED_MAX);
        }
    } while (!atom_cas(word, &seen, seen + ONE_DEFERRED));
    return RMH_OK;
}

/* Makes one deferred reference the caller's own, if there is one. */
static bool take_deferred(atom_u64 *word)
{
    uint64_t seen = atom_load(word, RELAXED);
    while (references_deferred(seen) != 0 && !atom_cas(word, &seen, seen - ONE_DEFERRED)) {
    }
    return references_deferred(seen) != 0;
}

rmh_status_t rmh_drained(rmh_heap_t *heap, void *address)
{
    if (!heap || !address) {
        return fail_null("rmh_drained", heap ? "address" : "heap");
    }
    struct map *map = &heap->store.map;
    uintptr_t at = (uintptr_t)address;
    uint8_t state = span_state_now(map, at);
    if (state == BLOCK_FREE) {
        return count_failure(heap, fail_not_a_block(heap, "free", address));
    }
    if (!state_has(state, BLOCK_SHARED) ||
        !take_deferred(span_side_word(map, SIDE_REFERENCES, at))) {
        return count_failure(heap, fail(RMH_ERR_INVALID,
                                        "cannot complete a free of {hex}: none is deferred; call "
                                        "rmh_drained once for each rmh_free_deferred",
                                        address));
    }
    return rmh_free(heap, address);
}
