/*
 * The seam for atomic accesses: the library makes none except through these macros.
 *
 * Loads and stores name their order. Read-modify-writes are sequentially consistent, and all but
 * atom_cas return the old value. A normal build gets bare C11 atomics; two others look inside:
 *
 *   RMH_SEAM_COUNTED    counts each thread's read-modify-writes
 *   RMH_SEAM_SCHEDULED  hands every access to a scheduler (scheduled.h)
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

#ifdef RMH_SEAM_COUNTED
/* Defined by the program that wants the count. */
extern _Thread_local uint64_t rmh_seam_rmw_count;
#define ATOM_RMW(operation) (rmh_seam_rmw_count++, operation)
#else
#define ATOM_RMW(operation) operation
#endif

#define atom_load(object, order) atomic_load_explicit(object, order)
#define atom_store(object, value, order) atomic_store_explicit(object, value, order)
#define atom_swap(object, value) ATOM_RMW(atomic_exchange(object, value))
#define atom_add(object, value) ATOM_RMW(atomic_fetch_add(object, value))
#define atom_or(object, value) ATOM_RMW(atomic_fetch_or(object, value))
#define atom_and(object, value) ATOM_RMW(atomic_fetch_and(object, value))
#define atom_cas(object, expected, value)                                                          \
    ATOM_RMW(atomic_compare_exchange_strong(object, expected, value))

#endif

#define atom_sub(object, value) atom_add(object, -(value))

#endif
