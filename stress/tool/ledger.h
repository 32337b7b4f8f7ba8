/*
 * An account of a heap's events. Each pool is added once and retires once, with no block live in it
 * either time, and the pools in between stay within the cap on their number.
 */
#ifndef STRESS_LEDGER_H
#define STRESS_LEDGER_H

#include "scenario.h"

#include <stdatomic.h>

typedef struct ledger {
    size_t max_pools;
    _Atomic size_t pools;
    _Atomic size_t bytes;
    _Atomic uint64_t id_hash; /* of the present pools */
    _Atomic uint64_t room_notices;
} ledger_t;

/* Sends the events of the heap that `config` will make to the ledger. */
void ledger_attach(ledger_t *ledger, rmh_config_t *config);

/* The heap must be quiet, and have exactly this much registered. */
void ledger_audit(const ledger_t *ledger, size_t pools, size_t bytes);

/* While set, it is a fault if the calling thread adds or retires a pool. */
void ledger_forbid_pool_changes(bool forbidden);

#endif
