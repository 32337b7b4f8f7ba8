/*
 * Shrinking: resting the pools that a heap no longer needs, so that they empty and can be trimmed.
 *
 * Rest only steers blocks. Whoever finds no room in the serving pools wakes the resting ones before
 * it grows the heap or refuses. To spare it a walk of the list, three counters say when none rests:
 * the shrinks begun, those ended, and those of which a walk has since found no resting pool.
 */
#ifndef ALLOC_SHRINK_H
#define ALLOC_SHRINK_H

#include "alloc/pools/pools.h"

/* If the serving pools are far more than the live blocks need, rests some. `keep` bytes stay. */
void shrink_rest(struct pools *pools, size_t keep, struct op *op);

/* False only if no pool rests. */
static inline bool shrink_may_rest(const struct pools *pools)
{
    uint64_t undone = atom_load(&pools->shrinks_undone, SEQ_CST);
    return atom_load(&pools->shrinks_begun, SEQ_CST) != undone;
}

/*
 * Wakes the shortest resting pool of at least `bytes`. Returns whether to search again, and then
 * call this again. It is lock-free, and may end the op's in-flight section.
 */
bool shrink_wake(struct pools *pools, size_t bytes, struct op *op);

#endif
