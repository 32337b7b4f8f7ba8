/*
 * The macros of atomic.h as calls into a scheduler, which defines the functions below and those
 * of sync.h. Values travel as 64-bit words, so one function serves every type.
 */
#ifndef ATOMICS_SCHEDULED_H
#define ATOMICS_SCHEDULED_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SEAM_SMALLER(usual, scheduled) (scheduled)

enum seam_rmw {
    SEAM_SWAP,
    SEAM_ADD,
    SEAM_OR,
    SEAM_AND
};

uint64_t seam_load(const void *object, size_t size);
void seam_store(void *object, size_t size, uint64_t value, memory_order order);
uint64_t seam_rmw(void *object, size_t size, enum seam_rmw operation, uint64_t value);
bool seam_cas(void *object, size_t size, void *expected, uint64_t value);

/* The object's type without _Atomic. */
#define ATOM_TYPE(object) __typeof__(atomic_load(object))
#define ATOM_SIZE(object) sizeof(__typeof__(*(object)))
#define ATOM_RMW(object, operation, value)                                                         \
    __extension__({                                                                                \
        (ATOM_TYPE(object)) seam_rmw(object, ATOM_SIZE(object), operation, (uint64_t)(value));     \
    })

#define atom_load(object, order) ((ATOM_TYPE(object))seam_load(object, ATOM_SIZE(object)))
#define atom_store(object, value, order)                                                           \
    seam_store(object, ATOM_SIZE(object), (uint64_t)(value), order)
#define atom_swap(object, value) ATOM_RMW(object, SEAM_SWAP, value)
#define atom_add(object, value) ATOM_RMW(object, SEAM_ADD, value)
#define atom_or(object, value) ATOM_RMW(object, SEAM_OR, value)
#define atom_and(object, value) ATOM_RMW(object, SEAM_AND, value)
#define atom_cas(object, expected, value)                                                          \
    seam_cas(object, ATOM_SIZE(object), expected, (uint64_t)(value))

#endif
