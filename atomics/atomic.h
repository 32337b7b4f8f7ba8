/*
 * The seam for atomic accesses: the library makes none except through these macros.
 *
 * Loads and stores name their order. Read-modify-writes are sequentially consistent, and all but
 * atom_cas return the old value. A normal build gets bare C11 atomics. With RMH_SEAM_SCHEDULED,
 * every access goes to a scheduler instead (scheduled.h).
 */
#ifndef ATOMICS_ATOMIC_H
#define ATOMICS_ATOMIC_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RELAXED memory_order_relaxed
#define ACQUIRE memory_order_acquire
#define RELEASE memory_order_release
#define SEQ_CST memory_order_seq_cst

enum {
    CACHE_LINE = 64
};

typedef _Atomic uint64_t atom_u64;

#ifdef RMH_SEAM_SCHEDULED
#include "atomics/scheduled.h"
#else

/* A constant, and what the scheduler uses for it so that a short case reaches what lies beyond. */
#define SEAM_SMALLER(usual, scheduled) (usual)

#define atom_load(object, order) atomic_load_explicit(object, order)
#define atom_store(object, value, order) atomic_store_explicit(object, value, order)
#define atom_swap(object, value) atomic_exchange(object, value)
#define atom_add(object, value) atomic_fetch_add(object, value)
#define atom_or(object, value) atomic_fetch_or(object, value)
#define atom_and(object, value) atomic_fetch_and(object, value)
#define atom_cas(object, expected, value) atomic_compare_exchange_strong(object, expected, value)

#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
/* gcc will not fold an atomic load into a compare, which the fast paths do five times. */
#define atom_equals(object, value)                                                                 \
    __extension__({                                                                                \
        bool equal_;                                                                               \
        __typeof__(atomic_load(object)) value_ = (value);                                          \
        __asm__ volatile("cmp%z1 %2, %1"                                                           \
                         : "=@ccz"(equal_)                                                         \
                         : "m"(*(const __typeof__(value_) *)(object)), "re"(value_));              \
        equal_;                                                                                    \
    })
#endif

#endif

/* A relaxed load, compared with a value. */
#ifndef atom_equals
#define atom_equals(object, value) (atom_load(object, RELAXED) == (value))
#endif

#define atom_sub(object, value) atom_add(object, -(value))

/* Makes `*object` at least `value`. */
static inline void atom_raise(atom_u64 *object, uint64_t value)
{
    uint64_t seen = atom_load(object, SEQ_CST);
    while (seen < value && !atom_cas(object, &seen, value)) {
    }
}

#endif
