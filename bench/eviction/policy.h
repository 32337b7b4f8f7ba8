/*
 * Policies: the ways to make room for a value in a full heap, each on its allocator.
 *
 * Like a contender, a policy is opened once in a process, and may keep its state in statics.
 */
#ifndef BENCH_EVICTION_POLICY_H
#define BENCH_EVICTION_POLICY_H

#include "harness/source.h"
#include "lru.h"

typedef struct policy {
    const char *name;
    const char *summary;
    void (*open)(const source_settings_t *memory);
    /* Evicts until it can give the value its blocks. The caller adds it to the list. */
    void (*put)(lru_t *lru, value_t *value);
    /* Evicts the rest, and fails unless that empties the heap. */
    void (*close)(lru_t *lru);
} policy_t;

enum {
    POLICIES = 6
};

extern const policy_t policies[POLICIES];

#endif
