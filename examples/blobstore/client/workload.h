/*
 * A seeded mix of writes, reads and deletes on one connection.
 *
 * All clients draw from the same keys, so they overwrite and delete what others are reading.
 * Every byte that is read is checked.
 */
#ifndef BLOB_WORKLOAD_H
#define BLOB_WORKLOAD_H

#include "client/connection.h"

#include <stdatomic.h>

typedef struct workload {
    uint64_t operations;
    uint64_t warm_up; /* operations before those, which are neither timed nor counted */
    bool each_line;   /* the operations run once for each line of standard input */
    uint64_t keys;
    uint64_t max_size;
    uint64_t seed;
    const atomic_bool *stop; /* once true, no further operation starts */
} workload_t;

typedef struct counts {
    uint64_t writes;
    uint64_t reads;
    uint64_t deletes;
    uint64_t misses; /* reads and deletes of a key with no blob */
    uint64_t missed_reads;
    uint64_t refusals; /* writes for which the server had no room */
    uint64_t verified_bytes;
} counts_t;

/* `scratch` has MAX_BLOB_BYTES and outlives the connection. False, with the cause on stderr. */
bool workload_run(const workload_t *workload, connection_t *connection, void *scratch,
                  counts_t *counts);

#endif
