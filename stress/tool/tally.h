/*
 * The results so far. They lie in memory that the supervisor shares with the process under test,
 * so they outlast a crash. Until that process has ended, the supervisor reads only the atomics.
 */
#ifndef STRESS_TALLY_H
#define STRESS_TALLY_H

#include "registry.h"

#include <stdatomic.h>

enum {
    MAX_PATHS = 64
};

typedef struct totals {
    _Atomic uint64_t rounds;
    _Atomic uint64_t operations; /* allocs and frees that succeeded */
    _Atomic uint64_t refusals;
} totals_t;

typedef struct tally {
    totals_t all;
    totals_t scenarios[REGISTRY_ENTRIES];
    struct {
        const char *_Atomic name; /* a fork leaves the library's strings at the same address */
        _Atomic uint64_t count;
    } paths[MAX_PATHS];
    const scenario_t *_Atomic scenario; /* these three are the round in progress */
    _Atomic unsigned threads;
    _Atomic uint64_t seed;
    atomic_bool faulted;
    char fault[1024];
} tally_t;

/* NULL before tally_create, and in a peer. */
extern tally_t *tally;

void tally_create(void);
void tally_add_paths(const rmh_heap_t *heap);

#endif
